//! Summaries: by a kernel for a whole resident tensor, and otherwise on the host.

use std::sync::Arc;

use tenfold_core::{Access, Backend, Float, Result, Summary, Tensor};
use tenfold_cpu::Cpu;
use tenfold_shaders::params::{Found, Scan};
use tenfold_shaders::{Choices, Format, Kind, Stored, Variant};

use crate::AdapterKind;
use crate::commands::{Bindings, Commands};
use crate::device::lock;
use crate::encoding::Encoding;
use crate::job::Job;
use crate::pool::{Buffer, Role};
use crate::resident::Resident;

/// The values that one workgroup summarises.
const CHUNK: usize = 1 << 15;

/// What summarising a value costs, in multiply-adds.
const WORK_A_VALUE: usize = 64;

pub(crate) fn run(job: &Arc<Job>, x: &Tensor<'_>, mode: Option<usize>) -> Result<Vec<Summary>> {
    let host = Cpu::new(Float::F64, job.host_budget.clone(), job.monitor.clone());
    let (affine, gain) = (x.affine(), x.affine().gains()[0]);
    // An offset would cancel the leading digits of a summary of the stored numbers.
    let scaled = mode.is_none() && affine.offsets() == [0.0] && gain > 0.0;
    let Some(resident) = x.resident::<Resident>().filter(|r| scaled && r.gpu == job.gpu) else {
        return host.scan(x, mode);
    };
    let known = *lock(&resident.summary);
    let summary =
        match known.map_or_else(|| on_device(job, &resident, x), |known| Ok(Some(known)))? {
            Some(summary) => summary,
            None => host.scan(&Tensor::shared(x.source().clone(), x.layout().clone()), None)?[0],
        };
    *lock(&resident.summary) = Some(summary);
    if affine.is_identity() || is_moderate(summary, 400) {
        Ok(vec![summary.scaled(gain)])
    } else {
        host.scan(x, None)
    }
}

/// Whether the largest magnitude is zero or within `2^±exponent`, so that squares are in range.
fn is_moderate(summary: Summary, exponent: i32) -> bool {
    summary.peak() == 0.0 || summary.peak().log2().abs() <= exponent.into()
}

/// The summary of the stored numbers, if the device holds them all and is the better place.
fn on_device(job: &Arc<Job>, resident: &Resident, x: &Tensor<'_>) -> Result<Option<Summary>> {
    let Resident { encoding: Encoding::Stored(stored), pages, buffers, .. } = resident else {
        return Ok(None);
    };
    let host_is_faster =
        job.gpu.info().kind == AdapterKind::Software && x.source().access() == Access::Random;
    let standard = Kind::Scan.kernel();
    let chunk = if job.variant(standard) == Variant::Fine { CHUNK / 4 } else { CHUNK };
    let chunks: usize =
        (0..pages.count()).map(|page| pages.range(page).len().div_ceil(chunk)).sum();
    let bytes = chunks * size_of::<Found>();
    if host_is_faster
        || pages.held() < x.len()
        || bytes > job.workspace().min(job.gpu.binding()) / 4
    {
        return Ok(None);
    }

    let mut commands = Commands::new(job)?;
    let out = Buffer::new(job, Role::Storage, bytes)?;
    let x = Format { stored: *stored, aligned: *stored == Stored::F32, ..Format::default() };
    let pipeline = (job.tuned(standard), Choices { x, ..Choices::default() });
    let (step, mut base) = ((job.gpu.submission_work() / WORK_A_VALUE).next_multiple_of(CHUNK), 0);
    for (page, buffer) in buffers.iter().enumerate() {
        let len = pages.range(page).len();
        for first in (0..len).step_by(step) {
            let values = step.min(len - first);
            let groups = values.div_ceil(chunk);
            let [first, end, chunk] = [first, first + values, chunk].map(|n| n as u32);
            let params = Scan { first, end, chunk, base, ..Scan::default() };
            let bindings = Bindings { x: Some(buffer), out: Some(&out), ..Bindings::default() };
            commands.expect(values * WORK_A_VALUE)?;
            commands.dispatch(pipeline, groups, &params, bindings)?;
            commands.progress(values);
            base += groups as u32;
        }
    }
    let mut found = vec![Found::default(); chunks];
    commands.download((&out, 0), bytemuck::cast_slice_mut(&mut found))?;
    let summary = found.iter().map(summary_of).fold(Summary::default(), Summary::merge);
    Ok(is_moderate(summary, 32).then_some(summary))
}

fn summary_of(found: &Found) -> Summary {
    let missing = found.missing as usize;
    if found.least > found.greatest {
        return Summary { missing, ..Summary::default() };
    }
    let float = |key: i32| f32::from_bits((key ^ ((key >> 31) & i32::MAX)) as u32).into();
    let wide = |pair: [f32; 2]| f64::from(pair[0]) + f64::from(pair[1]);
    let (min, max) = (float(found.least), float(found.greatest));
    Summary { min, max, sum: wide(found.sum), squares: wide(found.squares), missing }
}

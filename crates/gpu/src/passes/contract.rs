//! The contraction that keeps a component axis.

use std::sync::Arc;

use ndarray::ArrayView2;
use tenfold_core::{Result, Tensor};
use tenfold_shaders::params::Params;
use tenfold_shaders::{Kind, Variant};

use crate::input::{Input, cycling};
use crate::job::Job;
use crate::output::{Contents, Output, allocate};
use crate::pass::{Call, Pass};
use crate::small::blocks;
use crate::steps::work;

pub(crate) fn run(
    job: &Arc<Job>,
    x: &Tensor<'_>,
    mode: usize,
    components: usize,
    matrix: ArrayView2<'_, f64>,
) -> Result<Tensor<'static>> {
    let (view, layout) = (x.view(mode), x.layout().with_len(mode, 1)?);
    let period = layout.strides()[components];
    let mut result = allocate(job, &layout)?;
    let mut pass = Pass::new(job, view)?;
    let input = Input::new(&mut pass, x, mode)?;
    let mut output = Output::new(&mut pass, &mut result, mode, Contents::Blank)?;
    let columns = pass.small.matrix(matrix.t());
    pass.add_work(work(view.len, 1));

    // Neighbouring threads read neighbouring values: across the fibres, unless those are contiguous.
    let standard = Kind::Contract.kernel();
    let kernel = job.tuned(standard);
    let fineness = if job.variant(standard) == Variant::Fine { 4 } else { 1 };
    let most = fineness * if view.after == 1 { 32 } else { 8 };
    let sharers = blocks(view.len).next_power_of_two().min(most);
    pass.run(|pass| {
        let (x, mut out) = (input.open(pass)?, output.open(pass)?);
        let first_fibre = pass.tile.batch * view.after + pass.tile.index;
        out.operand = cycling(out.operand, first_fibre, period, matrix.nrows());
        let width = (kernel.shape.threads / sharers).min(pass.blocks().next_power_of_two());
        let params = Params { matrix: columns, chunk: width as u32, ..Params::default() };
        let call = Call { x: Some(&x), out: Some(&out), params, ..Call::default() };
        pass.dispatch(kernel, pass.blocks().div_ceil(width), call)?;
        output.close(pass, &out)
    })?;
    output.finish(&mut pass)?;
    pass.finish()?;
    Ok(result)
}

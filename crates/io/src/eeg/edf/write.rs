//! Writing a recording as EDF+ or BDF+, with each channel spread over the whole digital range.

use std::io::{self, Write};

use tenfold_core::{AxisKind, Event, Metadata, Result, Runs, Tensor, ensure, invalid};

use super::header::{BLOCK, SIGNAL_FIELDS};
use super::{Width, annotations};
use crate::pieces::{arranged, rereadable};

/// The values that are read at once.
const PIECE: usize = 1 << 19;

/// What MNE calls samples that were not recorded, and leaves out of its analyses.
const PADDING: &str = "BAD_ACQ_SKIP";

const MONTHS: [&str; 12] =
    ["JAN", "FEB", "MAR", "APR", "MAY", "JUN", "JUL", "AUG", "SEP", "OCT", "NOV", "DEC"];

pub(crate) fn write(out: &mut impl Write, tensor: &Tensor<'_>, width: Width) -> io::Result<()> {
    let plan = Plan::new(tensor, width).map_err(io::Error::other)?;
    out.write_all(&plan.header().map_err(io::Error::other)?)?;
    let (step, size) = (plan.samples_a_record, width as usize);
    let (records_a_piece, mut piece, mut record) =
        ((PIECE / step / plan.signals.len()).max(1), Vec::new(), Vec::new());
    let mut notes = plan.notes();
    for first in (0..plan.records).step_by(records_a_piece) {
        let len = records_a_piece.min(plan.records - first) * step;
        plan.rows.read(first * step, len, &mut piece).map_err(io::Error::other)?;
        for start in (0..len).step_by(step) {
            record.clear();
            record.resize((plan.signals.len() * step + plan.note_samples) * size, 0);
            let (samples, note) = record.split_at_mut(plan.signals.len() * step * size);
            for ((signal, row), out) in
                plan.signals.iter().zip(piece.chunks(len)).zip(samples.chunks_mut(step * size))
            {
                match width {
                    Width::Edf => signal.digitise::<2>(&row[start..], out),
                    Width::Bdf => signal.digitise::<3>(&row[start..], out),
                }
            }
            let text = notes.next().unwrap_or_default();
            note[..text.len()].copy_from_slice(text.as_bytes());
            out.write_all(&record)?;
        }
    }
    Ok(())
}

/// A recording as one row for each channel, with its trials end to end.
struct Rows<'a> {
    tensor: Tensor<'a>,
    channels: usize,
    samples: usize,
    /// Whether the file stores one value of each channel in turn.
    alternates: bool,
}

impl<'a> Rows<'a> {
    fn new(tensor: &Tensor<'a>, channel: usize, time: usize) -> Result<Self> {
        let trials = (0..tensor.ndim()).filter(|axis| ![channel, time].contains(axis));
        let mut order = Vec::from_iter(trials.chain([time, channel]));
        let is_stored_in = |order: &[usize]| tensor.layout().of_axes(order).is_c();
        let alternates = is_stored_in(&order);
        order.rotate_right(1);
        let channels = tensor.shape()[channel];
        let tensor = match alternates || is_stored_in(&order) {
            true => rereadable(tensor)?,
            false => arranged(tensor, &order, false)?,
        };
        Ok(Self { samples: tensor.len() / channels, tensor, channels, alternates })
    }

    /// Reads `len` samples of each channel from `first`. Past the end, the last one repeats.
    fn read(&self, first: usize, len: usize, out: &mut Vec<f64>) -> Result<()> {
        let real = len.min(self.samples - first);
        out.resize(self.channels * len, 0.0);
        if self.alternates {
            let mut frames = vec![0.0; real * self.channels];
            self.tensor.read(first * self.channels, &mut frames)?;
            for (sample, frame) in frames.chunks(self.channels).enumerate() {
                out[sample..].iter_mut().step_by(len).zip(frame).for_each(|(to, from)| *to = *from);
            }
        } else {
            let runs = Runs { start: first, len: real, stride: self.samples, count: self.channels };
            self.tensor.read_runs(runs, out, len)?;
        }
        for row in out.chunks_mut(len) {
            let last = row[real - 1];
            row[real..].fill(last);
        }
        Ok(())
    }

    /// The least and greatest value of each channel.
    fn ranges(&self) -> Result<Vec<(f64, f64)>> {
        let mut ranges = vec![(f64::MAX, f64::MIN); self.channels];
        let (len, mut piece) = (PIECE.div_ceil(self.channels).min(self.samples), Vec::new());
        for first in (0..self.samples).step_by(len) {
            self.read(first, len, &mut piece)?;
            ensure!(piece.iter().all(|value| value.is_finite()), "EDF cannot hold NaN or infinity");
            for ((low, high), row) in ranges.iter_mut().zip(piece.chunks(len)) {
                row.iter().for_each(|&value| (*low, *high) = (low.min(value), high.max(value)));
            }
        }
        Ok(ranges)
    }
}

struct Signal {
    label: String,
    unit: String,
    /// The physical extremes, as the header has them.
    extremes: [String; 2],
    /// The value of the least digital step, and the steps in one unit of the tensor.
    low: f64,
    steps: f64,
}

impl Signal {
    fn new(label: String, unit: &str, (low, high): (f64, f64), width: Width) -> Result<Self> {
        // Every reader knows microvolts, and eight characters hold a range of EEG in them.
        let (unit, factor) = match unit {
            "V" if low.abs().max(high.abs()) < 9.0 => ("uV", 1e6),
            "T" => ("fT", 1e15),
            other => (other, 1.0),
        };
        let (low, high) = (low * factor, high * factor);
        let (from, to) =
            if low == high { (low, low + (low.abs() * 1e-5).max(1.0)) } else { (low, high) };
        let written = [field(from, f64::floor), field(to, f64::ceil)];
        let [Some((least, from)), Some((most, to))] = written else {
            return Err(invalid!("the values of {label} reach {low} to {high}, too large for EDF"));
        };
        ensure!(
            low == high || to - from <= 4.0 * (high - low) || high - low > 1e-5,
            "the values of {label} span only {:e}, too little for EDF; write .npz",
            high - low
        );
        let steps = ((1u32 << (8 * width as u32)) - 1) as f64 / (to - from) * factor;
        Ok(Self { label, unit: unit.into(), extremes: [least, most], low: from / factor, steps })
    }

    fn digitise<const SIZE: usize>(&self, values: &[f64], out: &mut [u8]) {
        for (bytes, value) in out.as_chunks_mut::<SIZE>().0.iter_mut().zip(values) {
            let step = (((value - self.low) * self.steps + 0.5) as i32).min((1 << (8 * SIZE)) - 1);
            bytes.copy_from_slice(&(step - (1 << (8 * SIZE - 1))).to_le_bytes()[..SIZE]);
        }
    }
}

/// `value`, rounded by `round` to the eight characters of a field, as text and as it will be read.
fn field(value: f64, round: fn(f64) -> f64) -> Option<(String, f64)> {
    let at = |decimals: usize| {
        let scale = 10f64.powi(decimals as i32);
        format!("{:.decimals$}", round(value * scale) / scale)
    };
    let written = (0..=6).rev().map(at).find(|text| text.len() <= 8)?.parse::<f64>().ok()? + 0.0;
    Some((written.to_string(), written))
}

struct Plan<'a> {
    rows: Rows<'a>,
    width: Width,
    signals: Vec<Signal>,
    recorded: Option<String>,
    samples_a_record: usize,
    record_seconds: f64,
    records: usize,
    /// The annotations, and how many go in each record.
    lists: Vec<String>,
    lists_a_record: usize,
    note_samples: usize,
}

impl<'a> Plan<'a> {
    fn new(tensor: &Tensor<'a>, width: Width) -> Result<Self> {
        let known = |m: &Metadata| Some((m.axis_of(AxisKind::Time)?, m.sample_rate()?));
        let metadata =
            tensor.metadata().filter(|_| (2..=3).contains(&tensor.ndim()) && !tensor.is_empty());
        let (metadata, (time, rate)) =
            metadata.and_then(|m| Some((m, known(m)?))).ok_or_else(|| {
                invalid!(
                    "only a recording, of channels by time at a known rate, can be written as EDF"
                )
            })?;
        let channel =
            metadata.axis_of(AxisKind::Channel).or((tensor.ndim() == 2).then(|| 1 - time));
        let channel = channel.ok_or_else(|| invalid!("EDF needs an axis of channels"))?;
        let (axis, rows) = (&metadata.axes[channel], Rows::new(tensor, channel, time)?);
        let signal = |(index, range): (usize, _)| {
            let label =
                axis.labels.get(index).cloned().unwrap_or_else(|| format!("{} {index}", axis.name));
            let unit = axis.value_units.get(index).or(metadata.unit.as_ref());
            Signal::new(label, unit.map_or("", String::as_str), range, width)
        };
        let signals = rows.ranges()?.into_iter().enumerate().map(signal).collect::<Result<_>>()?;

        let (samples_a_record, record_seconds) = record_length(rows.samples, rate)?;
        let records = rows.samples.div_ceil(samples_a_record);
        let mut events = metadata.events.clone();
        let seconds = |samples: usize| samples as f64 / rate;
        let trial = tensor.shape()[time];
        let breaks = (trial..rows.samples).step_by(trial);
        events.extend(breaks.map(|at| Event {
            onset: seconds(at),
            duration: 0.0,
            label: crate::eeg::BOUNDARY.into(),
        }));
        if let padding @ 1.. = records * samples_a_record - rows.samples {
            events.push(Event {
                onset: seconds(rows.samples),
                duration: seconds(padding),
                label: PADDING.into(),
            });
        }
        events.sort_by(|a, b| a.onset.total_cmp(&b.onset));
        let lists =
            Vec::from_iter(events.iter().map(|e| annotations::list(e.onset, e.duration, &e.label)));
        let (lists_a_record, recorded) =
            (lists.len().div_ceil(records).max(1), metadata.recorded.clone());
        let mut plan = Self {
            rows,
            width,
            signals,
            recorded,
            samples_a_record,
            record_seconds,
            records,
            lists,
            lists_a_record,
            note_samples: 0,
        };
        plan.note_samples =
            plan.notes().map(|text| text.len()).max().unwrap_or(0).div_ceil(width as usize);
        Ok(plan)
    }

    /// The annotation signal of each record.
    fn notes(&self) -> impl Iterator<Item = String> {
        let mut shares = self.lists.chunks(self.lists_a_record);
        (0..self.records).map(move |record| {
            let time = annotations::list(record as f64 * self.record_seconds, 0.0, "");
            time + &shares.next().unwrap_or_default().concat()
        })
    }

    fn header(&self) -> Result<Vec<u8>> {
        let numbers = self.recorded.iter().flat_map(|text| text.split(['-', 'T', ':']));
        let (full_date, date, time) =
            match Vec::from_iter(numbers.filter_map(|part| part.parse::<usize>().ok()))[..] {
                [year @ 1985..2085, month @ 1..=12, day, hour, minute, second] => (
                    format!("{day:02}-{}-{year}", MONTHS[month - 1]),
                    format!("{day:02}.{month:02}.{:02}", year % 100),
                    format!("{hour:02}.{minute:02}.{second:02}"),
                ),
                _ => ("X".into(), "01.01.85".into(), "00.00.00".into()),
            };
        let (name, count) = (self.width.name(), self.signals.len() + 1);
        let mut fields = vec![
            ("X X X X".into(), 80),
            (format!("Startdate {full_date} X X X"), 80),
            (date, 8),
            (time, 8),
            ((BLOCK * (count + 1)).to_string(), 8),
            (format!("{name}+C"), 44),
            (self.records.to_string(), 8),
            (self.record_seconds.to_string(), 8),
            (count.to_string(), 4),
        ];
        let half = 1i32 << (8 * self.width as u32 - 1);
        let (least, most) = ((-half).to_string(), (half - 1).to_string());
        let row = |label: &str, unit: &str, [low, high]: [&str; 2], samples: usize| {
            [label, "", unit, low, high, &least, &most, "", &samples.to_string(), ""]
                .map(String::from)
        };
        let data = self.signals.iter().map(|signal| {
            row(
                &signal.label,
                &signal.unit,
                signal.extremes.each_ref().map(String::as_str),
                self.samples_a_record,
            )
        });
        let rows = Vec::from_iter(data.chain([row(
            &format!("{name} Annotations"),
            "",
            ["-1", "1"],
            self.note_samples,
        )]));
        for (column, len) in SIGNAL_FIELDS.into_iter().enumerate() {
            fields.extend(rows.iter().map(|row| (row[column].clone(), len)));
        }
        let mut header = self.width.magic().to_vec();
        for (text, len) in fields {
            let bytes: Result<Vec<u8>, _> =
                format!("{text:len$}").chars().map(u8::try_from).collect();
            header.extend(bytes.ok().filter(|bytes| bytes.len() == len).ok_or_else(|| {
                invalid!(
                    "{text:?} does not fit the {len} Latin letters that EDF has for it; write .npz"
                )
            })?);
        }
        Ok(header)
    }
}

/// The samples and seconds in a record. The seconds must be exact in eight characters, and the
/// samples should divide the recording, so that it needs no padding.
fn record_length(samples: usize, rate: f64) -> Result<(usize, f64)> {
    let a_second = rate.ceil().min(1e6) as usize;
    let lengths = || (1..=a_second).rev().chain(a_second + 1..=10 * a_second);
    let timed = |len: usize, tolerance: f64| {
        let (_, seconds) = field(len as f64 / rate, f64::round)?;
        ((seconds * rate / len as f64 - 1.0).abs() < tolerance).then_some((len, seconds))
    };
    let dividing = |tolerance| {
        lengths().filter(|len| samples.is_multiple_of(*len)).find_map(|len| timed(len, tolerance))
    };
    let any = |tolerance| lengths().find_map(|len| timed(len, tolerance));
    // A rate that came as an f32 is not known more closely than the second tolerance.
    let found =
        dividing(1e-13).or_else(|| dividing(5e-8)).or_else(|| any(1e-13)).or_else(|| any(5e-8));
    found.ok_or_else(|| invalid!("EDF cannot state a sampling rate of {rate} Hz"))
}

//! The header of an EDF or BDF file: fields of fixed width, padded with spaces.

use std::str::FromStr;

use tenfold_core::{Result, ensure, invalid};

use super::Width;
use crate::bytes::within;
use crate::eeg::timestamp;
use crate::fields::latin1;

/// The bytes that the recording as a whole takes, and that each signal does.
pub(super) const BLOCK: usize = 256;

/// The widths of a signal's label, transducer, unit, least and greatest physical value, least and
/// greatest digital value, filters, samples in a record, and spare field. Each field is stored for
/// every signal before the next.
pub(super) const SIGNAL_FIELDS: [usize; 10] = [16, 80, 8, 8, 8, 8, 8, 80, 8, 32];

pub(super) struct Header {
    pub(super) width: Width,
    pub(super) size: usize,
    pub(super) recorded: Option<String>,
    pub(super) is_discontinuous: bool,
    pub(super) records: usize,
    pub(super) record_seconds: f64,
    pub(super) record_size: usize,
    pub(super) signals: Vec<Signal>,
}

pub(super) struct Signal {
    pub(super) label: String,
    pub(super) unit: String,
    /// The physical and digital extremes, as written.
    extremes: [String; 4],
    pub(super) samples: usize,
    /// Its first byte within a record.
    pub(super) start: usize,
}

impl Header {
    pub(super) fn parse(file: &[u8]) -> Result<Self> {
        let width = if file.starts_with(Width::Bdf.magic()) { Width::Bdf } else { Width::Edf };
        let text = |at, len| within(file, at, len).map(latin1);
        let count: usize = number(&text(252, 4)?, "number of signals")?;
        let size = BLOCK * (count + 1);
        let stated: usize = number(&text(184, 8)?, "size")?;
        ensure!(
            stated == size,
            "the header gives its size as {stated}, but {count} signals take {size}"
        );
        within(file, 0, size)?;

        let (mut signals, mut record_size) = (Vec::new(), 0);
        for index in 0..count {
            let mut at = BLOCK;
            let [label, _, unit, low, high, least, most, _, samples, _] =
                SIGNAL_FIELDS.map(|len| {
                    at += count * len;
                    latin1(&file[at - (count - index) * len..][..len])
                });
            let samples: usize = number(&samples, "number of samples in a record")?;
            signals.push(Signal {
                label,
                unit,
                extremes: [low, high, least, most],
                samples,
                start: record_size,
            });
            record_size += samples * width as usize;
        }
        ensure!(record_size > 0, "the header gives no signal any samples");

        // A recorder that is stopped short leaves the count unknown (-1), zero or stale.
        let (found, spare) = ((file.len() - size) / record_size, (file.len() - size) % record_size);
        let stated: i64 = number(&text(236, 8)?, "number of records")?;
        ensure!(
            stated <= found as i64,
            "the file is cut short: the header gives {stated} records, and it has {found}"
        );
        ensure!(
            stated <= 0 || stated == found as i64 || spare == 0,
            "the file is longer than its header says: {stated} records of {record_size} bytes"
        );
        Ok(Self {
            width,
            size,
            recorded: recorded(&text(88, 80)?, &text(168, 8)?, &text(176, 8)?),
            is_discontinuous: text(192, 44)?.contains("DF+D"),
            records: found,
            record_seconds: number(&text(244, 8)?, "duration of a record")?,
            record_size,
            signals,
        })
    }
}

impl Signal {
    pub(super) fn is_annotations(&self) -> bool {
        matches!(&*self.label, "EDF Annotations" | "BDF Annotations")
    }

    pub(super) fn is_status(&self) -> bool {
        ["status", "trigger", "sti 014"].contains(&&*self.label.to_lowercase())
    }

    /// The offset and gain that turn digital values into physical ones.
    pub(super) fn calibration(&self) -> Result<(f64, f64)> {
        let [low, high, least, most] =
            self.extremes.each_ref().map(|text| number::<f64>(text, "range of a signal"));
        let (low, least) = (low?, least?);
        let span = |span: f64| if span == 0.0 { 1.0 } else { span };
        let gain = span(high? - low) / span(most? - least);
        Ok((least - low / gain, gain))
    }
}

fn number<T: FromStr>(text: &str, what: &str) -> Result<T> {
    text.replace(',', ".")
        .parse()
        .map_err(|_| invalid!("the header's {what}, {text:?}, is not valid"))
}

/// From `dd.mm.yy` and `hh.mm.ss`. EDF+ has the year in full, or `X` for a hidden date.
fn recorded(recording: &str, date: &str, time: &str) -> Option<String> {
    let parts = |text: &str| {
        let numbers =
            text.split(['.', ':', '-', '/']).map(|part| part.trim().parse::<u32>().unwrap_or(0));
        <[u32; 3]>::try_from(Vec::from_iter(numbers)).ok()
    };
    let ([day, month, year], [hour, minute, second]) = (parts(date)?, parts(time)?);
    let full = recording.strip_prefix("Startdate ").and_then(|rest| rest.split(' ').next());
    let year = match full.map(|date| date.rsplit('-').next()?.parse().ok()) {
        Some(year) => year?,
        None => year + if year < 85 { 2000 } else { 1900 },
    };
    timestamp([year, month, day, hour, minute, second])
}

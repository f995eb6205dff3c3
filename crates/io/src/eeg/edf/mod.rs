//! EDF, EDF+ and their 24-bit kin, BDF: a text header, then records that each hold a stretch of
//! every signal in turn.

mod annotations;
mod header;
mod write;

use tenfold_core::{ElementType, Layout, Result, Source, Tensor, ensure};

use self::header::{Header, Signal};
pub(crate) use self::write::write;
use super::{Channel, Recording, choose, triggers};
use crate::bytes::Bytes;
use crate::fields::Endian;
use crate::open::{Format, Reader};
use crate::sources::split_at_multiples;
use crate::text::is_named_as_table;

pub(crate) const FORMAT: Format = Format {
    name: "EDF and BDF",
    recognises: |file| {
        // A table of numbers can begin as EDF does, but seldom goes on without a line break.
        let is_table = is_named_as_table(file)
            || file.extension() != "edf" && file.iter().take(256).any(|&byte| byte == b'\n');
        file.starts_with(Width::Bdf.magic()) || file.starts_with(Width::Edf.magic()) && !is_table
    },
    reader: Reader::Channels(open),
};

/// The size of a sample, which is all that tells the two formats apart.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Width {
    Edf = 2,
    Bdf = 3,
}

impl Width {
    fn magic(self) -> &'static [u8] {
        if self == Self::Edf { b"0       " } else { b"\xffBIOSEMI" }
    }

    fn name(self) -> &'static str {
        if self == Self::Edf { "EDF" } else { "BDF" }
    }
}

fn open(file: Bytes, wanted: Option<&[String]>) -> Result<Tensor<'static>> {
    let header = Header::parse(&file)?;
    let is_data = |(_, signal): &(usize, &Signal)| !signal.is_annotations() && !signal.is_status();
    let channel = |(row, signal): (usize, &Signal)| {
        let (offset, gain) = signal.calibration()?;
        let rate = signal.samples as f64 / header.record_seconds;
        Ok(Channel { offset, ..Channel::new(row, signal.label.clone(), rate, gain, &signal.unit) })
    };
    let channels = header.signals.iter().enumerate().filter(is_data).map(channel);
    let mut channels = choose(channels.collect::<Result<_>>()?, wanted)?;
    ensure!(header.records > 0, "the file is cut short: it holds no whole record");

    let mut events = annotations::read(&header, &file, channels[0].rate);
    for status in header.signals.iter().filter(|signal| signal.is_status() && signal.samples > 0) {
        let (offset, gain) = status.calibration().unwrap_or((0.0, 1.0));
        let code = |stored: f64| match header.width {
            Width::Edf => ((stored - offset) * gain).round() as i64,
            // The top byte holds the amplifier's own flags.
            Width::Bdf => stored as i64 & 0xffff,
        };
        let rate = status.samples as f64 / header.record_seconds;
        events.extend(triggers(&Records::of(&header, &file, &[status])?, rate, code)?);
    }

    let signals = Vec::from_iter(channels.iter().map(|channel| &header.signals[channel.row]));
    let stored = Records::of(&header, &file, &signals)?;
    channels.iter_mut().enumerate().for_each(|(row, channel)| channel.row = row);
    Recording { channels, events, recorded: header.recorded, ..Recording::default() }.tensor(stored)
}

/// Signals of one rate, each as one row.
struct Records {
    bytes: Bytes,
    width: Width,
    record_size: usize,
    /// Where each signal starts within a record.
    starts: Vec<usize>,
    samples_a_record: usize,
    samples: usize,
}

impl Records {
    fn of(header: &Header, file: &Bytes, signals: &[&Signal]) -> Result<Tensor<'static>> {
        let records = Self {
            bytes: file.rest(header.size)?,
            width: header.width,
            record_size: header.record_size,
            starts: signals.iter().map(|signal| signal.start).collect(),
            samples_a_record: signals[0].samples,
            samples: signals[0].samples * header.records,
        };
        let layout = Layout::c(&[signals.len(), records.samples])?;
        Ok(Tensor::new(records, layout))
    }
}

impl Source for Records {
    fn element(&self) -> ElementType {
        if self.width == Width::Edf { ElementType::I16 } else { ElementType::I32 }
    }

    fn read(&self, start: usize, out: &mut [u8]) -> Result<()> {
        let (bytes, size, width) = (&self.bytes[..], self.element().size(), self.width as usize);
        for (start, out) in split_at_multiples(start, out, self.samples, size) {
            let (row, sample) = (start / self.samples, start % self.samples);
            let mut record = self.starts[row] + sample / self.samples_a_record * self.record_size;
            let mut skipped = sample % self.samples_a_record * width;
            for (_, out) in split_at_multiples(sample, out, self.samples_a_record, size) {
                let stored = &bytes[record + std::mem::take(&mut skipped)..];
                match self.width {
                    Width::Edf => out.copy_from_slice(&stored[..out.len()]),
                    Width::Bdf => widen(stored, out),
                }
                record += self.record_size;
            }
        }
        if self.width == Width::Edf {
            Endian::Little.to_host(out, size);
        }
        Ok(())
    }
}

/// Three bytes to four, with the sign.
fn widen(stored: &[u8], out: &mut [u8]) {
    for (value, &[low, middle, high]) in out.as_chunks_mut().0.iter_mut().zip(stored.as_chunks().0)
    {
        *value = (i32::from_le_bytes([0, low, middle, high]) >> 8).to_ne_bytes();
    }
}

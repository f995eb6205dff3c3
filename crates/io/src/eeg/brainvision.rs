//! BrainVision: a .vhdr of settings, a .vmrk of markers, and a file of bare values.

use std::collections::HashMap;
use std::str::FromStr;

use encoding_rs::{UTF_8, WINDOWS_1252};
use tenfold_core::{ElementType, Event, Layout, Result, Tensor, ensure, invalid};

use super::{Channel, Recording, choose, timestamp};
use crate::blob::Blob;
use crate::bytes::Bytes;
use crate::fields::{Endian, latin1};
use crate::open::{Format, Reader};
use crate::sources::Stored;

pub(crate) const FORMAT: Format = Format {
    name: "BrainVision",
    recognises: |file| {
        let title = latin1(&file[..file.len().min(64)]).replace(' ', "");
        title.contains("BrainVision") && title.contains("HeaderFile")
    },
    reader: Reader::Channels(open),
};

const COMMON: &str = "common infos";

/// Lines of `key=value` under `[section]` titles, by section and key in lower case.
struct Settings(HashMap<(String, String), String>);

impl Settings {
    fn parse(file: &[u8]) -> Self {
        let declares_utf8 =
            file.windows(14).any(|line| line.eq_ignore_ascii_case(b"Codepage=UTF-8"));
        let text = if declares_utf8 { UTF_8 } else { WINDOWS_1252 }.decode(file).0;
        let (mut section, mut entries) = (String::new(), HashMap::new());
        for line in text.split(['\r', '\n']).filter(|line| !line.starts_with(';')) {
            if let Some(title) =
                line.trim().strip_prefix('[').and_then(|rest| rest.strip_suffix(']'))
            {
                section = title.chars().take(32).collect::<String>().to_lowercase();
            } else if let Some((key, value)) = line.split_once('=') {
                entries.insert((section.clone(), key.trim().to_lowercase()), value.trim().into());
            }
        }
        Self(entries)
    }

    fn get(&self, section: &str, key: &str) -> Option<&str> {
        self.0.get(&(section.into(), key.to_lowercase())).map(String::as_str)
    }

    fn is(&self, section: &str, key: &str, value: &str) -> bool {
        self.get(section, key).is_some_and(|found| found.eq_ignore_ascii_case(value))
    }

    fn number<T: FromStr>(&self, section: &str, key: &str) -> Result<T> {
        let value = self.get(section, key).ok_or_else(|| invalid!("the header gives no {key}"))?;
        value.parse().map_err(|_| invalid!("the header's {key}, {value:?}, is not valid"))
    }
}

/// The first fields of a list with commas, where `\1` stands for a comma of their own.
fn fields<const N: usize>(list: &str) -> [String; N] {
    let mut fields = list.split(',');
    std::array::from_fn(|_| fields.next().unwrap_or_default().replace("\\1", ","))
}

fn open(file: Bytes, wanted: Option<&[String]>) -> Result<Tensor<'static>> {
    let header = Settings::parse(&file);
    ensure!(
        header.get(COMMON, "DataType").is_none() || header.is(COMMON, "DataType", "TIMEDOMAIN"),
        "it holds spectra or complex numbers, and only real values over time are read"
    );
    let count: usize = header.number(COMMON, "NumberOfChannels")?;
    let rate = 1e6 / header.number::<f64>(COMMON, "SamplingInterval")?;
    let channels = (0..count).map(|row| channel(&header, row, rate)).collect::<Result<_>>()?;
    let channels = choose(channels, wanted)?;

    let data = file.companion(header.get(COMMON, "DataFile"), &["eeg", "dat", "seg"])?;
    let (values, stored) = match header.is(COMMON, "DataFormat", "ASCII") {
        true => parse_ascii(&header, &data)?,
        false => (data, binary_format(&header)?),
    };
    let frame = count * stored.element.size();
    let samples = header.number(COMMON, "DataPoints").ok().filter(|&samples| samples > 0);
    let samples = samples.unwrap_or(values.len() / frame);
    ensure!(
        samples.checked_mul(frame) == Some(values.len()),
        "{} is cut short or is not this header's: {count} channels of {samples} {} values do not \
         take {} bytes",
        values.path().display(),
        stored.element,
        values.len()
    );
    let is_by_channel = header.is(COMMON, "DataOrientation", "VECTORIZED");
    let layout = if is_by_channel { Layout::c } else { Layout::fortran };
    let stored = Blob::plain(values).tensor(0, stored, layout(&[count, samples])?)?;

    // The values are of use without their markers, which are often left behind.
    let markers = file.companion(header.get(COMMON, "MarkerFile"), &["vmrk"]);
    let (events, recorded) = markers.map(|file| read_markers(&file, rate)).unwrap_or_default();
    Recording { channels, events, recorded, ..Recording::default() }.tensor(stored)
}

fn channel(header: &Settings, row: usize, rate: f64) -> Result<Channel> {
    let key = format!("Ch{}", row + 1);
    let entry =
        header.get("channel infos", &key).ok_or_else(|| invalid!("the header gives no {key}"))?;
    let [name, _reference, resolution, unit] = fields(entry);
    let gain = match resolution.trim() {
        "" => 1.0,
        text => {
            text.parse().map_err(|_| invalid!("the resolution of {key}, {text:?}, is not valid"))?
        }
    };
    let position = header.get("coordinates", &key).and_then(|entry| {
        let [radius, theta, phi] = fields(entry).map(|field| field.trim().parse::<f64>().ok());
        let (radius, theta, phi) = (radius?, theta?.to_radians(), phi?.to_radians());
        Some([theta.sin() * phi.cos(), theta.sin() * phi.sin(), theta.cos()].map(|x| x * radius))
    });
    let unit = if unit.trim().is_empty() { "µV" } else { &unit };
    Ok(Channel { position, ..Channel::new(row, name, rate, gain, unit) })
}

fn binary_format(header: &Settings) -> Result<Stored> {
    let element =
        match &*header.get("binary infos", "BinaryFormat").unwrap_or("INT_16").to_uppercase() {
            "INT_16" => ElementType::I16,
            "UINT_16" => ElementType::U16,
            "INT_32" => ElementType::I32,
            "IEEE_FLOAT_32" => ElementType::F32,
            other => return Err(invalid!("the header's BinaryFormat, {other:?}, is not known")),
        };
    Ok(Stored {
        element,
        endian: Endian::big_if(header.is("binary infos", "UseBigEndianOrder", "YES")),
    })
}

fn parse_ascii(header: &Settings, data: &Bytes) -> Result<(Bytes, Stored)> {
    let skipped = |key| header.number("ascii infos", key).unwrap_or(0);
    let has_decimal_comma = header.is("ascii infos", "DecimalSymbol", ",");
    let (columns, mut values) = (skipped("SkipColumns"), Vec::new());
    for (index, line) in data.split(|&byte| byte == b'\n').enumerate().skip(skipped("SkipLines")) {
        let line = latin1(line).replace(',', if has_decimal_comma { "." } else { " " });
        for word in line.split_whitespace().skip(columns) {
            let value: f64 = word.parse().map_err(|_| {
                invalid!(
                    "line {} of {}: {word:?} is not a number",
                    index + 1,
                    data.path().display()
                )
            })?;
            values.extend(value.to_ne_bytes());
        }
    }
    Ok((data.derived(values), Stored { element: ElementType::F64, endian: Endian::HOST }))
}

/// The events, and when the recording began.
fn read_markers(file: &[u8], rate: f64) -> (Vec<Event>, Option<String>) {
    let numbered = Settings::parse(file).0.into_iter().filter_map(|((section, key), entry)| {
        let number = key.strip_prefix("mk").filter(|_| section == "marker infos")?;
        Some((number.parse::<usize>().ok()?, entry))
    });
    let (mut events, mut recorded) = (Vec::new(), None);
    for entry in std::collections::BTreeMap::from_iter(numbered).values() {
        let [kind, description, position, points, _channel, date] = fields(entry);
        let Ok(position) = position.trim().parse::<f64>() else { continue };
        if kind == "New Segment" && position <= 1.0 {
            let part =
                |range| date.get(range).and_then(|digits: &str| digits.parse().ok()).unwrap_or(0);
            recorded = timestamp([0..4, 4..6, 6..8, 8..10, 10..12, 12..14].map(part));
            continue;
        }
        let duration = points.trim().parse().unwrap_or(0.0) / rate;
        events.push(Event {
            onset: (position - 1.0) / rate,
            duration,
            label: format!("{kind}/{description}"),
        });
    }
    (events, recorded)
}

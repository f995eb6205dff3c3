//! The header of a .npy file: a magic string, a version, a length and a Python dictionary.

use serde::Deserialize;
use tenfold_core::{ElementType, Result, ensure, invalid};

use crate::fields::Endian;
use crate::limits::check_axes;
use crate::sources::Stored;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The values start at a multiple of this.
const ALIGNMENT: usize = 64;

/// NumPy's own default limit is 10,000 bytes, and a header of 64 axes needs under 2,000.
const LONGEST: usize = 1 << 20;

const CUT: &str = "the file is cut short, within its header";

#[derive(Deserialize)]
pub(super) struct Header {
    /// The byte order, kind and size of a value, such as `<f4`.
    pub(super) descr: String,
    pub(super) fortran_order: bool,
    pub(super) shape: Vec<usize>,
}

impl Header {
    /// Where the dictionary starts and ends, by the first 12 bytes.
    pub(super) fn bounds(bytes: &[u8]) -> Result<(usize, usize)> {
        let (start, len) =
            match *bytes.strip_prefix(MAGIC).ok_or_else(|| invalid!("not a .npy array"))? {
                [1, 0, a, b, ..] => (10, usize::from(u16::from_le_bytes([a, b]))),
                [2 | 3, 0, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
                [major, minor, _, _, _, _, ..] => {
                    return Err(invalid!(".npy version {major}.{minor} is not one of 1.0 to 3.0"));
                }
                _ => return Err(invalid!("{CUT}")),
            };
        ensure!(len <= LONGEST, "the header claims {len} bytes, and the limit is {LONGEST}");
        Ok((start, start + len))
    }

    /// The header at the start of `bytes`, and its length.
    pub(super) fn parse(bytes: &[u8]) -> Result<(Self, usize)> {
        let (start, end) = Self::bounds(bytes)?;
        let python =
            String::from_utf8_lossy(bytes.get(start..end).ok_or_else(|| invalid!("{CUT}"))?);
        // But for these spellings the dictionary is JSON. Python 2 put `L` after long integers.
        let spellings = [
            ("'", "\""),
            ("(", "["),
            (")", "]"),
            (",]", "]"),
            (",}", "}"),
            ("True", "true"),
            ("False", "false"),
            ("L", ""),
        ];
        let compact: String = python.split_whitespace().collect();
        let json = spellings.iter().fold(compact, |text, (from, to)| text.replace(from, to));
        if json.contains("\"descr\":[") {
            return Ok((Self { descr: "|V".into(), fortran_order: false, shape: Vec::new() }, end));
        }
        let header: Self = serde_json::from_str(&json).map_err(|_| {
            let text = String::from_iter(python.trim().chars().take(120));
            invalid!("the header gives no valid type, order and shape: {text:?}")
        })?;
        check_axes(header.shape.len())?;
        Ok((header, end))
    }

    pub(super) fn to_bytes(&self) -> Vec<u8> {
        let Self { descr, fortran_order, shape } = self;
        let order = if *fortran_order { "True" } else { "False" };
        let shape = match &shape[..] {
            [len] => format!("{len},"),
            _ => Vec::from_iter(shape.iter().map(usize::to_string)).join(", "),
        };
        let text =
            format!("{{'descr': '{descr}', 'fortran_order': {order}, 'shape': ({shape}), }}");
        let padded_len =
            |start: usize| (start + text.len() + 1).next_multiple_of(ALIGNMENT) - start;
        let mut bytes = match u16::try_from(padded_len(10)) {
            Ok(len) => [MAGIC, &[1, 0], &len.to_le_bytes()].concat(),
            Err(_) => [MAGIC, &[2, 0], &(padded_len(12) as u32).to_le_bytes()].concat(),
        };
        bytes.extend(text.bytes());
        bytes.resize((bytes.len() + 1).next_multiple_of(ALIGNMENT) - 1, b' ');
        bytes.push(b'\n');
        bytes
    }
}

/// What NumPy's description of a type, such as `<f4`, stands for.
pub(crate) fn stored_as(descr: &str) -> Result<Stored> {
    let code = descr.trim_start_matches(['<', '>', '|', '=']);
    let endian = match descr.as_bytes() {
        [order @ (b'<' | b'>'), ..] => Endian::big_if(*order == b'>'),
        _ => Endian::HOST,
    };
    let found = ElementType::ALL.iter().find(|&&e| type_code(e).as_deref() == Some(code));
    let what = match (found, code.as_bytes()) {
        (Some(&element), _) => return Ok(Stored { element, endian }),
        (_, b"b1") => return Ok(Stored { element: ElementType::U8, endian }),
        (_, [b'V', ..]) => {
            return Err(invalid!("it holds a structured array; save one numeric field of it"));
        }
        (_, [b'c', ..]) => "complex numbers",
        (_, [b'O', ..]) => "Python objects",
        (_, [b'U' | b'S', ..]) => "text",
        (_, [b'M' | b'm', ..]) => "dates or durations",
        (_, b"f12" | b"f16") => "long doubles",
        _ => "values of an unknown type",
    };
    Err(invalid!("it holds {what} ({descr:?}), not real numbers of up to 64 bits"))
}

/// NumPy's kind and size for a type, if it has the type.
fn type_code(element: ElementType) -> Option<String> {
    (element != ElementType::BF16).then(|| format!("{}{}", &element.name()[..1], element.size()))
}

/// The `descr` of a type in the host's byte order, if NumPy has the type.
pub(super) fn descr(element: ElementType) -> Option<String> {
    let host = if cfg!(target_endian = "big") { '>' } else { '<' };
    let order = if element.size() == 1 { '|' } else { host };
    Some(format!("{order}{}", type_code(element)?))
}

//! The header of a .npy file: a magic string, a version, a length and a Python dictionary.

use serde::Deserialize;
use tenfold_core::ElementType;

pub(super) const MAGIC: &[u8] = b"\x93NUMPY";

/// The values start at a multiple of this.
const ALIGNMENT: usize = 64;

/// NumPy's own default limit is 10,000 bytes, and a header of 64 axes needs under 2,000.
const LONGEST: usize = 1 << 20;

#[derive(Deserialize)]
pub(super) struct Header {
    /// The byte order, kind and size of a value, such as `<f4`.
    pub(super) descr: String,
    pub(super) fortran_order: bool,
    pub(super) shape: Vec<usize>,
}

impl Header {
    /// The header at the start of `bytes`, and its length.
    pub(super) fn parse(bytes: &[u8]) -> Result<(Self, usize), String> {
        let cut = "the file is cut short, within its header";
        let (start, len) = match *bytes.strip_prefix(MAGIC).ok_or("not a .npy array")? {
            [1, 0, a, b, ..] => (10, usize::from(u16::from_le_bytes([a, b]))),
            [2 | 3, 0, a, b, c, d, ..] => (12, u32::from_le_bytes([a, b, c, d]) as usize),
            [major, minor, _, _, _, _, ..] => {
                return Err(format!(".npy version {major}.{minor} is not one of 1.0 to 3.0"));
            }
            _ => return Err(cut.into()),
        };
        if len > LONGEST {
            return Err(format!("the header claims {len} bytes, and the limit is {LONGEST}"));
        }
        let python = String::from_utf8_lossy(bytes[start..].get(..len).ok_or(cut)?);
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
            return Err("it holds a structured array; save one numeric field of it".into());
        }
        let header = serde_json::from_str(&json).map_err(|_| {
            let text = String::from_iter(python.trim().chars().take(120));
            format!("the header gives no valid type, order and shape: {text:?}")
        })?;
        Ok((header, start + len))
    }

    /// The type of each value, and whether its byte order is the opposite of the host's.
    pub(super) fn element(&self) -> Result<(ElementType, bool), String> {
        let code = self.descr.trim_start_matches(['<', '>', '|', '=']);
        let swapped = self.descr.starts_with(if cfg!(target_endian = "big") { '<' } else { '>' });
        let found = ElementType::ALL.iter().find(|&&e| type_code(e).as_deref() == Some(code));
        let what = match (found, code.as_bytes()) {
            (Some(&element), _) => return Ok((element, swapped && element.size() > 1)),
            (_, b"b1") => return Ok((ElementType::U8, false)),
            (_, [b'c', ..]) => "complex numbers",
            (_, [b'O', ..]) => "Python objects",
            (_, [b'U' | b'S', ..]) => "text",
            (_, [b'M' | b'm', ..]) => "dates or durations",
            (_, b"f12" | b"f16") => "long doubles",
            _ => "values of an unknown type",
        };
        Err(format!("it holds {what} ({:?}), not real numbers of up to 64 bits", self.descr))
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

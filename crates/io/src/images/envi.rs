//! ENVI: a text header beside a cube of bare values.

use std::collections::HashMap;

use tenfold_core::{Axis, AxisKind, ElementType, Layout, Result, Tensor, ensure, invalid};

use super::{columns, described, rows};
use crate::blob::Blob;
use crate::bytes::Bytes;
use crate::fields::Endian;
use crate::open::{Format, Reader};
use crate::sources::Stored;

pub(crate) const FORMAT: Format = Format {
    name: "ENVI",
    recognises: |file| {
        file.starts_with(b"ENVI")
            && file.get(4).is_some_and(u8::is_ascii_whitespace)
            && file.extension() == "hdr"
    },
    reader: Reader::Whole(open),
};

/// What a cube's own file may end in. The first is nothing at all.
pub(crate) const DATA_EXTENSIONS: &[&str] =
    &["", "img", "dat", "bsq", "bil", "bip", "raw", "bin", "sli", "hyspex"];

/// Lines of `key = value`, where a value in braces may run over several.
fn parse(text: &str) -> HashMap<String, String> {
    let (mut lines, mut entries) = (text.split(['\r', '\n']), HashMap::new());
    while let Some(line) = lines.next() {
        let Some((key, value)) = line.split_once('=').filter(|_| !line.starts_with(';')) else {
            continue;
        };
        let mut value = value.trim().to_owned();
        let mut is_open = value.starts_with('{') && !value.contains('}');
        while is_open && let Some(more) = lines.next() {
            value += more;
            is_open = !more.contains('}');
        }
        let key = Vec::from_iter(key.split_whitespace()).join(" ").to_lowercase();
        entries.insert(key, value.trim_matches(['{', '}', ' ']).into());
    }
    entries
}

fn open(file: Bytes) -> Result<Tensor<'static>> {
    let header = parse(&String::from_utf8_lossy(&file));
    let number = |key: &str, default: Option<usize>| match header.get(key) {
        Some(text) => {
            text.parse().map_err(|_| invalid!("the header's `{key}`, {text:?}, is not valid"))
        }
        None => default.ok_or_else(|| invalid!("the header gives no `{key}`")),
    };
    let shape = [number("lines", None)?, number("samples", None)?, number("bands", None)?];
    let element = match number("data type", None)? {
        1 => ElementType::U8,
        2 => ElementType::I16,
        3 => ElementType::I32,
        4 => ElementType::F32,
        5 => ElementType::F64,
        12 => ElementType::U16,
        13 => ElementType::U32,
        14 => ElementType::I64,
        15 => ElementType::U64,
        other => return Err(invalid!("its values (data type {other}) are not real numbers")),
    };
    let order = match header.get("interleave").map(|name| name.to_lowercase()).as_deref() {
        Some("bsq") | None => [2, 0, 1],
        Some("bil") => [0, 2, 1],
        Some("bip") => [0, 1, 2],
        Some(other) => return Err(invalid!("the interleave {other:?} is not bsq, bil or bip")),
    };
    let pads = |key| {
        header
            .get(key)
            .is_some_and(|list: &String| list.contains(|digit| ('1'..='9').contains(&digit)))
    };
    ensure!(
        !pads("major frame offsets") && !pads("minor frame offsets"),
        "cubes with frame offsets are not read"
    );
    let stored = Stored { element, endian: Endian::big_if(number("byte order", Some(0))? == 1) };
    let values = file.companion(None, DATA_EXTENSIONS).map_err(|_| {
        invalid!("its cube is not in its folder: a file of the same name, bare or ending in .img, .dat or the like")
    })?;
    let blob = if number("file compression", Some(0))? == 1 {
        Blob::file(values)
    } else {
        Blob::plain(values)
    };
    let cube =
        blob.tensor(number("header offset", Some(0))?, stored, Layout::new(&shape, &order)?)?;

    let list = |key| {
        let items =
            header.get(key).map(|list: &String| Vec::from_iter(list.split(',').map(str::trim)));
        items.filter(|items| items.len() == shape[2]).unwrap_or_default()
    };
    let wavelength = |text: &&str| text.parse().ok().filter(|number: &f64| number.is_finite());
    let unit = header.get("wavelength units").map(|unit| match &*unit.to_lowercase() {
        "nanometers" => "nm".into(),
        "micrometers" => "um".into(),
        _ => unit.clone(),
    });
    let bands = Axis {
        labels: list("band names").into_iter().map(String::from).collect(),
        coordinates: list("wavelength")
            .iter()
            .map(wavelength)
            .collect::<Option<_>>()
            .unwrap_or_default(),
        unit: unit.filter(|unit| !unit.eq_ignore_ascii_case("unknown")),
        ..Axis::new("band", AxisKind::Frequency)
    };
    Ok(described(cube, vec![rows(), columns(), bands]))
}

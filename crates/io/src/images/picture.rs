//! Single pictures: PNG, JPEG, and Netpbm's PGM and PPM.

use std::io::Cursor;

use png::{BitDepth, ColorType, Transformations};
use tenfold_core::{ElementType, Layout, Result, Tensor, ensure, invalid};
use zune_jpeg::JpegDecoder;
use zune_jpeg::zune_core::bytestream::ZCursor;
use zune_jpeg::zune_core::colorspace::ColorSpace;
use zune_jpeg::zune_core::options::DecoderOptions;

use super::{columns, described, rows, samples};
use crate::blob::Blob;
use crate::bytes::Bytes;
use crate::codecs::corrupt;
use crate::fields::Endian;
use crate::limits::{check_growth, chunk_size, zeroed};
use crate::open::{Format, Reader};
use crate::sources::Stored;
use crate::text::is_named_as_table;

pub(crate) const FORMAT: Format = Format {
    name: "PNG, JPEG and PGM",
    recognises: |file| {
        let is_netpbm = match **file {
            [b'P', b'2' | b'3' | b'5' | b'6', space, ..] => space.is_ascii_whitespace(),
            _ => false,
        };
        file.starts_with(PNG) || file.starts_with(JPEG) || is_netpbm && !is_named_as_table(file)
    },
    reader: Reader::Whole(open),
};

const PNG: &[u8] = b"\x89PNG";
const JPEG: &[u8] = b"\xff\xd8\xff";

/// Rows, columns and samples.
type Shape = [usize; 3];

pub(super) fn open(file: Bytes) -> Result<Tensor<'static>> {
    let (pixels, shape, element) = match () {
        _ if file.starts_with(PNG) => png(&file)?,
        _ if file.starts_with(JPEG) => {
            let (pixels, shape) = jpeg(&file)?;
            (file.derived(pixels), shape, ElementType::U8)
        }
        _ => netpbm(&file)?,
    };
    let count = if shape[2] == 1 { 2 } else { 3 };
    let stored = Stored { element, endian: Endian::Big };
    let tensor = Blob::plain(pixels).tensor(0, stored, Layout::c(&shape[..count])?)?;
    Ok(described(tensor, [rows(), columns(), samples()][..count].to_vec()))
}

fn room_for(shape: Shape, size: usize, file: &[u8]) -> Result<Vec<u8>> {
    let bytes = chunk_size(&shape, size)?;
    check_growth(bytes, || file.len())?;
    zeroed(bytes)
}

fn png(file: &Bytes) -> Result<(Bytes, Shape, ElementType)> {
    let mut decoder = png::Decoder::new(Cursor::new(&file[..]));
    decoder.set_transformations(Transformations::EXPAND);
    let mut reader = decoder.read_info().map_err(corrupt)?;
    let (info, (colours, depth)) = (reader.info(), reader.output_color_type());
    let element = if depth == BitDepth::Sixteen { ElementType::U16 } else { ElementType::U8 };
    // Expanding adds an alpha that the file does not store, and makes a grey palette threefold.
    let is_grey = |palette: &[u8]| {
        palette.chunks(3).all(|colour| colour.iter().all(|&part| part == colour[0]))
    };
    let kept = match info.color_type {
        ColorType::Indexed if info.palette.as_deref().is_some_and(is_grey) => 1,
        ColorType::Indexed => 3,
        stored => stored.samples(),
    };
    let (height, width) = (info.height as usize, info.width as usize);
    let mut pixels = room_for([height, width, colours.samples()], element.size(), file)?;
    reader.next_frame(&mut pixels).map_err(corrupt)?;
    if kept < colours.samples() {
        let whole = pixels.chunks(colours.samples() * element.size());
        pixels = whole.flat_map(|pixel| &pixel[..kept * element.size()]).copied().collect();
    }
    Ok((file.derived(pixels), [height, width, kept], element))
}

/// The grey or RGB pixels of a JPEG stream.
pub(super) fn jpeg(stream: &[u8]) -> Result<(Vec<u8>, Shape)> {
    // Unless it is strict, the decoder makes up the part of a cut file that is missing.
    let options = DecoderOptions::default()
        .set_strict_mode(true)
        .set_max_width(1 << 16)
        .set_max_height(1 << 16);
    let mut decoder = JpegDecoder::new_with_options(ZCursor::new(stream), options);
    decoder.decode_headers().map_err(corrupt)?;
    let is_grey = decoder.input_colorspace() == Some(ColorSpace::Luma);
    decoder.set_options(options.jpeg_set_out_colorspace(if is_grey {
        ColorSpace::Luma
    } else {
        ColorSpace::RGB
    }));
    let (width, height) = decoder.output_dimensions().unwrap_or_default();
    let shape = [height, width, if is_grey { 1 } else { 3 }];
    let mut pixels = room_for(shape, 1, stream)?;
    decoder.decode_into(&mut pixels).map_err(corrupt)?;
    Ok((pixels, shape))
}

fn netpbm(file: &Bytes) -> Result<(Bytes, Shape, ElementType)> {
    let mut rest = &file[2..];
    let (width, height, most) =
        (netpbm_number(&mut rest)?, netpbm_number(&mut rest)?, netpbm_number(&mut rest)?);
    ensure!(
        (1..=u16::MAX.into()).contains(&most),
        "the header's greatest value, {most}, is not valid"
    );
    let element = if most > 255 { ElementType::U16 } else { ElementType::U8 };
    let shape = [height, width, if matches!(file[1], b'3' | b'6') { 3 } else { 1 }];
    let size = chunk_size(&shape, element.size())?;
    if matches!(file[1], b'5' | b'6') {
        // One space ends the header, or two where a line break is Windows' own.
        let gap = if rest.starts_with(b"\r\n") && rest.len() == size + 2 { 2 } else { 1 };
        return Ok((file.rest(file.len() - rest.len() + gap)?, shape, element));
    }
    let mut pixels = Vec::new();
    while pixels.len() < size {
        let value = netpbm_number(&mut rest)?;
        ensure!(value <= most, "the value {value} is over the header's greatest, {most}");
        pixels.extend(&(value as u16).to_be_bytes()[2 - element.size()..]);
    }
    Ok((file.derived(pixels), shape, element))
}

/// Takes the next number off `rest`, past any spaces and comments.
fn netpbm_number(rest: &mut &[u8]) -> Result<usize> {
    while let [b'#', comment @ ..] = rest.trim_ascii_start() {
        *rest = &comment[comment.iter().take_while(|byte| !b"\r\n".contains(byte)).count()..];
    }
    let text = rest.trim_ascii_start();
    let digits;
    (digits, *rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    let number = str::from_utf8(digits).ok().and_then(|digits| digits.parse().ok());
    number.ok_or_else(|| invalid!("the file is cut short or damaged: a number is missing"))
}

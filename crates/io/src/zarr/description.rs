//! What the JSON of either version says of an array.

use serde::Deserialize;
use serde_json::Value;
use tenfold_core::{ElementType, Layout, Result, ensure, invalid};

use crate::codecs::Codec;
use crate::fields::Endian;
use crate::limits::check_axes;
use crate::npy::stored_as;
use crate::sources::Stored;

pub(super) struct Description {
    pub(super) shape: Vec<usize>,
    pub(super) chunk: Vec<usize>,
    /// The axes in the order that a chunk stores them, slowest first.
    pub(super) order: Vec<usize>,
    pub(super) stored: Stored,
    /// The value of a chunk that has no file, in the host's byte order.
    pub(super) fill: Vec<u8>,
    pub(super) codec: Codec,
    /// The bytes before and after a chunk's compressed data.
    pub(super) margins: (usize, usize),
    /// What a chunk's name starts with, if anything, and what separates its numbers.
    pub(super) key: (Option<&'static str>, &'static str),
    pub(super) shard: Option<Shard>,
    pub(super) axis_names: Vec<String>,
}

/// A file of several chunks, with an index of their places.
pub(super) struct Shard {
    /// The number of chunks along each axis.
    pub(super) counts: Vec<usize>,
    pub(super) has_index_first: bool,
    pub(super) checksum_size: usize,
}

fn field<'a, T: Deserialize<'a>>(object: &'a Value, name: &str) -> Result<T> {
    T::deserialize(&object[name]).map_err(|_| invalid!("its description has no valid `{name}`"))
}

fn codec_named(name: &str) -> Result<Codec> {
    match name.trim_start_matches("numcodecs.") {
        "blosc" => Ok(Codec::Blosc),
        "gzip" => Ok(Codec::Gzip),
        "zlib" => Ok(Codec::Zlib),
        "zstd" => Ok(Codec::Zstd),
        "lz4" => Ok(Codec::Lz4),
        _ => Err(invalid!(
            "the codec {name:?} is not read; Blosc, gzip, zlib, Zstandard and LZ4 are"
        )),
    }
}

impl Description {
    fn new(array: &Value, chunk: Vec<usize>, stored: Stored) -> Result<Self> {
        let shape: Vec<usize> = field(array, "shape")?;
        check_axes(shape.len())?;
        ensure!(
            chunk.len() == shape.len(),
            "its chunks have {} axes, not {}",
            chunk.len(),
            shape.len()
        );
        let (order, fill) =
            ((0..shape.len()).collect(), fill_value(&array["fill_value"], stored.element)?);
        let (codec, margins, key) = (Codec::None, (0, 0), (None, "."));
        Ok(Self {
            shape,
            chunk,
            order,
            stored,
            fill,
            codec,
            margins,
            key,
            shard: None,
            axis_names: Vec::new(),
        })
    }

    pub(super) fn of_v2(array: &Value, attributes: &Value) -> Result<Self> {
        let stored = stored_as(array["dtype"].as_str().unwrap_or("|V"))?;
        let mut found = Self::new(array, field(array, "chunks")?, stored)?;
        if let Some(filter) = array["filters"].get(0) {
            return Err(invalid!("the filter {} is not read", filter["id"]));
        }
        if !array["compressor"].is_null() {
            found.compress_with(field(&array["compressor"], "id")?)?;
        }
        if array["order"] == "F" {
            found.order.reverse();
        }
        found.key.1 = if array["dimension_separator"] == "/" { "/" } else { "." };
        found.axis_names = field(attributes, "_ARRAY_DIMENSIONS").unwrap_or_default();
        Ok(found)
    }

    pub(super) fn of_v3(array: &Value) -> Result<Self> {
        let name =
            array["data_type"].as_str().map(|name| if name == "bool" { "uint8" } else { name });
        let element = ElementType::ALL.iter().find(|element| Some(element.name()) == name);
        let element = *element
            .ok_or_else(|| invalid!("it holds {}, not real numbers", array["data_type"]))?;
        let chunk = field(&array["chunk_grid"]["configuration"], "chunk_shape")?;
        let mut found = Self::new(array, chunk, Stored { element, endian: Endian::Little })?;
        ensure!(
            array["storage_transformers"].get(0).is_none(),
            "storage transformers are not read"
        );
        found.apply(&field::<Vec<Value>>(array, "codecs")?)?;
        let encoding = &array["chunk_key_encoding"];
        let is_v2 = encoding["name"] == "v2";
        let is_dotted =
            encoding["configuration"]["separator"].as_str().map_or(is_v2, |mark| mark == ".");
        found.key = ((!is_v2).then_some("c"), if is_dotted { "." } else { "/" });
        found.axis_names = field(array, "dimension_names").unwrap_or_default();
        Ok(found)
    }

    fn compress_with(&mut self, name: &str) -> Result<()> {
        ensure!(
            self.codec == Codec::None && self.margins.1 == 0,
            "chunks that are packed twice are not read"
        );
        self.codec = codec_named(name)?;
        // The unpacked size comes first.
        self.margins.0 = if self.codec == Codec::Lz4 { 4 } else { 0 };
        Ok(())
    }

    /// Follows a chain of version 3's codecs.
    fn apply(&mut self, codecs: &[Value]) -> Result<()> {
        for codec in codecs {
            let settings = &codec["configuration"];
            match codec.as_str().map_or_else(|| field(codec, "name"), Ok)? {
                "bytes" => self.stored.endian = Endian::big_if(settings["endian"] == "big"),
                "crc32c" => self.margins.1 += 4,
                "transpose" => {
                    let order: Vec<usize> = field(settings, "order")?;
                    Layout::new(&self.shape, &order)?;
                    self.order = order.iter().map(|&place| self.order[place]).collect();
                }
                "sharding_indexed" => {
                    let inner: Vec<usize> = field(settings, "chunk_shape")?;
                    let divides = |(outer, inner): (&usize, &usize)| {
                        *outer > 0 && outer.checked_rem(*inner) == Some(0)
                    };
                    ensure!(
                        codecs.len() == 1
                            && self.shard.is_none()
                            && inner.len() == self.chunk.len()
                            && self.chunk.iter().zip(&inner).all(divides),
                        "shards that are nested, packed whole or cut unevenly are not read"
                    );
                    self.shard = Some(Shard {
                        counts: self
                            .chunk
                            .iter()
                            .zip(&inner)
                            .map(|(outer, inner)| outer / inner)
                            .collect(),
                        has_index_first: settings["index_location"] == "start",
                        checksum_size: if settings["index_codecs"].get(1).is_some() {
                            4
                        } else {
                            0
                        },
                    });
                    self.chunk = inner;
                    self.apply(&field::<Vec<Value>>(settings, "codecs")?)?;
                }
                name => self.compress_with(name)?,
            }
        }
        Ok(())
    }
}

fn fill_value(json: &Value, element: ElementType) -> Result<Vec<u8>> {
    let bad = || invalid!("its fill value, {json}, is not valid");
    let float_bits = |value: f64| match element {
        ElementType::F16 => half::f16::from_f64(value).to_bits().into(),
        ElementType::BF16 => half::bf16::from_f64(value).to_bits().into(),
        ElementType::F32 => (value as f32).to_bits().into(),
        ElementType::F64 => value.to_bits(),
        _ => value as i64 as u64,
    };
    let bits = match json {
        Value::Null => 0,
        Value::Bool(flag) => u64::from(*flag),
        Value::Number(number) => match number.as_i128().filter(|_| !element.is_float()) {
            Some(whole) => whole as u64,
            None => float_bits(number.as_f64().ok_or_else(bad)?),
        },
        Value::String(text) => match text.strip_prefix("0x") {
            Some(digits) => u64::from_str_radix(digits, 16).map_err(|_| bad())?,
            None => float_bits(text.parse().map_err(|_| bad())?),
        },
        _ => return Err(bad()),
    };
    let mut bytes = bits.to_le_bytes()[..element.size()].to_vec();
    Endian::Little.to_host(&mut bytes, element.size());
    Ok(bytes)
}

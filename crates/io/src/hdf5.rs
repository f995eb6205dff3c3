//! HDF5, and so NetCDF-4 and NWB, through the `hdf5-reader` crate.

use std::panic::{AssertUnwindSafe, catch_unwind};

use hdf5_reader::error::{Error as Hdf5Error, Result as Hdf5Result};
use hdf5_reader::group::Group;
use hdf5_reader::messages::HdfMessage;
use hdf5_reader::messages::layout::DataLayout;
use hdf5_reader::{
    ByteOrder, Dataset, Datatype, FilterRegistry, H5Type, Hdf5File, OpenOptions, SliceInfo,
    SliceInfoElem,
};
use tenfold_core::{ElementType, Layout, Result, Tensor, ensure, invalid};

use crate::blob::Blob;
use crate::bytes::Bytes;
use crate::codecs::{Codec, blosc_size};
use crate::fields::Endian;
use crate::limits::{WORKING_MEMORY, check_axes, check_growth, chunk_size, zeroed};
use crate::open::{Format, Reader};
use crate::sources::{Chunked, Grid, Stored};
use crate::tree::{Content, Node};

pub(crate) const FORMAT: Format = Format {
    name: "HDF5",
    recognises: |file| {
        let mut places = [0].into_iter().chain((9..20).map(|power| 1 << power));
        places.any(|at| file.get(at..).is_some_and(|rest| rest.starts_with(b"\x89HDF\r\n\x1a\n")))
    },
    reader: Reader::Variable(|bytes, variable| {
        let file = File::new(bytes)?;
        file.content(&file.root()?)?.choose(variable, '/')
    }),
};

/// Calls the library, which a damaged file must not be able to bring down.
pub(crate) fn guarded<T>(call: impl FnOnce() -> Hdf5Result<T>) -> Result<T> {
    match catch_unwind(AssertUnwindSafe(call)) {
        Ok(result) => result.map_err(|cause| invalid!("the HDF5 data cannot be read: {cause}")),
        Err(_) => Err(invalid!("the HDF5 data is damaged")),
    }
}

#[derive(Clone)]
pub(crate) enum Object {
    Group(Group),
    Dataset(Box<Dataset>),
}

impl Object {
    pub(crate) fn members(&self) -> Result<Vec<(String, Object)>> {
        let Self::Group(group) = self else { return Ok(Vec::new()) };
        let (groups, datasets) = guarded(|| group.members())?;
        let datasets =
            datasets.into_iter().map(|one| (one.name().into(), Self::Dataset(one.into())));
        Ok(datasets
            .chain(groups.into_iter().map(|one| (one.name().into(), Self::Group(one))))
            .collect())
    }

    pub(crate) fn address(&self) -> u64 {
        match self {
            Self::Group(group) => group.address(),
            Self::Dataset(dataset) => dataset.address(),
        }
    }
}

/// An open file. Its links to other files are never followed.
#[derive(Clone)]
pub(crate) struct File {
    bytes: Bytes,
    hdf5: Hdf5File,
}

impl File {
    pub(crate) fn new(bytes: Bytes) -> Result<Self> {
        // Whole chunks are read once each, so a cache would only hold memory.
        let options = OpenOptions::default()
            .with_chunk_cache_bytes(0)
            .with_max_chunk_bytes(1 << 30)
            .with_max_read_bytes(1 << 30)
            .with_filter_registry(filters());
        Ok(Self { hdf5: guarded(|| Hdf5File::from_owner(bytes.clone(), options))?, bytes })
    }

    pub(crate) fn root(&self) -> Result<Object> {
        guarded(|| self.hdf5.root_group()).map(Object::Group)
    }

    fn content(&self, object: &Object) -> Result<Content> {
        if let Object::Dataset(dataset) = object {
            return self.array(dataset);
        }
        let member = |(name, object): (String, Object)| {
            let file = self.clone();
            (name, Node::new(move || file.content(&object)))
        };
        Ok(Content::Group(object.members()?.into_iter().map(member).collect()))
    }

    pub(crate) fn array(&self, dataset: &Dataset) -> Result<Content> {
        let Some(stored) = stored_as(dataset.dtype()) else {
            return Ok(match dataset.dtype() {
                Datatype::String { .. } | Datatype::VarLen { .. } | Datatype::Reference { .. } => {
                    Content::Other
                }
                _ => {
                    Content::Refused("it holds records or complex numbers, not real numbers".into())
                }
            });
        };
        check_axes(dataset.ndim())?;
        let layout = Layout::c(&Vec::from_iter(dataset.shape().iter().map(|&len| len as usize)))?;
        if let Some(start) = self.start_of_values(dataset)? {
            return Blob::plain(self.bytes.clone())
                .tensor(start, stored, layout)
                .map(Content::Array);
        }
        if let Err(why) = check_growth(layout.len() * stored.element.size(), || self.bytes.len()) {
            return Ok(Content::Refused(why.to_string()));
        }
        let block = block_shape(dataset, layout.shape(), stored.element.size());
        let grid = Grid::new(layout.shape(), &block, stored.element)?;
        let dataset = dataset.clone();
        let source = Chunked::new(grid, self.bytes.path(), move |place| {
            let mut values = read_block(&dataset, &block, place, stored.element.size())?;
            stored.to_host(&mut values);
            Ok(values)
        });
        Ok(Content::Array(Tensor::new(source, layout)))
    }

    /// The layout message of the object at `start`, if it has version 2, which the library
    /// misreads. Early MATLAB 7.3 files have it.
    fn old_layout(&self, start: usize) -> Option<&[u8]> {
        const LAYOUT: u16 = 8;
        let header = self.bytes.get(start..).filter(|header| header.first() == Some(&1))?;
        let len = Endian::Little.get::<u32>(header, 8).ok()? as usize;
        let mut messages = header.get(16..)?.get(..len)?;
        loop {
            let [kind, len] = [0, 2].map(|at| Endian::Little.get::<u16>(messages, at).ok());
            let (body, rest) = messages.get(8..)?.split_at_checked(len?.into())?;
            if kind == Some(LAYOUT) {
                return Some(body).filter(|body| body.first() == Some(&2));
            }
            messages = rest;
        }
    }

    /// Where the values are, if they lie in this file in one run.
    fn start_of_values(&self, dataset: &Dataset) -> Result<Option<usize>> {
        let base = self.hdf5.superblock().base_address;
        if let Some(layout) = self.old_layout(dataset.address().saturating_add(base) as usize) {
            ensure!(
                layout.get(2) == Some(&1),
                "its chunks are laid out as by HDF5 1.6.2 or older; save it anew"
            );
            return Ok(Some(Endian::Little.get::<u64>(layout, 8)?.saturating_add(base) as usize));
        }
        let header = guarded(|| self.hdf5.get_or_parse_header(dataset.address()))?;
        Ok(header.messages.iter().find_map(|message| match message {
            HdfMessage::DataLayout(message) => match message.layout {
                DataLayout::Contiguous { address, .. } if address < u64::MAX >> 1 => {
                    Some(address.saturating_add(base) as usize)
                }
                _ => None,
            },
            _ => None,
        }))
    }
}

fn stored_as(datatype: &Datatype) -> Option<Stored> {
    let (kind, size, order) = match datatype {
        Datatype::FixedPoint { size, signed, byte_order } => {
            (if *signed { 'i' } else { 'u' }, size, byte_order)
        }
        Datatype::FloatingPoint { size, byte_order } => ('f', size, byte_order),
        Datatype::Enum { base, .. } => return stored_as(base),
        _ => return None,
    };
    let fits = |element: &&ElementType| {
        element.name().starts_with(kind) && element.size() == usize::from(*size)
    };
    let endian = Endian::big_if(*order == ByteOrder::BigEndian);
    Some(Stored { element: *ElementType::ALL.iter().find(fits)?, endian })
}

/// What to ask the library for at once: whole chunks, and enough of them to repay the asking.
fn block_shape(dataset: &Dataset, shape: &[usize], size: usize) -> Vec<usize> {
    const WORTH_ASKING: usize = WORKING_MEMORY / 64;
    let mut block = vec![1; shape.len()];
    for (len, chunk) in block.iter_mut().zip(dataset.chunks().unwrap_or_default()) {
        *len = (chunk as usize).max(1);
    }
    for axis in (0..shape.len()).rev() {
        let bytes = block.iter().fold(size, |bytes, &len| bytes.saturating_mul(len));
        block[axis] = (block[axis] * (WORTH_ASKING / bytes).max(1)).min(shape[axis].max(1));
    }
    block
}

fn read_block(dataset: &Dataset, block: &[usize], place: &[usize], size: usize) -> Result<Vec<u8>> {
    fn read<const SIZE: usize>(dataset: &Dataset, slice: &SliceInfo) -> Hdf5Result<Vec<u8>> {
        let values = dataset.read_slice::<Raw<SIZE>>(slice)?.into_raw_vec_and_offset().0;
        Ok(Vec::from_iter(values.into_iter().map(|Raw(bytes)| bytes)).into_flattened())
    }
    let range = |((&place, &block), &len): ((&usize, &usize), &u64)| {
        let start = (place * block) as u64;
        SliceInfoElem::Slice { start, end: len.min(start + block as u64), step: 1 }
    };
    let slice =
        SliceInfo { selections: place.iter().zip(block).zip(dataset.shape()).map(range).collect() };
    guarded(|| match size {
        _ if block.is_empty() => dataset.read_raw_bytes(),
        1 => read::<1>(dataset, &slice),
        2 => read::<2>(dataset, &slice),
        4 => read::<4>(dataset, &slice),
        _ => read::<8>(dataset, &slice),
    })
}

/// A value as it is stored, so that one path serves every type of its size.
#[derive(Clone)]
#[repr(transparent)]
struct Raw<const SIZE: usize>([u8; SIZE]);

impl<const SIZE: usize> H5Type for Raw<SIZE> {
    fn hdf5_type() -> Datatype {
        Datatype::Opaque { size: SIZE as u32, tag: String::new() }
    }

    fn from_bytes(bytes: &[u8], _: &Datatype) -> Hdf5Result<Self> {
        let bytes =
            bytes.first_chunk().ok_or_else(|| Hdf5Error::Other("a value is cut short".into()))?;
        Ok(Self(*bytes))
    }

    fn element_size(_: &Datatype) -> usize {
        SIZE
    }

    fn native_copy_compatible(_: &Datatype) -> bool {
        true
    }
}

/// The library's filters, with those that h5py and PyTables add.
fn filters() -> FilterRegistry {
    const LZF: u16 = 32000;
    const BLOSC: u16 = 32001;
    fn unpack(codec: Codec, packed: &[u8], most: Result<usize>) -> Hdf5Result<Vec<u8>> {
        let unpacked =
            most.and_then(|most| chunk_size(&[most], 1)).and_then(zeroed).and_then(|mut out| {
                let len = codec.unpack_into(packed, &mut out)?;
                out.truncate(len);
                Ok(out)
            });
        unpacked.map_err(|cause| Hdf5Error::Other(cause.to_string()))
    }
    let mut filters = FilterRegistry::new();
    filters.register(
        LZF,
        Box::new(|filter, packed, _| {
            let size = filter.client_data.get(2).map_or(0, |&size| size as usize);
            unpack(Codec::Lzf { far: false }, packed, Ok(size))
        }),
    );
    filters
        .register(BLOSC, Box::new(|_, packed, _| unpack(Codec::Blosc, packed, blosc_size(packed))));
    filters
}

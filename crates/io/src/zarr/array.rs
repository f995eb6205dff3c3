//! The chunks of one array.

use std::io::ErrorKind;
use std::path::Path;
use std::sync::Arc;

use tenfold_core::{Axis, AxisKind, Error, Layout, Metadata, Result, Tensor};

use super::description::{Description, Shard};
use crate::bytes::{Bytes, in_file};
use crate::fields::Endian::Little;
use crate::limits::{check_growth, chunk_size};
use crate::sources::{Chunked, Grid};

pub(super) fn open(folder: &Path, array: Description) -> Result<Tensor<'static>> {
    let (layout, element) = (Layout::new(&array.shape, &array.order)?, array.stored.element);
    let as_stored = |lens: &[usize]| Vec::from_iter(array.order.iter().map(|&axis| lens[axis]));
    let grid = Grid::new(&as_stored(&array.shape), &as_stored(&array.chunk), element)?;
    // Looking for a chunk that is not there costs about as much as unpacking a page of it.
    let search = grid.counts().iter().product::<usize>().saturating_mul(4096);
    check_growth(search.max(layout.len() * element.size()), || size_on_disk(folder))?;
    let axes = Vec::from_iter(array.axis_names.iter().map(|name| Axis::new(name, AxisKind::Other)));
    let metadata =
        Some(Metadata { axes, ..Metadata::default() }).filter(|known| known.fits(&array.shape));
    let (size, root) = (chunk_size(&array.chunk, element.size())?, folder.to_owned());
    let source = Chunked::new(grid, folder, move |stored_place| {
        let mut place = vec![0; array.order.len()];
        array.order.iter().zip(stored_place).for_each(|(&axis, &index)| place[axis] = index);
        let Some(packed) = find(&root, &array, &place)? else {
            return Ok(array.fill.repeat(size / element.size()));
        };
        let (before, after) = array.margins;
        let unpacked = packed.part(before, packed.len().saturating_sub(before + after));
        let mut values = unpacked
            .and_then(|data| array.codec.unpack(&data, size))
            .map_err(in_file(packed.path()))?;
        array.stored.to_host(&mut values);
        Ok(values)
    });
    Ok(Tensor::new(source, layout).with_metadata(metadata.map(Arc::new)))
}

fn size_on_disk(folder: &Path) -> usize {
    let size = |path: &Path| match path.is_dir() {
        true if path.is_symlink() => 0,
        true => size_on_disk(path),
        false => path.metadata().map_or(0, |file| file.len() as usize),
    };
    super::entries(folder).unwrap_or_default().iter().map(|path| size(path)).sum()
}

/// The bytes of the chunk at `place`, unless it holds nothing but the fill value.
fn find(folder: &Path, array: &Description, place: &[usize]) -> Result<Option<Bytes>> {
    let count = |axis: usize| array.shard.as_ref().map_or(1, |shard| shard.counts[axis]);
    let numbers = place.iter().enumerate().map(|(axis, index)| (index / count(axis)).to_string());
    let key =
        Vec::from_iter(array.key.0.map(String::from).into_iter().chain(numbers)).join(array.key.1);
    let path = folder.join(if key.is_empty() { "0" } else { &key });
    match (Bytes::map(&path), &array.shard) {
        // A link that leads nowhere is a chunk that has not been fetched, not a blank one.
        (Err(Error::Io { cause, .. }), _)
            if cause.kind() == ErrorKind::NotFound && !path.is_symlink() =>
        {
            Ok(None)
        }
        (file, None) => file.map(Some),
        (file, Some(shard)) => in_shard(&file?, shard, place).map_err(in_file(&path)),
    }
}

fn in_shard(file: &Bytes, shard: &Shard, place: &[usize]) -> Result<Option<Bytes>> {
    let size = chunk_size(&shard.counts, 2 * size_of::<u64>())? + shard.checksum_size;
    let index =
        file.part(if shard.has_index_first { 0 } else { file.len().saturating_sub(size) }, size)?;
    let number = place
        .iter()
        .zip(&shard.counts)
        .fold(0, |number, (index, count)| number * count + index % count);
    match Little.list::<u64>(&index, number * 2 * size_of::<u64>(), 2)?[..] {
        [start, len] if start != u64::MAX => file.part(start as usize, len as usize).map(Some),
        _ => Ok(None),
    }
}

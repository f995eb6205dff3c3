//! The scores or sources of a scan whose samples are voxels. They are its maps, so models keep them.

use ndarray::Array2;
use tenfold_core::{AxisKind, Record, Result, Tensor, ensure};
use tenfold_linalg::Matrix;

use super::centred::Centred;
use crate::unfolding::FIBRE;
use crate::{Factor, Folding, Job};

/// `matrix` times each centred sample of `x`, as rows, if its samples are places.
pub(super) fn find(
    job: &Job<'_>,
    (x, data): (&Tensor<'_>, &Centred<'_>),
    folding: &Folding,
    matrix: &Matrix,
) -> Result<Option<Array2<f64>>> {
    let axes = x.metadata().map_or(&[][..], |metadata| &metadata.axes);
    let is_space = |axis: &usize| axes.get(*axis).is_some_and(|axis| axis.kind == AxisKind::Space);
    if matrix.is_empty() || !folding.mode.others(x.ndim()).iter().all(is_space) {
        return Ok(None);
    }
    job.monitor.begin_phase("projecting", None)?;
    let matrix = data.matrix.to_stored(matrix).into_owned() * data.scale;
    data.matrix.rows_of(&job.product(&data.evenly_scaled()?, FIBRE, &matrix)?).map(Some)
}

pub(super) fn add_to<'a>(record: Record<'a>, maps: Option<&'a Array2<f64>>) -> Record<'a> {
    maps.into_iter().fold(record, |record, maps| record.with("maps", maps))
}

/// The maps of a model that has `count` components, if it kept any.
pub(super) fn read(
    record: &Record<'_>,
    folding: &Folding,
    count: usize,
) -> Result<Option<Array2<f64>>> {
    let maps: Option<Array2<f64>> = record.get("maps").map(|_| record.array("maps")).transpose()?;
    let dim = (count, folding.mode.unfolded(&folding.shape)?.1);
    ensure!(maps.iter().all(|maps| maps.dim() == dim), "the maps do not fit the components");
    Ok(maps)
}

/// The factor over the variables, then the maps.
pub(super) fn factors(
    (name, columns): (&str, &Matrix),
    maps: Option<&Array2<f64>>,
    folding: &Folding,
) -> Vec<Factor> {
    let places = folding.mode.others(folding.shape.len());
    let maps = maps.map(|maps| Factor::new("maps", &places, &maps.t()));
    [Factor::new(name, folding.mode.axes(), columns)].into_iter().chain(maps).collect()
}

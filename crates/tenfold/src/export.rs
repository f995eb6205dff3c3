//! A model's factors as files that other programs open.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenfold_core::{Axis, AxisKind, Layout, Metadata, Result, Tensor, ensure};
use tenfold_decompose::{Factor, Model, khatri_rao};
use tenfold_io::{Output, TensorFormat, write_table};

use crate::Fitted;

impl<M: Model + ?Sized> Fitted<M> {
    /// Writes the model's factors in the [`TensorFormat`] that `path` names, and returns the files.
    ///
    /// A table has a column for each component, after the labels or coordinates of its rows. The
    /// other formats hold a factor with its axes unfolded and the components last, and NIfTI takes
    /// only factors over a scan's voxels. `factor` picks one factor by name. Several go to several
    /// files: `out.csv` gives `out_w.csv` and `out_h.csv`. None may overwrite one of `inputs`.
    ///
    /// ```
    /// use tenfold::ndarray::Array2;
    /// use tenfold::{Options, SvdSettings};
    ///
    /// # let folder = tempfile::tempdir().unwrap();
    /// # let path = folder.path().join("u.csv");
    /// let x = Array2::from_shape_fn((3, 5), |(row, column)| (row * column) as f64);
    /// let model = tenfold::svd(&x, &SvdSettings::new(1), &Options::default())?;
    /// model.export(&path, Some("u"), &[])?;
    ///
    /// assert_eq!(tenfold::open(&path, &Default::default())?.shape(), [3, 1]);
    /// # Ok::<(), tenfold::Error>(())
    /// ```
    pub fn export(
        &self,
        path: impl AsRef<Path>,
        factor: Option<&str>,
        inputs: &[PathBuf],
    ) -> Result<Vec<PathBuf>> {
        let (path, format) = (path.as_ref(), TensorFormat::of(&path)?);
        let mut metadata = self.input.metadata.as_deref().cloned().unwrap_or_default();
        metadata.axes.resize(self.input.shape.len(), Axis::default());
        let factors = self.chosen_factors(factor, format, &metadata)?;
        let path_of = |factor: &Factor| match factors.len() {
            1 => path.to_owned(),
            _ => with_suffix(path, format, factor.name.trim_start_matches("factor_")),
        };
        let paths = Vec::from_iter(factors.iter().map(path_of));
        let outputs: Vec<_> =
            paths.iter().map(|path| Output::create(path, inputs)).collect::<Result<_>>()?;
        for (factor, output) in factors.iter().zip(outputs) {
            let x = unfolded(factor, &self.input.shape, &metadata)?;
            match format.separator() {
                Some(separator) => output.write_with(|out| write_table(out, &x, separator))?,
                None => output.write_tensor(&x)?,
            }
        }
        Ok(paths)
    }

    fn chosen_factors(
        &self,
        name: Option<&str>,
        format: TensorFormat,
        metadata: &Metadata,
    ) -> Result<Vec<Factor>> {
        let mut factors = self.components()?;
        ensure!(!factors.is_empty(), "a {} model has no factors to export", self.method);
        if let Some(name) = name {
            let names = Vec::from_iter(factors.iter().map(|factor| &*factor.name)).join(", ");
            factors.retain(|factor| {
                [&*factor.name, factor.name.trim_start_matches("factor_")].contains(&name)
            });
            ensure!(!factors.is_empty(), "the model has no factor `{name}`; it has {names}");
        }
        if !matches!(format, TensorFormat::Nifti | TensorFormat::NiftiGz) {
            return Ok(factors);
        }
        // Without a scan's own axes to go by, any factor over three axes will do.
        let space = Vec::from_iter(
            (0..metadata.axes.len()).filter(|&axis| metadata.axes[axis].kind == AxisKind::Space),
        );
        let is_map = |factor: &Factor| match space.is_empty() {
            true => factor.axes.len() == 3,
            false => {
                space.iter().all(|axis| factor.axes.contains(axis) || self.input.shape[*axis] == 1)
            }
        };
        if !factors.iter().any(is_map) && name.is_none() {
            factors.extend(self.outer_maps(&factors, &space)?);
        }
        factors.retain(is_map);
        ensure!(
            !factors.is_empty(),
            "no factor runs over all the voxels; fit with them as one mode, as by --mode 0,1,2 or --mask"
        );
        for factor in factors.iter_mut().filter(|_| !space.is_empty()) {
            add_flat_axes(factor, &space, &self.input.shape);
        }
        Ok(factors)
    }

    /// CP's maps: the outer product of each component's vectors over the axes of space.
    fn outer_maps(&self, factors: &[Factor], space: &[usize]) -> Result<Option<Factor>> {
        let over = |axis: &usize| {
            factors.iter().find(|factor| factor.axes == [*axis]).map(|factor| factor.values.view())
        };
        let vectors: Option<Vec<_>> = space.iter().map(over).collect();
        let Some(vectors) = vectors.filter(|all| self.method == "cp" && !all.is_empty()) else {
            return Ok(None);
        };
        Ok(Some(Factor {
            name: "maps".into(),
            axes: space.to_vec(),
            values: khatri_rao(&vectors)?,
        }))
    }
}

/// Lets `factor` run over the axes of length 1 in `space` too, so that a single slice stays a volume.
fn add_flat_axes(factor: &mut Factor, space: &[usize], shape: &[usize]) {
    for &axis in space.iter().filter(|&&axis| shape[axis] == 1) {
        if !factor.axes.contains(&axis) {
            factor.axes.push(axis);
        }
    }
}

fn with_suffix(path: &Path, format: TensorFormat, suffix: &str) -> PathBuf {
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (stem, extension) = name.split_at(name.len().saturating_sub(format.extension().len()));
    path.with_file_name(format!("{stem}_{suffix}{extension}"))
}

/// `factor` over its own axes, in the input's order, and one more of components.
fn unfolded<'a>(factor: &'a Factor, shape: &[usize], input: &Metadata) -> Result<Tensor<'a>> {
    let count = factor.values.ncols();
    let lens = Vec::from_iter(factor.axes.iter().map(|&axis| shape[axis]).chain([count]));
    let mut order = Vec::from_iter(0..lens.len());
    order[..factor.axes.len()].sort_by_key(|&place| factor.axes[place]);
    let x =
        Tensor::from(&factor.values).in_c_order()?.reshaped(Layout::c(&lens)?)?.permuted(&order)?;

    let describe = |&place: &usize| match factor
        .axes
        .get(place)
        .map(|&mode| (mode, input.axes[mode].clone()))
    {
        Some((mode, axis)) if axis.name.is_empty() => Axis { name: format!("mode {mode}"), ..axis },
        // A voxel's index leads to its place through the affine. A distance from the corner does not.
        Some((_, axis)) if axis.kind == AxisKind::Space && input.voxel_to_world.is_some() => {
            Axis { spacing: None, ..axis }
        }
        Some((_, axis)) => axis,
        None => {
            let labels = (0..count).map(|index| format!("component {index}")).collect();
            Axis { labels, ..Axis::new("component", AxisKind::Other) }
        }
    };
    let axes = Vec::from_iter(order.iter().map(describe));
    let is_spatial = axes.iter().any(|axis| axis.kind == AxisKind::Space);
    let (voxel_to_world, world) =
        (input.voxel_to_world.filter(|_| is_spatial), input.world.clone());
    Ok(x.with_metadata(Some(Arc::new(Metadata {
        axes,
        voxel_to_world,
        world,
        ..Metadata::default()
    }))))
}

//! The kinds of component that a mode can have.

use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use serde::{Deserialize, Serialize};
use tenfold_core::{Error, Result, ensure, invalid, shape_text};

use super::{independent, nonnegative, oblique};
use crate::components::sparse::threshold;
use crate::tucker::parts::unfolded;
use crate::{Fit, Job, Tucker};

/// The kind of component in one mode of an MWCA.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub enum ModeMethod {
    /// Principal and orthogonal.
    Pca,
    /// Nonnegative. The data, the core and the other factors may have any sign.
    Nmf,
    /// With few nonzero entries.
    Sparse,
    /// Independent of each other, with the mode's indices as the samples. It suits a long mode,
    /// such as time or voxels.
    Ica,
    /// The patterns of independent sources, with the fibres along the mode as the samples, as in
    /// the usual ICA of EEG channels. Its name is `ica-fibres`.
    IcaFibres,
    /// A method of your own.
    Own(Arc<dyn TwoWay>),
}

/// A two-way method that finds the components of one mode.
pub trait TwoWay: Send + Sync {
    /// The name that the model's settings record.
    fn name(&self) -> &str;

    /// The factor: a row for each index of the mode, and a column for each component. It may
    /// leave the span of [`CompressedMode::basis`], and its scale, signs and order do not matter.
    fn factor(&self, mode: CompressedMode<'_>) -> Result<Array2<f64>>;
}

impl fmt::Debug for dyn TwoWay {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

/// One mode of the orthogonal Tucker model that an MWCA starts from. Up to a rotation of its
/// columns, and a scale, the mode's unfolding is near `basis · core`.
#[derive(Clone, Copy)]
pub struct CompressedMode<'a> {
    /// The model.
    pub tucker: &'a Tucker,
    /// The mode.
    pub mode: usize,
    /// The model's relative error.
    pub relative_error: f64,
}

impl<'a> CompressedMode<'a> {
    /// Orthonormal columns, as many as the mode's rank, with the most energy first.
    pub fn basis(&self) -> ArrayView2<'a, f64> {
        self.tucker.factors[self.mode].view()
    }

    /// The unfolding of the core, with a row for each column of the basis.
    pub fn core(&self) -> Array2<f64> {
        unfolded(&self.tucker.core, self.mode)
    }
}

impl ModeMethod {
    /// The components, as rows. What the user should know goes into `fit`.
    pub(super) fn components(
        &self,
        job: &Job<'_>,
        compressed: CompressedMode<'_>,
        sparsity: Option<f64>,
        fit: &mut Fit,
    ) -> Result<Array2<f64>> {
        let (basis, mode) = (compressed.basis().reversed_axes(), compressed.mode);
        let thresholded = |(mut rows, fit): (Array2<f64>, Fit), usual: f64| {
            threshold(&mut rows, sparsity.unwrap_or(usual));
            (rows, fit)
        };
        let exact = Fit { converged: true, ..Fit::default() };
        let (rows, own) = match self {
            Self::Nmf => thresholded(nonnegative::components(job, compressed)?, 0.0),
            Self::Sparse => thresholded(oblique::sparsest(job, &basis)?, 0.05),
            Self::Ica if basis.nrows() > 1 => independent::rows(job, &basis)?,
            Self::IcaFibres if basis.nrows() > 1 => independent::patterns(job, compressed)?,
            Self::Pca | Self::Ica | Self::IcaFibres => (basis.to_owned(), exact),
            Self::Own(method) => {
                let factor = method.factor(compressed)?;
                ensure!(
                    factor.t().dim() == basis.dim() && factor.iter().all(|x| x.is_finite()),
                    "{} must give a finite {} factor for mode {mode}, but gave one of {}",
                    method.name(),
                    shape_text(basis.t().shape()),
                    shape_text(factor.shape())
                );
                (factor.reversed_axes(), exact)
            }
        };
        let unsettled = (!own.converged).then(|| "its components did not converge".to_owned());
        let notes = own.notes.into_iter().chain(unsettled);
        fit.notes.extend(notes.map(|note| format!("mode {mode}: {note}")));
        fit.converged &= own.converged;
        Ok(rows)
    }
}

impl FromStr for ModeMethod {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().to_lowercase().as_str() {
            "pca" => Ok(Self::Pca),
            "nmf" => Ok(Self::Nmf),
            "sparse" => Ok(Self::Sparse),
            "ica" => Ok(Self::Ica),
            "ica-fibres" | "ica-fibers" => Ok(Self::IcaFibres),
            _ => {
                Err(invalid!("a method is pca, nmf, sparse, ica, ica-fibres or none, not `{text}`"))
            }
        }
    }
}

impl TryFrom<String> for ModeMethod {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<ModeMethod> for String {
    fn from(method: ModeMethod) -> Self {
        match &method {
            ModeMethod::Pca => "pca",
            ModeMethod::Nmf => "nmf",
            ModeMethod::Sparse => "sparse",
            ModeMethod::Ica => "ica",
            ModeMethod::IcaFibres => "ica-fibres",
            ModeMethod::Own(method) => method.name(),
        }
        .into()
    }
}

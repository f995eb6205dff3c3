//! Whitening: the map from centred samples to uncorrelated ones of unit variance, at their rank.

use ndarray::{Array2, Axis, s};
use tenfold_core::{Contrast, Float, Map, Result, Tensor, ensure};
use tenfold_linalg::{Matrix, inverse, peak, product, row_norms, scale_rows, svd};

use crate::Job;
use crate::canonical::{inverse_or_zero, signs};
use crate::components::centred::Centred;
use crate::components::principal::{LONGEST_SIDE, Principal, suits_covariance};
use crate::components::rank::{NEGLIGIBLE, Rank, SUBSTANTIAL};
use crate::components::scatter::{RESOLVED, Scatter};
use crate::krylov::Eigenpairs;
use crate::subspace::{Accuracy, sample_of};
use crate::unfolding::FIBRE;

/// Variables up to this many always go through their covariance, which knows their rank best.
const FEW_VARIABLES: usize = 512;

/// The most that a map may amplify rounding and still be applied anew in every pass.
const MOST_GAIN: f64 = 300.0;

/// The most that it may amplify the rounding of `f64` values to `f32`.
const MOST_NARROWING_GAIN: f64 = 1e4;

/// White samples `z`: `map` times each fibre of `tensor`.
pub(super) struct White<'a> {
    tensor: Tensor<'a>,
    map: Array2<f64>,
    /// How much the map amplifies rounding.
    pub(super) gain: f64,
}

/// The averages of a contrast `G` over `y = W z`.
pub(super) struct Moments {
    /// `E[G'(y) zᵀ]`
    pub(super) cross: Array2<f64>,
    /// For each source, `E[G(y)]`, `E[G''(y)]` and `E[G''(y) y²]`.
    pub(super) means: Array2<f64>,
}

impl White<'_> {
    pub(super) fn samples(&self) -> f64 {
        self.tensor.view(FIBRE).fibres() as f64
    }

    /// One pass.
    pub(super) fn moments(
        &self,
        job: &Job<'_>,
        w: &Matrix,
        contrast: Contrast,
        measure: bool,
    ) -> Result<Moments> {
        let map = Map::Contrast { contrast, measure };
        let totals = job.sweep(&self.tensor, FIBRE, &product(w, &self.map), map)?;
        let cross = product(&totals.cross, &self.map.t()) / self.samples();
        Ok(Moments { cross, means: totals.sums / self.samples() })
    }

    /// Stores `map` times the fibres of `x`, which are roughly white, with the small map that
    /// makes them exactly so.
    fn stored(job: &Job<'_>, x: &Tensor<'_>, map: &Matrix) -> Result<White<'static>> {
        let tensor = job.load(&job.product(x, FIBRE, map)?)?;
        let covariance = job.gram(&tensor, FIBRE, None)? / tensor.view(FIBRE).fibres() as f64;
        let Eigenpairs { values, vectors } = Eigenpairs::of(&covariance)?;
        let map = product(&(&vectors.t() * &values.sqrt().mapv(inverse_or_zero)), &vectors);
        Ok(White { tensor, map, gain: (values[0] / values[values.len() - 1]).sqrt() })
    }
}

/// White samples, and the way between them and the variables, in the unit of a [`Centred`].
pub(super) struct Whitening<'a> {
    pub(super) white: White<'a>,
    /// Some of them, whitened on their own, to get near the answer on.
    pub(super) sample: Option<White<'static>>,
    /// A row for each white component, which makes it from the variables.
    pub(super) forward: Array2<f64>,
    /// A row for each white component: what it adds to the variables.
    pub(super) backward: Array2<f64>,
    /// The total variance, and the part of it that is left out.
    pub(super) variance: f64,
    pub(super) residual: f64,
    pub(super) notes: Vec<String>,
}

impl<'a> Whitening<'a> {
    /// Whitens `data`, which is a scan of `x`, to at most `count` components.
    pub(super) fn of(
        job: &Job<'_>,
        x: &Tensor<'_>,
        data: &Centred<'a>,
        count: Option<usize>,
    ) -> Result<Self> {
        let few = data.variables() <= FEW_VARIABLES.min(data.samples());
        let (mut whitening, unloaded) = match count {
            Some(count) if !few && !suits_covariance(data, count) => {
                Self::by_principal_axes(job, x, data, count)?
            }
            _ => Self::by_covariance(job, x, data, count)?,
        };
        let (rank, asked) = (whitening.forward.nrows(), count.unwrap_or(data.variables()));
        if rank < asked {
            whitening.notes.push(format!(
                "the data has numerical rank {rank}, so there are {rank} components and not {asked}"
            ));
        }

        let white = &whitening.white;
        if let Some(sample) = sample_of(&unloaded, (3 * rank).max(100))? {
            // A sample that lacks a source, as it may lack a rare spike, would lead astray.
            whitening.sample =
                Some(White::stored(job, &sample, &white.map)?).filter(|s| s.gain < 10.0);
        }
        if white.gain > MOST_GAIN || 4 * rank <= data.variables() {
            whitening.white = White::stored(job, &white.tensor, &white.map)?;
            whitening.forward = product(&whitening.white.map, &whitening.forward);
            whitening.backward = product(&inverse(&whitening.white.map), &whitening.backward);
        }
        Ok(whitening)
    }

    /// Also returns the tensor that the white samples are a map of, before it was loaded.
    fn by_covariance(
        job: &Job<'_>,
        x: &Tensor<'_>,
        data: &Centred<'a>,
        count: Option<usize>,
    ) -> Result<(Self, Tensor<'a>)> {
        ensure!(
            data.variables() <= LONGEST_SIDE,
            "{} variables are too many to whiten whole: ask for fewer components",
            data.variables()
        );
        let (unloaded, samples) = (data.each_scaled()?, data.samples() as f64);
        let tensor = job.load(&unloaded)?;
        let mut scatter = Scatter::of(job, data, &tensor)?;
        let Subspace { mut standard, mut backward, notes } =
            match Subspace::dominant(&scatter, count)? {
                Some(subspace) => subspace,
                None => {
                    let correlations = scatter.sharpen(job, data, &tensor)?;
                    let rank = Rank::of(x, data, &scatter, &correlations)?;
                    Subspace::within_rank(&scatter, &correlations, rank, count)?
                }
            };
        backward /= samples.sqrt();
        // The start is drawn in this basis, so no device may choose its signs.
        let signs = signs(&standard).insert_axis(Axis(1));
        (standard, backward) = (standard * &signs, backward * &signs);

        let gain = peak(&row_norms(&standard));
        if gain > MOST_NARROWING_GAIN && x.element().float() == Float::F64 {
            job.require_f64()?;
        }
        let forward = standard * (scatter.deviations().mapv(inverse_or_zero) * samples.sqrt());
        let white = White { tensor, map: &forward * &data.spreads, gain };
        let variance = scatter.0.diag().sum() / samples;
        let residual = if backward.is_square() { 0.0 } else { variance - backward.pow2().sum() };
        Ok((Self { white, sample: None, forward, backward, variance, residual, notes }, unloaded))
    }

    fn by_principal_axes(
        job: &Job<'_>,
        x: &Tensor<'_>,
        data: &Centred<'a>,
        count: usize,
    ) -> Result<(Self, Tensor<'a>)> {
        let Principal { pairs, total, residual, .. } =
            Principal::of(job, (x, data), count.into(), 0, Accuracy::FINE)?;
        let rank =
            pairs.values.iter().filter(|&&value| value > NEGLIGIBLE * pairs.values[0]).count();
        ensure!(rank > 0, "{FLAT}");
        let (pairs, samples) = (pairs.first(rank.min(count)), data.samples() as f64);
        let deviations =
            ((pairs.values / samples).sqrt() * signs(&pairs.vectors)).insert_axis(Axis(1));
        let (forward, backward) = (&pairs.vectors / &deviations, &pairs.vectors * &deviations);
        let tensor = data.evenly_scaled()?;
        // The axes are estimates, so the white samples are always stored and whitened again.
        let white = White { tensor: tensor.clone(), map: forward.clone(), gain: f64::INFINITY };
        let (variance, residual, notes) = (total / samples, residual / samples, Vec::new());
        Ok((Self { white, sample: None, forward, backward, variance, residual, notes }, tensor))
    }
}

/// The directions that whitening keeps, with a row for each.
struct Subspace {
    /// What makes components with a sum of squares of 1 from variables that have the same.
    standard: Array2<f64>,
    /// What each of those components adds to the variables.
    backward: Array2<f64>,
    notes: Vec<String>,
}

impl Subspace {
    /// A few principal axes, if they and what they leave out are so far above any rounding that the
    /// rank of the rest need not be found.
    fn dominant(scatter: &Scatter, count: Option<usize>) -> Result<Option<Self>> {
        let (variables, squares) = (scatter.0.nrows(), scatter.0.diag());
        let Some(count) =
            count.filter(|&count| 2 * count <= variables && !scatter.has_unlike_scales())
        else {
            return Ok(None);
        };
        let Eigenpairs { values, vectors } = scatter.axes(count)?;
        let is_clear = values[count - 1] > SUBSTANTIAL * peak(&squares)
            && squares.sum() - values.sum() > RESOLVED / 10.0 * squares.sum();
        let roots = values.sqrt().insert_axis(Axis(1));
        Ok(is_clear.then(|| Self {
            standard: &vectors / &roots * scatter.deviations(),
            backward: vectors * roots,
            notes: Vec::new(),
        }))
    }

    /// The leading `count` of the directions that are not rounding, or else all of those.
    fn within_rank(
        scatter: &Scatter,
        correlations: &Eigenpairs,
        rank: Rank,
        count: Option<usize>,
    ) -> Result<Self> {
        ensure!(rank.possible > 0, "{FLAT}");
        let count = count.map_or(rank.likely, |count| count.min(rank.possible));

        let (unlike, mut notes) = (scatter.has_unlike_scales(), Vec::new());
        let pairs =
            correlations.first(if unlike || count == rank.likely { count } else { rank.possible });
        let mut backward = scatter.root(&pairs);
        let mut standard = pairs.vectors;
        scale_rows(&mut standard, &pairs.values.sqrt().recip());
        if unlike && count < rank.likely {
            notes.push(
                "the variables differ in scale over a thousandfold, so each was standardised \
                 before the principal components were chosen"
                    .into(),
            );
        }
        if count < backward.nrows() {
            let leading = svd(&backward)?.0.slice_move(s![.., ..count]).reversed_axes();
            (standard, backward) = (product(&leading, &standard), product(&leading, &backward));
        }
        Ok(Self { standard, backward, notes })
    }
}

const FLAT: &str = "every variable is constant, so there is nothing to unmix";

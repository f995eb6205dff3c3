//! A model as a sum of terms, each of which takes one column of every factor.

use ndarray::{ArrayD, Ix1};
use tenfold_core::{Layout, Result, ensure};
use tenfold_decompose::Factor;
use tenfold_linalg::row_norms;

use crate::Subject;
use crate::figure::greatest;
use crate::text::{number, percent};

/// The most entries of a core that are drawn as terms.
const CORE_TERMS: usize = 8;

pub(crate) struct Term {
    pub(crate) title: String,
    /// How great the term is.
    pub(crate) remark: String,
    /// A column for each factor.
    pub(crate) columns: Vec<usize>,
}

#[derive(Default)]
pub(crate) struct Terms {
    pub(crate) terms: Vec<Term>,
    /// The name of a measure of size, and its value for each component.
    pub(crate) spectrum: Option<(&'static str, Vec<f64>)>,
    /// The core, in C order, where the factors have one.
    pub(crate) core: Option<ArrayD<f64>>,
}

impl Terms {
    pub(crate) fn of(subject: &Subject<'_>) -> Result<Self> {
        let Some(count) = subject.factors.iter().map(|factor| factor.values.ncols()).min() else {
            return Ok(Self::default());
        };
        if subject.record.get("core").is_some() {
            return Self::of_core(subject);
        }
        let measures = [
            ("explained_variance_ratio", "share of the variance"),
            ("s", "singular value"),
            ("weights", "weight"),
        ];
        let stored = measures
            .into_iter()
            .find(|(array, _)| count > 0 && subject.record.get(array).is_some());
        let (name, sizes) = match stored {
            Some((array, name)) => (name, subject.record.array::<Ix1>(array)?.to_vec()),
            None => {
                let norms = Vec::from_iter(
                    subject.factors.iter().map(|factor| row_norms(&factor.values.t())),
                );
                ("norm", (0..count).map(|k| norms.iter().map(|norms| norms[k]).product()).collect())
            }
        };
        let term = |(k, &size): (usize, &f64)| Term {
            title: format!("Component {k}"),
            remark: if name == measures[0].1 {
                format!("{} of variance", percent(size))
            } else {
                format!("{name} {}", number(size, 4))
            },
            columns: vec![k; subject.factors.len()],
        };
        let terms = sizes.iter().take(count).enumerate().map(term).collect();
        Ok(Self { terms, spectrum: (count > 1).then_some((name, sizes)), core: None })
    }

    fn of_core(subject: &Subject<'_>) -> Result<Self> {
        let core: ArrayD<f64> = subject.record.array("core")?.as_standard_layout().into_owned();
        let modes = subject.factors.iter().map(mode_of);
        let fits = |(factor, mode): (&Factor, usize)| {
            core.shape().get(mode) == Some(&factor.values.ncols())
        };
        ensure!(
            subject.factors.iter().zip(modes.clone()).all(fits),
            "the core does not fit the factors"
        );
        let (layout, values) = (Layout::c(core.shape())?, core.as_slice().expect("in C order"));
        let count = core.shape().iter().copied().max().unwrap_or(0).min(CORE_TERMS);
        let term = |position: usize| {
            let index = layout.index_of(position);
            let numbers = Vec::from_iter(index.iter().map(usize::to_string));
            Term {
                title: format!("Components {}", numbers.join(" × ")),
                remark: format!("core entry {}", number(values[position], 4)),
                columns: modes.clone().map(|mode| index[mode]).collect(),
            }
        };
        let terms = greatest(values, count).into_iter().map(term).collect();
        Ok(Self { terms, spectrum: None, core: Some(core) })
    }
}

/// The mode of the core that a factor belongs to. A mask can leave a mode with no factor.
pub(crate) fn mode_of(factor: &Factor) -> usize {
    factor.name.rsplit('_').next().and_then(|number| number.parse().ok()).unwrap_or(usize::MAX)
}

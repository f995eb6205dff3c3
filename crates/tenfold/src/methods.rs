//! The decompositions.

use std::time::Instant;

use serde_json::Value;
use tenfold_core::{Float, Result, Tensor};
use tenfold_decompose::{
    AnyMethod, Method, Nmf, NmfSettings, Svd, SvdSettings, Tucker, TuckerSettings,
};

use crate::engine::{self, Demand};
use crate::{AnyFitted, Fitted, InputInfo, Options, prepare};

/// Fits the model of whichever method `settings` belong to.
pub fn fit<'a, M: Method>(
    x: impl Into<Tensor<'a>>,
    settings: &M,
    options: &Options,
) -> Result<Fitted<M::Model>> {
    fit_any(&x.into(), settings, options)?.downcast()
}

/// As [`fit`], for a method that was chosen at run time, through [`Entry`](crate::Entry).
pub fn fit_any(x: &Tensor<'_>, method: &dyn AnyMethod, options: &Options) -> Result<AnyFitted> {
    let started = Instant::now();
    let (prepared, steps) = prepare::with_steps(x, options)?;
    let demand = Demand { work: method.work_any(prepared.shape()), float: Float::F32 };
    let ((model, fit), mut report) =
        engine::run(options, &prepared, demand, |job| method.fit_any(job, &prepared))?;
    report.seconds = started.elapsed().as_secs_f64();
    let input = InputInfo { dtype: x.element(), ..InputInfo::of(&options.prepare.selected(x)?) };
    let mut settings = method.settings();
    if let Value::Object(fields) = &mut settings {
        fields.insert("seed".into(), options.seed.into());
    }
    Ok(Fitted {
        model,
        report: report.with_fit(fit),
        method: method.name().into(),
        settings,
        input,
        steps,
    })
}

/// The truncated singular value decomposition of an unfolding: `x₍ₙ₎ ≈ u · diag(s) · vt`.
///
/// ```
/// use tenfold::ndarray::array;
/// use tenfold::{Options, SvdSettings};
///
/// let x = array![[3.0, 0.0, 0.0], [0.0, -4.0, 0.0]];
/// let svd = tenfold::svd(&x, &SvdSettings::new(1), &Options::default())?;
/// assert!((svd.s[0] - 4.0).abs() < 1e-6);
/// assert!((svd.report.fit.relative_error.unwrap() - 0.6).abs() < 1e-6);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn svd<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &SvdSettings,
    options: &Options,
) -> Result<Fitted<Svd>> {
    fit(x, settings, options)
}

/// The Tucker decomposition, at given ranks or to a guaranteed error:
/// `x ≈ core ×₀ factors[0] ×₁ factors[1] …`.
///
/// ```
/// use tenfold::ndarray::Array3;
/// use tenfold::{Options, TuckerSettings};
///
/// let x = Array3::from_shape_fn((30, 30, 30), |(i, j, k)| 1.0 / (1 + i + j + k) as f64);
/// let model = tenfold::tucker(&x, &TuckerSettings::error(1e-6), &Options::default())?;
/// assert!(model.report.fit.relative_error.unwrap() <= 1e-6);
/// assert!(model.core.len() < 1000);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn tucker<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &TuckerSettings,
    options: &Options,
) -> Result<Fitted<Tucker>> {
    fit(x, settings, options)
}

/// The nonnegative matrix factorisation of an unfolding: `x₍ₙ₎ ≈ w · h`, with `w, h ≥ 0`.
///
/// ```
/// use tenfold::ndarray::Array2;
/// use tenfold::{Loss, NmfSettings, Options};
///
/// let counts = Array2::from_shape_fn((20, 12), |(i, j)| (1 + i % 4) as u8 * (1 + j % 3) as u8);
/// let settings = NmfSettings { loss: Loss::KullbackLeibler, ..NmfSettings::new(1) };
/// let model = tenfold::nmf(&counts, &settings, &Options::default())?;
/// assert!((model.w.dot(&model.h)[[3, 2]] - 12.0).abs() < 1e-3);
/// # Ok::<(), tenfold::Error>(())
/// ```
pub fn nmf<'a>(
    x: impl Into<Tensor<'a>>,
    settings: &NmfSettings,
    options: &Options,
) -> Result<Fitted<Nmf>> {
    fit(x, settings, options)
}

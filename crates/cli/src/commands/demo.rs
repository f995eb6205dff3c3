//! `demo`.

use std::f64::consts::TAU;

use clap::Args;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;
use serde_json::json;
use tenfold::ndarray::Array3;
use tenfold::{Result, Tensor};

use crate::fitting::Fitting;
use crate::print::Printer;

const SHAPE: (usize, usize, usize) = (32, 256, 60);

/// The channel that each rhythm is strongest at, and its frequency in Hz.
const RHYTHMS: [(f64, f64); 3] = [(5.0, 6.0), (16.0, 20.0), (27.0, 10.0)];

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    fitting: Fitting,
}

impl Demo {
    pub fn run(self, printer: Printer) -> Result<()> {
        let settings = json!({ "ranks": [RHYTHMS.len()] });
        self.fitting.run(&recording(), &[], ("tucker", &settings, None), printer).map(drop)
    }
}

/// Channels by samples by trials, in volts: three rhythms of varying strength, and noise.
fn recording() -> Tensor<'static> {
    let mut rng = Pcg64::seed_from_u64(0);
    let strengths: Vec<[f64; 3]> = (0..SHAPE.2).map(|_| rng.random()).collect();
    Tensor::from(Array3::from_shape_fn(SHAPE, |(channel, sample, trial)| {
        let wave = |(&(centre, hertz), strength): (&(f64, f64), f64)| {
            let nearness = (-((channel as f64 - centre) / 4.0).powi(2)).exp();
            strength * nearness * (TAU * hertz * sample as f64 / SHAPE.1 as f64).sin()
        };
        let signal: f64 = RHYTHMS.iter().zip(strengths[trial]).map(wave).sum();
        (2e-5 * (signal + 0.03 * rng.sample::<f64, _>(StandardNormal))) as f32
    }))
}

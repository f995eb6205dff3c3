//! `demo`: MWCA of a made-up EEG spectrogram, set against the rhythms that were planted in it.

use std::f64::consts::FRAC_PI_2;
use std::sync::Arc;

use clap::Args;
use rand::{Rng, SeedableRng};
use rand_distr::StandardNormal;
use rand_pcg::Pcg64;
use serde_json::json;
use tenfold::ndarray::{Array1, Array2, Array3, ArrayView1, s};
use tenfold::{Axis, AxisKind, Metadata, Result, Tensor, Tucker};

use crate::fitting::Fitting;
use crate::print::{Printer, table};

/// The 10-20 system: each electrode's degrees from the vertex, and from the nose toward the right.
#[rustfmt::skip]
const ELECTRODES: [(&str, f64, f64); 19] = [
    ("Fp1", 90.0, -18.0), ("Fp2", 90.0, 18.0),
    ("F7", 90.0, -54.0), ("F3", 60.0, -39.0), ("Fz", 45.0, 0.0), ("F4", 60.0, 39.0), ("F8", 90.0, 54.0),
    ("T7", 90.0, -90.0), ("C3", 45.0, -90.0), ("Cz", 0.0, 0.0), ("C4", 45.0, 90.0), ("T8", 90.0, 90.0),
    ("P7", 90.0, -126.0), ("P3", 60.0, -141.0), ("Pz", 45.0, 180.0), ("P4", 60.0, 141.0), ("P8", 90.0, 126.0),
    ("O1", 90.0, -162.0), ("O2", 90.0, 162.0),
];

/// Each rhythm's name, the electrode that it is strongest at, its frequency in Hz and its size.
const RHYTHMS: [(&str, usize, f64, f64); 4] = [
    ("alpha", 18, 10.0, 1.0),
    ("blinks", 0, 2.0, 0.9),
    ("theta", 4, 6.0, 0.7),
    ("beta", 8, 21.0, 0.4),
];

/// The frequencies, from 1 Hz, and the frames in time.
const FREQUENCIES: usize = 30;
const FRAMES: usize = 1200;
const FRAMES_A_SECOND: f64 = 4.0;

/// The scalp maps are nonnegative, the spectra are too, and the time courses are independent.
const METHODS: [&str; 3] = ["nmf", "nmf", "ica"];

#[derive(Args)]
pub struct Demo {
    #[command(flatten)]
    fitting: Fitting,
}

impl Demo {
    pub fn run(self, printer: Printer) -> Result<()> {
        let mut rng = Pcg64::seed_from_u64(0);
        let planted = [scalp_maps(), spectra(), time_courses(&mut rng)];
        let x = spectrogram(&planted, &mut rng);
        printer.say("Four rhythms and noise, as EEG power by channel, frequency and time.\n")?;
        let settings = json!({ "ranks": [RHYTHMS.len()], "methods": METHODS });
        let fitted = self.fitting.run(&x.clone().into(), ("mwca", &settings, None), printer)?;
        let whole = fitted.shape().is_some_and(|shape| shape == x.shape());
        match fitted.as_model::<Tucker>().filter(|_| whole) {
            Some(model) => printer.say(&comparison(&planted, model)),
            None => Ok(()),
        }
    }
}

/// x to the right ear, y to the nose, z up.
fn position(electrode: usize) -> [f64; 3] {
    let (_, down, around) = ELECTRODES[electrode];
    let (down, around) = (down / 90.0 * FRAC_PI_2, around.to_radians());
    [down.sin() * around.sin(), down.sin() * around.cos(), down.cos()]
}

fn scalp_maps() -> Array2<f64> {
    Array2::from_shape_fn((ELECTRODES.len(), RHYTHMS.len()), |(electrode, k)| {
        let (here, centre) = (position(electrode), position(RHYTHMS[k].1));
        let cosine: f64 = here.iter().zip(centre).map(|(a, b)| a * b).sum();
        (6.0 * (cosine - 1.0)).exp()
    })
}

fn spectra() -> Array2<f64> {
    Array2::from_shape_fn((FREQUENCIES, RHYTHMS.len()), |(index, k)| {
        let hertz = RHYTHMS[k].2;
        (-(((index + 1) as f64 - hertz) / (1.2 + 0.1 * hertz)).powi(2)).exp()
    })
}

/// Bursts at random times, each dying away within seconds.
fn time_courses(rng: &mut Pcg64) -> Array2<f64> {
    let mut courses = Array2::zeros((FRAMES, RHYTHMS.len()));
    let mut levels = [0.0; RHYTHMS.len()];
    for ((_, k), value) in courses.indexed_iter_mut() {
        let burst = if rng.random_bool(0.04) { rng.random_range(0.5..1.5) } else { 0.0 };
        levels[k] = 0.7 * levels[k] + burst;
        *value = RHYTHMS[k].3 * levels[k];
    }
    courses
}

/// The rise in power over a baseline, in dB.
fn spectrogram([maps, spectra, courses]: &[Array2<f64>; 3], rng: &mut Pcg64) -> Tensor<'static> {
    let mut power = Array3::zeros((ELECTRODES.len(), FREQUENCIES, FRAMES));
    for (electrode, map) in maps.rows().into_iter().enumerate() {
        let signal = (spectra * &map).dot(&courses.t());
        let noisy =
            |signal: f64| (10.0 * signal + 0.1 * rng.sample::<f64, _>(StandardNormal)) as f32;
        power.slice_mut(s![electrode, .., ..]).assign(&signal.mapv(noisy));
    }
    let channel = Axis {
        labels: ELECTRODES.iter().map(|electrode| electrode.0.into()).collect(),
        positions: (0..ELECTRODES.len()).map(|electrode| Some(position(electrode))).collect(),
        ..Axis::new("channel", AxisKind::Channel)
    };
    let frequency = Axis {
        unit: Some("Hz".into()),
        spacing: Some((1.0, 1.0)),
        ..Axis::new("frequency", AxisKind::Frequency)
    };
    let axes = vec![channel, frequency, Axis::time(0.0, FRAMES_A_SECOND)];
    let metadata = Metadata { axes, unit: Some("dB".into()), ..Metadata::default() };
    Tensor::from(power).with_metadata(Some(Arc::new(metadata)))
}

/// For each rhythm, where its nearest components peak and how near they are.
fn comparison(planted: &[Array2<f64>; 3], model: &Tucker) -> String {
    let header = ["rhythm", "planted at", "found at", "scalp map", "spectrum", "time course"];
    let mut rows = vec![header.map(String::from).to_vec()];
    for (k, &(name, electrode, hertz, _)) in RHYTHMS.iter().enumerate() {
        let nearest = |mode: usize| {
            let (truth, found) = (planted[mode].column(k), &model.factors[mode]);
            let cosines: Array1<f64> = truth.dot(found).abs() / truth.dot(&truth).sqrt();
            let best = peak(cosines.view());
            (peak(found.column(best)), cosines[best])
        };
        let matches = [0, 1, 2].map(nearest);
        let mut row = vec![
            name.into(),
            format!("{}, {hertz} Hz", ELECTRODES[electrode].0),
            format!("{}, {} Hz", ELECTRODES[matches[0].0].0, matches[1].0 + 1),
        ];
        row.extend(matches.map(|(_, cosine)| format!("{cosine:.3}")));
        rows.push(row);
    }
    format!(
        "\n{}\n\nThe last three columns are the cosines between what was planted and what was found.",
        table(&rows)
    )
}

fn peak(values: ArrayView1<'_, f64>) -> usize {
    (0..values.len()).max_by(|&a, &b| values[a].total_cmp(&values[b])).unwrap_or(0)
}

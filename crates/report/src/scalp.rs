//! Values at electrodes, spread over a head that is seen from above.

use std::f64::consts::FRAC_PI_2;

use ndarray::{Array1, Array2};
use tenfold_eeg::standard_position;
use tenfold_linalg::{product, solve_gram};

use crate::axes::Ruler;
use crate::picture::Palette;
use crate::plot::Span;

/// The pixels across a map. The browser smooths them.
const SIDE: usize = 48;

/// The electrodes that make a map: fewer show nothing, and more take long to solve for.
const ELECTRODES: std::ops::RangeInclusive<usize> = 4..=1024;

/// How far from the centre the outermost electrode is drawn, at most.
const RIM: f64 = 0.9;

type Point = (f64, f64);

pub(crate) struct Scalp {
    /// The channels that have a position.
    channels: Vec<usize>,
    /// From their values to the pixels.
    spread: Array2<f64>,
    /// The head and the electrodes.
    outline: String,
}

impl Scalp {
    /// The map of a channel axis, if most channels have a stored position or a standard name.
    pub(crate) fn of(ruler: &Ruler) -> Option<Self> {
        let placed = |positions: &mut dyn Iterator<Item = Option<[f64; 3]>>| {
            let usable = |position: &[f64; 3]| {
                position.iter().map(|value| value * value).sum::<f64>().is_normal()
            };
            let found = positions
                .take(ruler.len)
                .enumerate()
                .filter_map(|(channel, position)| Some((channel, position.filter(usable)?)));
            let (channels, positions): (Vec<_>, Vec<_>) = found.unzip();
            (ELECTRODES.contains(&channels.len()) && 2 * channels.len() > ruler.len)
                .then_some((channels, positions))
        };
        let (channels, positions) =
            placed(&mut ruler.axis.positions.iter().copied()).or_else(|| {
                placed(&mut ruler.axis.labels.iter().map(|label| standard_position(label)))
            })?;
        let points = flattened(&positions);
        Some(Self { channels, spread: spread(&points)?, outline: outline(&points) })
    }

    /// The map. If no value is below zero, white is the least of them, so that a pattern shows
    /// even on top of a large common level.
    pub(crate) fn draw(&self, values: &[f64]) -> String {
        let values = Array1::from_iter(self.channels.iter().map(|&channel| values[channel]));
        let span = Span::of(values.iter().copied());
        let (floor, white) =
            if span.is_signed() { (-span.reach(), 0.0) } else { (span.least, span.least) };
        let pixels = self
            .spread
            .dot(&(values - white))
            .mapv(|value| value.max(floor - white).min(span.reach() - white));
        let pixels = pixels.into_shape_with_order((SIDE, SIDE)).expect("a row for each pixel");
        format!(
            "<div class=\"scalp\">{}{}</div>",
            Palette::Diverging.image(pixels.view(), "alt=\"scalp map\""),
            self.outline
        )
    }
}

/// Each position at a distance from the centre that grows with its angle from the vertex.
fn flattened(positions: &[[f64; 3]]) -> Vec<Point> {
    let is_flat = positions.iter().all(|position| position[2] == positions[0][2]);
    let point = |&[x, y, z]: &[f64; 3]| match x.hypot(y) {
        across if across > 0.0 && !is_flat => {
            let gain = across.atan2(z) / FRAC_PI_2 / across;
            (gain * x, gain * y)
        }
        _ => (x, y),
    };
    let points = Vec::from_iter(positions.iter().map(point));
    let furthest = points.iter().fold(0.0, |most: f64, (x, y)| most.max(x.hypot(*y)));
    let gain = if is_flat { RIM / furthest } else { (RIM / furthest).min(1.0) };
    points.into_iter().map(|(x, y)| (gain * x, gain * y)).collect()
}

/// Smooth interpolation that levels off beyond the electrodes: kriging with a Matérn kernel.
fn spread(points: &[Point]) -> Option<Array2<f64>> {
    // The constant lets the mean be anything, and the ridge lets electrodes share a place.
    const RANGE: f64 = 0.4;
    const CONSTANT: f64 = 10.0;
    const RIDGE: f64 = 1e-4;
    let kernel = |a: Point, b: Point| {
        let distance = (a.0 - b.0).hypot(a.1 - b.1) / RANGE;
        CONSTANT + (1.0 + distance) * (-distance).exp()
    };
    if points.iter().any(|(x, y)| !(x + y).is_finite()) {
        return None;
    }
    let (count, centre) = (points.len(), |pixel: usize| (2 * pixel + 1) as f64 / SIDE as f64 - 1.0);
    let identity = Array2::<f64>::eye(count);
    let gram = Array2::from_shape_fn((count, count), |(i, j)| kernel(points[i], points[j]))
        + RIDGE * &identity;
    let nearness = Array2::from_shape_fn((SIDE * SIDE, count), |(pixel, j)| {
        kernel((centre(pixel % SIDE), -centre(pixel / SIDE)), points[j])
    });
    Some(product(&nearness, &solve_gram(&gram, &identity).ok()?))
}

fn outline(points: &[Point]) -> String {
    const HEAD: &str = "M-14-99 0-114 14-99M-99-16c-13-8-13 40 0 32M99-16c13-8 13 40 0 32";
    let dots = String::from_iter(
        points.iter().map(|(x, y)| format!("M{:.0} {:.0}h0", 100.0 * x, -100.0 * y)),
    );
    format!(
        "<svg viewBox=\"-115 -115 230 230\" aria-hidden=\"true\"><circle r=\"100\"/><path d=\"{HEAD}\"/><path class=\"electrodes\" d=\"{dots}\"/></svg>"
    )
}

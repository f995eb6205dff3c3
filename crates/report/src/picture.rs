//! Matrices and volumes as PNG pictures within the page.

use base64::prelude::{BASE64_STANDARD, Engine};
use ndarray::{Array2, ArrayView2, ArrayView3, Axis, s};

use crate::plot::Span;

/// The shades of a palette. One more index stands for no value, and is transparent.
const SHADES: usize = 127;

/// The most slices of a volume that are shown.
const SLICES: usize = 12;

/// The colours from the least value to the greatest.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Palette {
    /// Blue below zero, red above.
    Diverging,
    /// From dark to light, for values from zero up.
    Glow,
    /// For photographs.
    Grey,
}

impl Palette {
    fn stops(self) -> &'static [[u8; 3]] {
        match self {
            Self::Diverging => &[
                [24, 72, 140],
                [66, 133, 190],
                [168, 203, 226],
                [246, 244, 240],
                [244, 186, 150],
                [214, 100, 72],
                [150, 26, 42],
            ],
            Self::Glow => &[
                [18, 20, 48],
                [58, 44, 116],
                [136, 54, 126],
                [212, 88, 96],
                [248, 160, 88],
                [252, 240, 176],
            ],
            Self::Grey => &[[0, 0, 0], [255, 255, 255]],
        }
    }

    fn colour(self, shade: usize) -> [u8; 3] {
        let stops = self.stops();
        let place = shade as f64 / (SHADES - 1) as f64 * (stops.len() - 1) as f64;
        let below = (place as usize).min(stops.len() - 2);
        let (from, to, share) = (stops[below], stops[below + 1], place - below as f64);
        [0, 1, 2]
            .map(|i| (f64::from(from[i]) * (1.0 - share) + f64::from(to[i]) * share).round() as u8)
    }

    /// An `img` of `values`, in which NaN is transparent. Zero is at the middle of the palette if
    /// that or the values have two signs, and else at its start.
    pub(crate) fn image(self, values: ArrayView2<'_, f64>, attributes: &str) -> String {
        let span = Span::of(values.iter().copied());
        let reach = span.reach().max(f64::MIN_POSITIVE);
        let is_centred = self == Self::Diverging || span.is_signed();
        let shade = |&value: &f64| match value / reach {
            share if share.is_nan() => SHADES as u8,
            share => ((if is_centred { (share + 1.0) / 2.0 } else { share }) * (SHADES - 1) as f64)
                .round() as u8,
        };
        let mut bytes = Vec::new();
        let mut encoder =
            png::Encoder::new(&mut bytes, values.ncols() as u32, values.nrows() as u32);
        encoder.set_color(png::ColorType::Indexed);
        encoder.set_filter(png::Filter::Paeth);
        encoder.set_palette(Vec::from_iter(
            (0..SHADES).flat_map(|shade| self.colour(shade)).chain([0; 3]),
        ));
        encoder.set_trns(Vec::from_iter([u8::MAX; SHADES].into_iter().chain([0])));
        let pixels = Vec::from_iter(values.iter().map(shade));
        (encoder.write_header().and_then(|mut writer| writer.write_image_data(&pixels)))
            .expect("a small picture can be written to memory");
        format!(
            "<img {attributes} src=\"data:image/png;base64,{}\">",
            BASE64_STANDARD.encode(bytes)
        )
    }
}

/// `values` in at most this many rows and columns, each the mean of the numbers that it covers.
pub(crate) fn shrunk(values: ArrayView2<'_, f64>, (rows, columns): (usize, usize)) -> Array2<f64> {
    let dim = (values.nrows().min(rows.max(1)), values.ncols().min(columns.max(1)));
    let mut sums = Array2::from_elem(dim, (0f64, 0f64));
    let columns = Vec::from_iter((0..values.ncols()).map(|column| column * dim.1 / values.ncols()));
    for (index, row) in values.outer_iter().enumerate() {
        let mut sums = sums.row_mut(index * dim.0 / values.nrows());
        for (value, &column) in row.iter().zip(&columns).filter(|(value, _)| !value.is_nan()) {
            sums[column] = (sums[column].0 + value, sums[column].1 + 1.0);
        }
    }
    sums.mapv(|(sum, count)| sum / count)
}

/// Some slices of a volume, from among those that hold values.
pub(crate) struct Slices {
    indices: Vec<usize>,
    columns: usize,
}

impl Slices {
    /// Evenly spaced along the first axis, in a grid that is a little wider than high.
    pub(crate) fn of(volume: ArrayView3<'_, f64>) -> Self {
        let has_values =
            |&index: &usize| volume.index_axis(Axis(0), index).iter().any(|value| !value.is_nan());
        let filled = Vec::from_iter((0..volume.dim().0).filter(has_values));
        let count = filled.len().min(SLICES);
        let indices = Vec::from_iter(
            (0..count).map(|place| filled[(2 * place + 1) * filled.len() / (2 * count)]),
        );
        let columns = if count <= 3 { count.max(1) } else { count.div_ceil(count.isqrt()) };
        Self { indices, columns }
    }

    pub(crate) fn count(&self) -> usize {
        self.indices.len()
    }

    /// The rows and columns of the grid.
    pub(crate) fn grid(&self) -> (usize, usize) {
        (self.count().div_ceil(self.columns).max(1), self.columns)
    }

    /// The slices side by side, in about `side` pixels each way.
    pub(crate) fn tiled(&self, volume: ArrayView3<'_, f64>, side: usize) -> Array2<f64> {
        let ((rows, columns), (_, height, width)) = (self.grid(), volume.dim());
        let (height, width) = (height.min(side / rows).max(1), width.min(side / rows).max(1));
        let mut tiles =
            Array2::from_elem((rows * (height + 1) - 1, columns * (width + 1) - 1), f64::NAN);
        for (place, &index) in self.indices.iter().enumerate() {
            let (top, left) = (place / columns * (height + 1), place % columns * (width + 1));
            let slice = shrunk(volume.index_axis(Axis(0), index), (height, width));
            tiles.slice_mut(s![top..top + height, left..left + width]).assign(&slice);
        }
        tiles
    }
}

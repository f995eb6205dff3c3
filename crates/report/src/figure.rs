//! How a component is drawn, as suits the axes that it runs over.

use ndarray::{ArrayView2, ArrayView3, ArrayViewD, Axis};
use tenfold_core::AxisKind;

use crate::Subject;
use crate::axes::Ruler;
use crate::cards::figure;
use crate::picture::{Palette, Slices, shrunk};
use crate::plot::{self, Conditions, Span};
use crate::scalp::Scalp;
use crate::text::{number, percent};

/// A way to draw values over some axes of the input.
pub(crate) struct Drawing {
    /// The axes that are longer than 1, or else the first.
    rulers: Vec<Ruler>,
    style: Style,
    /// About the most pixels along a side of a picture.
    side: usize,
}

enum Style {
    Scalp(Scalp),
    Curve,
    Bars,
    Dots(Conditions),
    /// Pixels or voxels. The axes are those of the slices, the rows and the columns.
    Picture {
        order: Vec<usize>,
        is_scan: bool,
        is_photograph: bool,
    },
    /// The axes are the one that runs up, the one that runs along, and those to take the mean over.
    HeatMap {
        order: Vec<usize>,
    },
}

impl Drawing {
    pub(crate) fn new(subject: &Subject<'_>, axes: &[usize], side: usize) -> Self {
        let mut rulers = Vec::from_iter(axes.iter().map(|&axis| Ruler::of(subject, axis)));
        let first = rulers.first().cloned().unwrap_or_else(|| Ruler::counting("", 1));
        rulers.retain(|ruler| ruler.len > 1);
        if rulers.is_empty() {
            rulers.push(first);
        }
        let style = match &rulers[..] {
            [ruler] => Style::of_one(ruler),
            _ => Style::of_several(subject, &rulers),
        };
        Self { rulers, style, side }
    }

    /// Whether the figure is about as wide as it is high.
    pub(crate) fn is_compact(&self) -> bool {
        matches!(self.style, Style::Scalp(_) | Style::Picture { .. })
    }

    pub(crate) fn is_picture(&self) -> bool {
        matches!(self.style, Style::Picture { .. })
    }

    pub(crate) fn name(&self) -> String {
        Vec::from_iter(self.rulers.iter().map(|ruler| ruler.axis.name.as_str())).join(" × ")
    }

    /// What the colours of the dots mean, as HTML.
    pub(crate) fn legend(&self) -> String {
        match &self.style {
            Style::Dots(conditions) => conditions.legend(),
            _ => String::new(),
        }
    }

    /// The figure of `values`, which run over the axes in C order.
    pub(crate) fn draw(&self, values: &[f64]) -> String {
        let ruler = &self.rulers[0];
        let strongest = |count: usize| {
            let names = greatest(values, count).into_iter().map(|index| ruler.name_of(index));
            Vec::from_iter(names).join(", ")
        };
        let plotted = |drawing: String, remark: String| {
            figure("wide", &drawing, &format!("{} · {remark}", ruler.title()))
        };
        match &self.style {
            Style::Scalp(scalp) => {
                let Span { least, most } = Span::of(values.iter().copied());
                let caption =
                    format!("{}\n{} to {}", strongest(3), number(least, 2), number(most, 2));
                figure("compact", &scalp.draw(values), &caption)
            }
            Style::Curve => {
                plotted(plot::curve(ruler, values), format!("peak at {}", strongest(1)))
            }
            Style::Bars => {
                plotted(plot::bars(ruler, values), format!("strongest: {}", strongest(3)))
            }
            Style::Dots(conditions) => {
                let (most, total) =
                    (greatest(values, 1)[0], values.iter().map(|value| value * value).sum::<f64>());
                let share = percent(values[most].powi(2) / total.max(f64::MIN_POSITIVE));
                plotted(
                    plot::dots(ruler, values, conditions),
                    format!("{share} of the energy is in no. {most}"),
                )
            }
            Style::Picture { order, is_scan, is_photograph } => {
                self.picture(self.arranged(values, order), *is_scan, *is_photograph)
            }
            Style::HeatMap { order } => self.heat_map(self.arranged(values, order), order),
        }
    }

    fn arranged<'v>(&self, values: &'v [f64], order: &[usize]) -> ArrayViewD<'v, f64> {
        let shape = Vec::from_iter(self.rulers.iter().map(|ruler| ruler.len));
        ArrayViewD::from_shape(shape, values).expect("a value for each index").permuted_axes(order)
    }

    fn picture(&self, values: ArrayViewD<'_, f64>, is_scan: bool, is_photograph: bool) -> String {
        let &[.., height, width] = values.shape() else { unreachable!("a picture has two axes") };
        let volume = values
            .to_shape((values.len() / (height * width), height, width))
            .expect("the same length");
        let mut volume: ArrayView3<'_, f64> = volume.view();
        if is_scan {
            volume.invert_axis(Axis(1));
        }
        let slices = Slices::of(volume);
        let (rows, columns) = slices.grid();
        let step = |ruler: &Ruler| ruler.axis.spacing.map_or(1.0, |(_, step)| step);
        let spatial = Vec::from_iter(
            self.rulers.iter().filter(|ruler| is_scan && ruler.is(AxisKind::Space)).map(step),
        );
        let pixel = if let [x, y, ..] = spatial[..] { x / y } else { 1.0 };
        let aspect = (pixel * (columns * width) as f64 / (rows * height) as f64).clamp(0.4, 3.0);
        let tiles = slices.tiled(volume, self.side);
        let attributes =
            format!("alt=\"picture\" class=\"picture\" style=\"--aspect:{aspect:.3}\"");
        let palette = if is_photograph { Palette::Grey } else { palette_for(tiles.view()) };
        let caption = match volume.dim().0 {
            1 => self.name(),
            all => format!("{} · {} of {all} slices", self.name(), slices.count()),
        };
        figure("compact", &palette.image(tiles.view(), &attributes), &caption)
    }

    fn heat_map(&self, values: ArrayViewD<'_, f64>, order: &[usize]) -> String {
        let (up, along) = (&self.rulers[order[0]], &self.rulers[order[1]]);
        let stack = values
            .to_shape((up.len, along.len, values.len() / (up.len * along.len)))
            .expect("the same length");
        let means = stack.mean_axis(Axis(2)).expect("no axis is empty");
        let mut caption = format!("{} against {}", up.title(), along.title());
        for &axis in &order[2..] {
            caption += &format!(", mean over {}", self.rulers[axis].axis.name);
        }
        figure("wide", &heat_map(means.view(), (up, along), self.side), &caption)
    }
}

impl Style {
    fn of_one(ruler: &Ruler) -> Self {
        const FEW: usize = 12;
        let named = !ruler.axis.labels.is_empty();
        let scalp = matches!(ruler.axis.kind, AxisKind::Channel | AxisKind::Other)
            .then(|| Scalp::of(ruler));
        match (scalp.flatten(), ruler.axis.kind) {
            (Some(scalp), _) => Self::Scalp(scalp),
            (_, AxisKind::Trial) => Self::Dots(Conditions::of(&ruler.axis.labels)),
            _ if ruler.has_coordinates() && ruler.len > 2 => Self::Curve,
            (_, kind) if named || kind == AxisKind::Channel || ruler.len <= FEW => Self::Bars,
            _ => Self::Curve,
        }
    }

    fn of_several(subject: &Subject<'_>, rulers: &[Ruler]) -> Self {
        let of_kind =
            |kind| Vec::from_iter((0..rulers.len()).filter(|&axis| rulers[axis].is(kind)));
        let (spatial, plain) = (of_kind(AxisKind::Space), of_kind(AxisKind::Other));
        let is_scan = subject.metadata.is_some_and(|known| known.voxel_to_world.is_some());
        let face = match (&spatial[..], is_scan) {
            (&[x, y, ..], true) => Some([y, x]),
            (&[.., rows, columns], false) => Some([rows, columns]),
            // Of axes that nothing is known about, the two longest are most likely an image.
            _ if plain.len() == rulers.len() => {
                let mut longest = plain;
                longest.sort_by_key(|&axis| rulers[axis].len);
                longest.last_chunk::<2>().map(|&[a, b]| [a.min(b), a.max(b)])
            }
            _ => None,
        };
        let Some(face) = face else {
            // Time runs along, and trials are the first to be averaged over.
            let mut order = Vec::from_iter(0..rulers.len());
            order.sort_by_key(|&axis| rulers[axis].is(AxisKind::Trial));
            order[..2].sort_by_key(|&axis| rulers[axis].is(AxisKind::Time));
            return Self::HeatMap { order };
        };
        let order = (0..rulers.len()).filter(|axis| !face.contains(axis)).chain(face).collect();
        let is_stack =
            subject.metadata.is_some_and(|known| known.axis_of(AxisKind::Trial).is_some());
        Self::Picture { order, is_scan, is_photograph: is_stack && !is_scan }
    }
}

fn palette_for(values: ArrayView2<'_, f64>) -> Palette {
    if values.iter().any(|&value| value < 0.0) { Palette::Diverging } else { Palette::Glow }
}

/// A matrix whose rows run up and whose columns run along, in about `side` squared pixels.
pub(crate) fn heat_map(
    mut values: ArrayView2<'_, f64>,
    (up, along): (&Ruler, &Ruler),
    side: usize,
) -> String {
    values.invert_axis(Axis(0));
    let cells = shrunk(values, (side / 2, 2 * side));
    let image = palette_for(cells.view()).image(cells.view(), "alt=\"heat map\"");
    plot::frame(&image, &along.cell_ticks(), &up.cell_ticks())
}

/// The indices of the `count` values of the greatest size, greatest first.
pub(crate) fn greatest(values: &[f64], count: usize) -> Vec<usize> {
    let mut best = Vec::with_capacity(count + 1);
    for (index, value) in values.iter().enumerate() {
        let beats = |other: &usize| value.abs() > values[*other].abs();
        if best.len() < count || best.last().is_some_and(beats) {
            best.insert(best.partition_point(|other| !beats(other)), index);
            best.truncate(count);
        }
    }
    best
}

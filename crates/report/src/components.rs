//! The sections that draw the components.

use ndarray::{Array2, ArrayD, Axis};
use tenfold_core::AxisKind;
use tenfold_decompose::Factor;

use crate::Subject;
use crate::axes::Ruler;
use crate::cards::{Width, card, figure, section};
use crate::figure::{Drawing, heat_map};
use crate::plot::bars;
use crate::terms::{Term, Terms, mode_of};
use crate::text::percent;

/// The most components that a section draws.
const SHOWN: usize = 256;

/// The pixels that the pictures of one factor share, and the most along a side of one.
const PIXELS: usize = 3 << 20;
const SIDE: usize = 320;

/// The most voxels of a picture that is put together from a factor for each of its axes.
const JOINED: usize = 1 << 22;

/// One figure of a card: a factor, or the product of several that each hold one axis of an image.
struct Panel<'a> {
    /// Each factor, with its place among the subject's.
    factors: Vec<(usize, &'a Factor)>,
    drawing: Drawing,
    /// The voxels that are zero in every component, as those outside a mask are.
    hidden: Vec<usize>,
}

impl<'a> Panel<'a> {
    fn new(subject: &Subject<'_>, factors: Vec<(usize, &'a Factor)>) -> Self {
        let axes = Vec::from_iter(factors.iter().flat_map(|(_, factor)| factor.axes.clone()));
        let values = &factors[0].1.values;
        let side = (PIXELS / values.ncols().clamp(1, SHOWN)).isqrt().min(SIDE);
        let drawing = Drawing::new(subject, &axes, side);
        let is_hidden = |&row: &usize| values.row(row).iter().all(|&value| value == 0.0);
        let rows = if factors.len() == 1 && drawing.is_picture() { values.nrows() } else { 0 };
        Self { hidden: (0..rows).filter(is_hidden).collect(), factors, drawing }
    }

    /// The figure of the column that `column` gives for each factor's place.
    fn draw(&self, column: impl Fn(usize) -> usize) -> String {
        let mut values = vec![1.0];
        for &(place, factor) in &self.factors {
            let next = factor.values.column(column(place));
            values = values.iter().flat_map(|a| next.iter().map(move |b| a * b)).collect();
        }
        self.hidden.iter().for_each(|&voxel| values[voxel] = f64::NAN);
        self.drawing.draw(&values)
    }
}

pub(crate) fn sections(subject: &Subject<'_>, terms: &Terms) -> String {
    match &terms.core {
        None => of_terms(subject, "Components", &terms.terms),
        Some(core) => {
            let modes =
                subject.factors.iter().enumerate().map(|factor| of_mode(subject, factor, core));
            let strongest = of_terms(subject, "Strongest terms", &terms.terms);
            [strongest, of_core(subject, core)].into_iter().chain(modes).collect()
        }
    }
}

fn panels<'a>(subject: &'a Subject<'_>) -> Vec<Panel<'a>> {
    let is_side = |(_, factor): &(usize, &Factor)| matches!(factor.axes[..], [axis] if Ruler::of(subject, axis).is(AxisKind::Space));
    let (sides, others): (Vec<_>, Vec<_>) = subject.factors.iter().enumerate().partition(is_side);
    let voxels: usize = sides.iter().map(|(_, factor)| factor.values.nrows()).product();
    let mut groups = Vec::from_iter(others.into_iter().map(|factor| vec![factor]));
    match sides.len() {
        2.. if voxels <= JOINED => groups.push(sides),
        _ => groups.extend(sides.into_iter().map(|factor| vec![factor])),
    }
    let mut panels = Vec::from_iter(groups.into_iter().map(|group| Panel::new(subject, group)));
    panels.sort_by_key(|panel| (!panel.drawing.is_compact(), panel.factors[0].0));
    panels
}

/// What a section says beside its title, as HTML.
fn aside(panels: &[Panel<'_>], count: usize) -> String {
    let cut = (count > SHOWN).then(|| format!("<span>the first {SHOWN} of {count}</span>"));
    cut.into_iter().chain(panels.iter().map(|panel| panel.drawing.legend())).collect()
}

fn width(panels: &[Panel<'_>]) -> Width {
    match panels {
        [only] if only.drawing.is_compact() => Width::Small,
        [_] => Width::Half,
        _ => Width::Full,
    }
}

fn of_terms(subject: &Subject<'_>, title: &str, terms: &[Term]) -> String {
    if terms.is_empty() {
        return String::new();
    }
    let panels = panels(subject);
    let cards = terms.iter().take(SHOWN).map(|term| {
        let figures = panels.iter().map(|panel| panel.draw(|place| term.columns[place]));
        card(&term.title, &term.remark, &String::from_iter(figures))
    });
    section(title, &aside(&panels, terms.len()), width(&panels), &String::from_iter(cards))
}

/// The share of the core's sum of squares at each index of `mode`.
fn shares(core: &ArrayD<f64>, mode: usize) -> Vec<f64> {
    let sums = Vec::from_iter(
        core.axis_iter(Axis(mode)).map(|slice| slice.fold(0.0, |sum, value| sum + value * value)),
    );
    let total = sums.iter().sum::<f64>().max(f64::MIN_POSITIVE);
    sums.into_iter().map(|sum| sum / total).collect()
}

fn of_mode(subject: &Subject<'_>, (place, factor): (usize, &Factor), core: &ArrayD<f64>) -> String {
    let is_identity = || {
        factor
            .values
            .indexed_iter()
            .all(|((row, column), &value)| value == f64::from(row == column))
    };
    if factor.values.is_square() && is_identity() {
        return String::new();
    }
    let (panel, shares) =
        ([Panel::new(subject, vec![(place, factor)])], shares(core, mode_of(factor)));
    let cards = shares.iter().take(SHOWN).enumerate().map(|(k, &share)| {
        card(
            &format!("Component {k}"),
            &format!("{} of the core", percent(share)),
            &panel[0].draw(|_| k),
        )
    });
    let title = format!("Components of {}", panel[0].drawing.name());
    section(&title, &aside(&panel, shares.len()), width(&panel), &String::from_iter(cards))
}

/// The spectrum of each mode, and the core as seen along each pair of neighbouring modes.
fn of_core(subject: &Subject<'_>, core: &ArrayD<f64>) -> String {
    let ruler = |factor: &Factor| {
        let names =
            Vec::from_iter(factor.axes.iter().map(|&axis| Ruler::of(subject, axis).axis.name));
        (mode_of(factor), Ruler::counting(&names.join(" × "), factor.values.ncols()))
    };
    let rulers = Vec::from_iter(subject.factors.iter().map(ruler));
    let spectra = rulers.iter().map(|(mode, ruler)| {
        figure(
            "wide",
            &bars(ruler, &shares(core, *mode)),
            &format!("components of {}", ruler.title()),
        )
    });
    let pairs = rulers.iter().zip(rulers.iter().cycle().skip(1)).take(if rulers.len() > 2 {
        rulers.len()
    } else {
        rulers.len() - 1
    });
    let maps = pairs.map(|((rows, up), (columns, along))| {
        let mut sums = core.mapv(|value| value * value);
        for mode in (0..core.ndim()).rev().filter(|mode| ![rows, columns].contains(&mode)) {
            sums = sums.sum_axis(Axis(mode));
        }
        let norms: Array2<f64> =
            sums.mapv(f64::sqrt).into_dimensionality().expect("two modes are left");
        let map =
            heat_map(if rows < columns { norms.view() } else { norms.t() }, (up, along), SIDE);
        figure("wide", &map, &format!("{} against {}", up.title(), along.title()))
    });
    let mut cards = card(
        "Spectra",
        "each component's share of the core's sum of squares",
        &String::from_iter(spectra),
    );
    if rulers.len() > 1 {
        cards += &card(
            "Interactions",
            "the norm of the entries that join two components: lighter is greater",
            &String::from_iter(maps),
        );
    }
    section("Core", "", Width::Full, &cards)
}

//! Curves, bars and dots.
//!
//! Each is an SVG that stretches to its box, with its labels in HTML so that they keep their size.

use std::collections::{BTreeMap, BTreeSet};

use crate::axes::{Ruler, Tick};
use crate::text::{escaped, number, shortened};

const WIDTH: f64 = 1000.0;
const HEIGHT: f64 = 200.0;

/// A curve with more points than twice this is drawn as the extremes of this many stretches.
const STRETCHES: usize = 400;

/// The most bars that have room for their labels.
const LABELLED: usize = 40;

/// The colours that the style sheet has for conditions.
const COLOURS: usize = 8;

/// The values at the foot and the head of a plot.
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub(crate) least: f64,
    pub(crate) most: f64,
}

impl Span {
    pub(crate) fn of(values: impl IntoIterator<Item = f64>) -> Self {
        let empty = Self { least: f64::INFINITY, most: f64::NEG_INFINITY };
        values.into_iter().fold(empty, |span, value| Self {
            least: span.least.min(value),
            most: span.most.max(value),
        })
    }

    fn with_zero(values: &[f64]) -> Self {
        Self::of(values.iter().copied().chain([0.0]))
    }

    pub(crate) fn is_signed(self) -> bool {
        self.least < 0.0
    }

    /// The greatest size.
    pub(crate) fn reach(self) -> f64 {
        self.most.max(-self.least)
    }

    fn height(self, value: f64) -> i64 {
        let share = if self.most > self.least {
            (value - self.least) / (self.most - self.least)
        } else {
            0.0
        };
        (HEIGHT * (1.0 - share)).round() as i64
    }

    fn ticks(self, text: impl Fn(f64) -> String) -> [Tick; 2] {
        [(0.0, self.least), (1.0, self.most)]
            .map(|(place, value)| Tick { place, text: text(value) })
    }

    /// `marks` over the line at zero.
    fn frame(self, marks: &str, along: &[Tick]) -> String {
        let zero = format!("<path class=\"zero\" d=\"M0 {}h{WIDTH}\"/>", self.height(0.0));
        frame(&svg(&(zero + marks)), along, &self.ticks(|value| number(value, 2)))
    }
}

fn across(place: f64) -> i64 {
    (WIDTH * place).round() as i64
}

fn svg(marks: &str) -> String {
    format!(
        "<svg viewBox=\"0 0 {WIDTH} {HEIGHT}\" preserveAspectRatio=\"none\" aria-hidden=\"true\">{marks}</svg>"
    )
}

/// `drawing` with labels along its foot and up its side.
pub(crate) fn frame(drawing: &str, along: &[Tick], up: &[Tick]) -> String {
    let spans = |ticks: &[Tick], side: &str| {
        let span = |tick: &Tick| {
            format!(
                "<span style=\"{side}:{:.1}%\">{}</span>",
                100.0 * tick.place,
                escaped(&tick.text)
            )
        };
        String::from_iter(ticks.iter().map(span))
    };
    let letters: usize = along.iter().map(|tick| tick.text.chars().count() + 1).sum();
    let turned = if letters > 48 { " turned" } else { "" };
    format!(
        "<div class=\"plot{turned}\">{drawing}<div class=\"along\">{}</div><div class=\"up\">{}</div></div>",
        spans(along, "left"),
        spans(up, "bottom")
    )
}

/// The indices that show the shape of `values`: all of a few, or the extremes of each stretch.
fn telling(values: &[f64]) -> Vec<usize> {
    let stretch = if values.len() > 2 * STRETCHES { values.len().div_ceil(STRETCHES) } else { 1 };
    let extremes = |start: usize| {
        let indices = start..values.len().min(start + stretch);
        let order = |a: &usize, b: &usize| values[*a].total_cmp(&values[*b]);
        BTreeSet::from_iter(indices.clone().min_by(order).into_iter().chain(indices.max_by(order)))
    };
    (0..values.len()).step_by(stretch).flat_map(extremes).collect()
}

fn line(ruler: &Ruler, values: &[f64], span: Span) -> String {
    let point =
        |index: usize| format!("{} {}", across(ruler.place(index)), span.height(values[index]));
    let points = Vec::from_iter(telling(values).into_iter().map(point));
    let class = if points.len() > STRETCHES / 2 { "curve dense" } else { "curve" };
    format!("<path class=\"{class}\" d=\"M{}h0\"/>", points.join(" "))
}

pub(crate) fn curve(ruler: &Ruler, values: &[f64]) -> String {
    let span = Span::with_zero(values);
    span.frame(&line(ruler, values, span), &ruler.ticks())
}

/// A curve of positive values that fills its height, on a logarithmic scale.
pub(crate) fn descent(ruler: &Ruler, values: &[f64]) -> String {
    let logs = Vec::from_iter(values.iter().map(|value| value.max(1e-16).ln()));
    let span = Span::of(logs.iter().copied());
    // Enough to tell the two ends apart.
    let digits = (2.0 - (span.most - span.least).log10().floor()).clamp(2.0, 5.0) as usize;
    frame(
        &svg(&line(ruler, &logs, span)),
        &ruler.ticks(),
        &span.ticks(|log| number(log.exp(), digits)),
    )
}

/// Bars for a few values, and a curve for many.
pub(crate) fn bars(ruler: &Ruler, values: &[f64]) -> String {
    if values.len() > 2 * LABELLED {
        return curve(ruler, values);
    }
    let (span, width) = (Span::with_zero(values), across((0.7 / values.len() as f64).min(0.1)));
    let bar = |(index, &value): (usize, &f64)| {
        let left = across(ruler.cell(index as f64)) - width / 2;
        format!("M{left} {}V{}h{width}V{0}z", span.height(0.0), span.height(value))
    };
    let path = format!(
        "<path class=\"bars\" d=\"{}\"/>",
        String::from_iter(values.iter().enumerate().map(bar))
    );
    let label = |index: usize| Tick { place: ruler.cell(index as f64), text: ruler.name_of(index) };
    match ruler.axis.labels.len() {
        1..=LABELLED => span.frame(&path, &Vec::from_iter((0..ruler.len).map(label))),
        _ => span.frame(&path, &ruler.cell_ticks()),
    }
}

/// The groups that trials fall into.
#[derive(Default)]
pub(crate) struct Conditions {
    names: Vec<String>,
    of_trial: Vec<usize>,
}

impl Conditions {
    /// By label or, where each trial has a path of its own, by folder. None, if there are too many.
    pub(crate) fn of(labels: &[String]) -> Self {
        let by = |key: fn(&str) -> &str| {
            let (mut numbers, mut found) = (BTreeMap::new(), Self::default());
            for name in labels.iter().map(|label| key(label)) {
                found.of_trial.push(*numbers.entry(name).or_insert_with(|| {
                    found.names.push(shortened(name));
                    found.names.len() - 1
                }));
            }
            Some(found).filter(|found| (2..=labels.len() / 2).contains(&found.names.len()))
        };
        let folder: fn(&str) -> &str =
            |path| path.rsplit_once('/').map_or(path, |(folder, _)| folder);
        by(|label| label).or_else(|| by(folder)).unwrap_or_default()
    }

    pub(crate) fn legend(&self) -> String {
        if self.names.len() > COLOURS {
            return format!("<span>colours take turns among {} groups</span>", self.names.len());
        }
        let entry = |(colour, name): (usize, &String)| {
            format!("<span><i class=\"c{colour}\"></i>{}</span>", escaped(name))
        };
        self.names.iter().enumerate().map(entry).collect()
    }
}

/// A dot for each trial, in the colour of its condition.
pub(crate) fn dots(ruler: &Ruler, values: &[f64], conditions: &Conditions) -> String {
    let (span, mut paths) = (Span::with_zero(values), BTreeMap::<usize, String>::new());
    for index in telling(values) {
        let colour = conditions.of_trial.get(index).map_or(0, |condition| condition % COLOURS);
        let dot = format!("M{} {}h0", across(ruler.cell(index as f64)), span.height(values[index]));
        paths.entry(colour).or_default().push_str(&dot);
    }
    let path = |(colour, dots)| format!("<path class=\"dots c{colour}\" d=\"{dots}\"/>");
    span.frame(&String::from_iter(paths.into_iter().map(path)), &ruler.cell_ticks())
}

/// A thin bar along an axis of `len`, filled at `indices`.
pub(crate) fn strip(len: usize, indices: &[usize]) -> String {
    let edge = |index: usize| across(index as f64 / len as f64);
    let cells = BTreeMap::from_iter(
        indices.iter().map(|&index| (edge(index), edge(index.saturating_add(1)))),
    );
    let cell =
        |(left, right): (i64, i64)| format!("M{left} 0V{HEIGHT}h{}V0z", (right - left).max(2));
    let path =
        format!("<path class=\"bars\" d=\"{}\"/>", String::from_iter(cells.into_iter().map(cell)));
    format!("<div class=\"strip\">{}</div>", svg(&path))
}

//! What was fitted to what, and how well.

use serde_json::Value;
use tenfold_core::shape_text;
use tenfold_decompose::RankRow;

use crate::Subject;
use crate::axes::Ruler;
use crate::cards::{Width, card, figure, section};
use crate::plot::{bars, descent};
use crate::terms::Terms;
use crate::text::escaped;

/// The most letters of a setting that are shown.
const LONGEST: usize = 200;

pub(crate) fn title(subject: &Subject<'_>) -> String {
    let method = match subject.method {
        "tucker" => "Tucker".into(),
        "cocluster" => "Coclusters".into(),
        "rank" => "CP ranks".into(),
        short if short.len() <= 4 => short.to_uppercase(),
        long => long.replace(['_', '-'], " "),
    };
    format!("{method} of a {} tensor", shape_text(subject.shape).replace('x', "×"))
}

pub(crate) fn heading(subject: &Subject<'_>) -> String {
    let names = (0..subject.shape.len()).map(|mode| Ruler::of(subject, mode).title());
    let axes = subject.metadata.map(|_| Vec::from_iter(names).join(" × ")).unwrap_or_default();
    let fact = |title: &str, html: &str| format!("<div><dt>{title}</dt><dd>{html}</dd></div>");
    let (mut facts, mut notes) = (String::new(), String::new());
    for (title, text) in &subject.highlights {
        let text = escaped(text);
        match *title {
            // These have sections of their own.
            "" | "cocluster" | "weights" | "singular values" | "component norms" | "variance"
            | "% of variance" => {}
            // A row of the table of ranks.
            "recommended" => {
                facts += &fact("recommended rank", text.split_whitespace().next().unwrap_or(""))
            }
            "note" => notes += &format!("<p class=\"note\">{text}</p>"),
            _ => facts += &fact(title, &text),
        }
    }
    format!(
        "<header><h1>{}</h1><p>{}</p></header>\n<dl>{facts}</dl>{notes}",
        escaped(&title(subject)),
        escaped(&axes)
    )
}

pub(crate) fn fit(subject: &Subject<'_>, terms: &Terms) -> String {
    let mut cards = Vec::new();
    let mut add = |title: &str, drawing: String, caption: &str| {
        cards.push(card(title, "", &figure("wide", &drawing, caption)))
    };
    if subject.history.len() > 2 {
        let ruler = Ruler::counting("", subject.history.len());
        let caption = "stopping criterion at each check, on a log scale";
        add("Convergence", descent(&ruler, subject.history), caption);
    }
    if let Some((name, sizes)) = &terms.spectrum {
        add(
            "Spectrum",
            bars(&Ruler::counting("", sizes.len()), sizes),
            &format!("{name} of each component"),
        );
    }
    let table: Vec<RankRow> = subject.record.field("table").unwrap_or_default();
    let mut ranks = Ruler::counting("", table.len());
    ranks.axis.labels = table.iter().map(|row| row.rank.to_string()).collect();
    for (title, measure) in MEASURES.into_iter().filter(|_| !table.is_empty()) {
        add(title, bars(&ranks, &Vec::from_iter(table.iter().map(measure))), "rank");
    }
    if cards.is_empty() { String::new() } else { section("Fit", "", Width::Half, &cards.concat()) }
}

type Measure = fn(&RankRow) -> f64;

const MEASURES: [(&str, Measure); 4] = [
    ("Relative error", |row| row.relative_error),
    ("Held-out error", |row| row.held_out_error),
    ("Core consistency (%)", |row| row.core_consistency.max(0.0)),
    ("Agreement between starts", |row| row.agreement),
];

pub(crate) fn settings(subject: &Subject<'_>) -> String {
    let settings =
        subject.record.meta.get("settings").and_then(Value::as_object).into_iter().flatten();
    let setting = |(name, value): (&String, &Value)| {
        let text = String::from_iter(format!("{name} = {value}").chars().take(LONGEST));
        escaped(&text.replace('"', ""))
    };
    let given = Vec::from_iter(settings.filter(|(_, value)| !value.is_null()).map(setting));
    format!(
        "<footer>Each map has its own scale. Where it has both signs, red is above zero and blue below.<br>Tenfold {} · {}</footer>",
        env!("CARGO_PKG_VERSION"),
        given.join(" · ")
    )
}

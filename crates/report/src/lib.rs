//! Draws any model of Tenfold as one HTML page, which needs no network and no script.

mod axes;
mod cards;
mod coclusters;
mod components;
mod figure;
mod picture;
mod plot;
mod scalp;
mod summary;
mod terms;
mod text;

use tenfold_core::{Metadata, Record, Result};
use tenfold_decompose::Factor;

use crate::text::escaped;

/// Every rule starts with the class of the report's one element.
const STYLE: &str = include_str!("style.css");

/// What a report tells of.
pub struct Subject<'a> {
    /// The method's name.
    pub method: &'a str,
    /// The shape of the input.
    pub shape: &'a [usize],
    /// Its shape after masking and grouping, which the indices of a cocluster refer to.
    pub prepared: Vec<usize>,
    /// What was known of its axes.
    pub metadata: Option<&'a Metadata>,
    /// The model's factors over those axes.
    pub factors: Vec<Factor>,
    /// The model's arrays and settings.
    pub record: Record<'a>,
    /// What the stopping rule watched.
    pub history: &'a [f64],
    /// A title and a short text for each thing worth showing at a glance.
    pub highlights: Vec<(&'static str, String)>,
}

impl Subject<'_> {
    /// The report as a whole page.
    pub fn page(&self) -> Result<String> {
        Ok(format!(
            "<!doctype html>\n<html lang=\"en\">\n<head>\n<meta charset=\"utf-8\">\n\
             <meta http-equiv=\"Content-Security-Policy\" content=\"default-src 'none'; img-src data:; style-src 'unsafe-inline'\">\n\
             <meta name=\"viewport\" content=\"width=device-width, initial-scale=1\">\n\
             <title>{}</title>\n<link rel=\"icon\" href=\"data:,\">\n</head>\n\
             <body style=\"margin:0\">\n{}</body>\n</html>\n",
            escaped(&summary::title(self)),
            self.element("tenfold-report tenfold-page")?
        ))
    }

    /// The report as one element, for a notebook or another page.
    pub fn fragment(&self) -> Result<String> {
        self.element("tenfold-report")
    }

    fn element(&self, class: &str) -> Result<String> {
        let terms = terms::Terms::of(self)?;
        let sections = [
            summary::heading(self),
            summary::fit(self, &terms),
            components::sections(self, &terms),
            coclusters::section_of(self)?,
            summary::settings(self),
        ];
        Ok(format!(
            "<div class=\"{class}\">\n<style>\n{STYLE}</style>\n{}\n</div>\n",
            sections.join("\n")
        ))
    }
}

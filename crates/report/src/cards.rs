//! The boxes that the page is made of. Titles and captions are text, and the rest is HTML.

use crate::text::escaped;

pub(crate) fn figure(class: &str, drawing: &str, caption: &str) -> String {
    let lines = Vec::from_iter(caption.lines().map(escaped));
    format!(
        "<figure class=\"{class}\">{drawing}<figcaption>{}</figcaption></figure>",
        lines.join("<br>")
    )
}

pub(crate) fn card(title: &str, remark: &str, figures: &str) -> String {
    format!(
        "<div class=\"card\"><h3>{} <small>{}</small></h3><div class=\"figures\">{figures}</div></div>\n",
        escaped(title),
        escaped(remark)
    )
}

/// How many cards share a row.
#[derive(Clone, Copy)]
pub(crate) enum Width {
    Small,
    Half,
    Full,
}

pub(crate) fn section(title: &str, aside: &str, width: Width, cards: &str) -> String {
    let width = match width {
        Width::Small => "small",
        Width::Half => "half",
        Width::Full => "full",
    };
    format!(
        "<section><h2>{} <small>{aside}</small></h2>\n<div class=\"cards {width}\">\n{cards}</div></section>\n",
        escaped(title)
    )
}

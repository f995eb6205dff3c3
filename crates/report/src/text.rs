//! Text and numbers for the page. Whatever comes from a file goes through here.

/// `text` as HTML that shows it and does nothing else.
pub(crate) fn escaped(text: &str) -> String {
    let mut html = String::with_capacity(text.len());
    for letter in text.chars() {
        match letter {
            '&' => html.push_str("&amp;"),
            '<' => html.push_str("&lt;"),
            '>' => html.push_str("&gt;"),
            '"' => html.push_str("&quot;"),
            '\'' => html.push_str("&#39;"),
            // These would turn the text after them around.
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                html.push(char::REPLACEMENT_CHARACTER)
            }
            _ if letter.is_control() => html.push(' '),
            _ => html.push(letter),
        }
    }
    html
}

/// A name from a file, cut to a length that a caption can hold.
pub(crate) fn shortened(name: &str) -> String {
    const LONGEST: usize = 40;
    match name.char_indices().nth(LONGEST) {
        Some((end, _)) => format!("{}…", &name[..end]),
        None => name.into(),
    }
}

/// `value` to at most this many significant digits. Up to two more may stand before the point.
pub(crate) fn number(value: f64, digits: usize) -> String {
    let text = match value.abs() {
        0.0 => "0".into(),
        size @ 1e-3.. if size < 10f64.powi(digits as i32 + 2) => {
            let decimals = (digits as f64 - 1.0 - size.log10().floor()).max(0.0) as usize;
            let fixed = format!("{value:.decimals$}");
            if decimals > 0 {
                fixed.trim_end_matches('0').trim_end_matches('.').into()
            } else {
                fixed
            }
        }
        _ => format!("{value:.*e}", digits.min(3) - 1).replace(".00e", "e").replace(".0e", "e"),
    };
    text.replace('-', "−")
}

pub(crate) fn percent(share: f64) -> String {
    if share < 1e-4 { "under 0.01%".into() } else { format!("{}%", number(100.0 * share, 3)) }
}

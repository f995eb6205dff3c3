//! From text to lines, cells and numbers.

use std::borrow::Cow;

/// What tables put for a value that is missing, in lower case.
const MISSING: [&str; 14] =
    ["", "na", "n/a", "#n/a", "<na>", "n.a.", "null", "none", "missing", "-", "--", "–", "?", "."];

/// A line's number, from 1, and its text.
pub(super) type Line<'a> = (usize, &'a str);

/// The lines of `text`. A break inside a quoted cell does not end a line.
pub(super) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let end_mark = if text.contains('\n') { '\n' } else { '\r' };
    let (mut rest, mut next_number) = (text, 1);
    std::iter::from_fn(move || {
        let end_from = |from: usize| rest[from..].find(end_mark).map_or(rest.len(), |at| from + at);
        let (number, mut end) = (next_number, Some(end_from(0)).filter(|_| !rest.is_empty())?);
        if is_left_open(&rest[..end])
            && let Some(len) = rest[end..].bytes().take(1000).position(|byte| byte == b'"')
        {
            next_number += rest[end..end + len].matches(end_mark).count();
            end = end_from(end + len);
        }
        let line = rest[..end].trim_end_matches('\r');
        (rest, next_number) = (rest.get(end + 1..).unwrap_or_default(), next_number + 1);
        Some((number, line))
    })
}

/// Whether the line's last quotation mark opens a cell.
fn is_left_open(line: &str) -> bool {
    line.contains('"')
        && line.matches('"').count() % 2 == 1
        && line
            .rsplit_once('"')
            .is_some_and(|(before, _)| before.is_empty() || before.ends_with([',', ';', '\t', '|']))
}

#[derive(Clone, Default)]
pub(super) struct Cell<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) is_quoted: bool,
}

impl Cell<'_> {
    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// Its number under either decimal mark. One that is dressed up, as in `12%`, counts too, so
    /// that its column is refused rather than passed over as text.
    fn any_number(&self) -> Option<f64> {
        let text = self.text.trim_matches(['%', '$', '€', '£', '(', ')', '<', '>', ' ', '\u{a0}']);
        number(text, '.').or_else(|| number(text, ','))
    }

    /// Whether it is neither a number nor missing.
    pub(super) fn is_text(&self) -> bool {
        self.any_number().is_none()
    }

    pub(super) fn is_value(&self) -> bool {
        self.any_number().is_some_and(|value| !value.is_nan())
    }
}

/// The cells of a line. A space as the `separator` stands for any run of spaces and tabs.
pub(super) fn cells(line: &str, separator: u8) -> impl Iterator<Item = Cell<'_>> {
    let is_end = move |byte: u8| byte == separator || separator == b' ' && byte == b'\t';
    let mut unread = Some(line);
    std::iter::from_fn(move || {
        let mut rest = unread?;
        rest = &rest[rest
            .bytes()
            .take_while(|&byte| byte == b' ' || byte == b'\t' && separator != b'\t')
            .count()..];
        if separator == b' ' && rest.is_empty() {
            return None;
        }
        let quoted =
            rest.strip_prefix('"').and_then(|inside| Some(&inside[..closing_quote(inside)?]));
        let from = quoted.map_or(0, |inside| inside.len() + 2);
        let end = rest.bytes().skip(from).position(is_end).map_or(rest.len(), |len| from + len);
        unread = rest.get(end + 1..);
        Some(match quoted.filter(|_| rest[from..end].trim().is_empty()) {
            Some(inside) if inside.contains('"') => {
                Cell { text: inside.replace("\"\"", "\"").into(), is_quoted: true }
            }
            Some(inside) => Cell { text: inside.trim().into(), is_quoted: true },
            None => Cell { text: rest[..end].trim().into(), is_quoted: false },
        })
    })
}

fn closing_quote(inside: &str) -> Option<usize> {
    let mut from = 0;
    loop {
        let at = from + inside[from..].find('"')?;
        if !inside[at + 1..].starts_with('"') {
            return Some(at);
        }
        from = at + 2;
    }
}

/// The number in a cell, which is NaN if it is missing. `decimal` is a point or a comma.
#[inline]
pub(super) fn number(text: &str, decimal: char) -> Option<f64> {
    if (decimal == '.' || !text.contains('.'))
        && let Ok(number) = text.parse()
    {
        return Some(number);
    }
    spelled_number(text, decimal)
}

/// As [`number`], for what Rust's own syntax does not cover: other marks, groups and exponents.
fn spelled_number(text: &str, decimal: char) -> Option<f64> {
    if MISSING.iter().any(|word| word.eq_ignore_ascii_case(text)) {
        return Some(f64::NAN);
    }
    let (sign, text) = match text.strip_prefix(['-', '−']) {
        Some(rest) => ("-", rest),
        None => ("", text.strip_prefix('+').unwrap_or(text)),
    };
    let (whole, fraction) = text.split_once(decimal).unwrap_or((text, ""));
    let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
    let mut groups = whole.split([',', '.', ' ', '\'', '’', '\u{a0}', '\u{202f}']);
    let first = groups.next()?;
    let mut plain = format!("{sign}{first}");
    for group in groups {
        let leads = (1..=3).contains(&first.len()) && is_digits(first) && !first.starts_with('0');
        (leads && group.len() == 3 && is_digits(group)).then(|| plain += group)?;
    }
    if whole.len() < text.len() {
        // Fortran writes the exponent of a double with a D.
        plain += &format!(".{}", fraction.replace(['D', 'd'], "e"));
    }
    plain.replace('−', "-").parse().ok()
}

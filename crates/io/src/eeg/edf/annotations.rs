//! The annotations of EDF+: in each record, lists of texts that each begin with a time.

use std::fmt::Write;

use tenfold_core::Event;

use super::header::Header;
use crate::eeg::BOUNDARY;

const BEFORE_DURATION: char = '\x15';
const AFTER_TEXT: char = '\x14';

/// The events, timed as if the records lay end to end, with one more at each gap.
pub(super) fn read(header: &Header, file: &[u8], rate: f64) -> Vec<Event> {
    let signals = Vec::from_iter(header.signals.iter().filter(|signal| signal.is_annotations()));
    let mut events = Vec::new();
    // When each unbroken stretch begins, by the clock and among the samples.
    let mut stretches: Vec<(f64, f64)> = Vec::new();
    for index in (0..header.records).take_while(|_| !signals.is_empty()) {
        let record = &file[header.size + index * header.record_size..];
        let joined = index as f64 * header.record_seconds;
        let lists = signals.iter().flat_map(|signal| {
            let bytes = &record[signal.start..][..signal.samples * header.width as usize];
            bytes.split(|&byte| byte == 0).take_while(|list| !list.is_empty())
        });
        for (number, list) in lists.enumerate() {
            let list = String::from_utf8_lossy(list);
            let mut texts = list.split(AFTER_TEXT).peekable();
            let time = texts.next().unwrap_or_default();
            let (onset, duration) = time.split_once(BEFORE_DURATION).unwrap_or((time, "0"));
            let (Ok(onset), duration) = (onset.parse::<f64>(), duration.parse().unwrap_or(0.0))
            else {
                continue;
            };
            // A record's first list begins with an empty text, whose time is the record's own.
            let is_gap = |&(clock, start): &(f64, f64)| {
                header.is_discontinuous && (onset - clock - (joined - start)).abs() * rate > 1.0
            };
            if number == 0 && texts.peek() == Some(&"") && stretches.last().is_none_or(is_gap) {
                stretches.push((onset, joined));
            }
            let labels = texts.filter(|text| !text.is_empty());
            events.extend(labels.map(|label| Event { onset, duration, label: label.into() }));
        }
    }
    for event in &mut events {
        let later = stretches.partition_point(|&(clock, _)| clock <= event.onset).max(1);
        let Some((clock, start)) = stretches.get(later - 1) else { break };
        let end = stretches.get(later).map_or(f64::INFINITY, |&(_, start)| start);
        event.onset = (event.onset - clock + start).min(end);
    }
    let gaps = stretches.iter().skip(1);
    events.extend(gaps.map(|&(_, onset)| Event { onset, duration: 0.0, label: BOUNDARY.into() }));
    events
}

/// The list that holds one text. Times are rounded to the nanosecond.
pub(super) fn list(onset: f64, duration: f64, label: &str) -> String {
    let rounded = |seconds: f64| (seconds * 1e9).round() / 1e9;
    let mut list = format!("{:+}", rounded(onset));
    if duration > 0.0 {
        write!(list, "{BEFORE_DURATION}{}", rounded(duration)).expect("a string takes any text");
    }
    list + &format!("{AFTER_TEXT}{}{AFTER_TEXT}\0", label.replace(char::is_control, " "))
}

//! Recordings: channels by time, and by trials where they are cut into epochs.

pub(crate) mod brainvision;
pub(crate) mod edf;
pub(crate) mod eeglab;
pub(crate) mod fif;

use std::collections::HashMap;
use std::sync::Arc;

use tenfold_core::{Axis, AxisKind, ChannelType, Event, Metadata, Result, Tensor, ensure, invalid};

use crate::sources::pick;

/// The label of the event that marks a break in a recording, as in EEGLAB.
const BOUNDARY: &str = "boundary";

/// A channel that changes more often than this carries a signal, not triggers.
const MOST_TRIGGERS: usize = 1 << 20;

#[derive(Clone)]
pub(crate) struct Channel {
    /// Its index among the channels that the file stores.
    row: usize,
    name: String,
    kind: ChannelType,
    /// A stored number, less `offset` and times `gain`, is in this unit.
    unit: String,
    offset: f64,
    gain: f64,
    rate: f64,
    position: Option<[f64; 3]>,
}

impl Channel {
    /// A channel whose stored numbers, times `gain`, are in `unit`, which may have a prefix.
    fn new(row: usize, name: String, rate: f64, gain: f64, unit: &str) -> Self {
        let (factor, unit) = base_unit(unit);
        let by_unit = match unit {
            "V" | "" => ChannelType::Eeg,
            "T" | "T/m" => ChannelType::Meg,
            _ => ChannelType::Misc,
        };
        let kind = ChannelType::from_name(&name).unwrap_or(by_unit);
        Self {
            row,
            name,
            kind,
            unit: unit.into(),
            offset: 0.0,
            gain: gain * factor,
            rate,
            position: None,
        }
    }

    fn answers_to(&self, word: &str) -> bool {
        let word = word.to_lowercase();
        let hertz = word.strip_suffix("hz").and_then(|number| number.trim().parse::<f64>().ok());
        hertz.is_some_and(|hertz| (hertz / self.rate - 1.0).abs() < 1e-4)
            || self.name.to_lowercase() == word
            || self.kind.name() == word
            || word == "all"
    }
}

/// The factor of a unit's prefix, and the unit without it: volts, tesla or siemens.
fn base_unit(unit: &str) -> (f64, &str) {
    // The last three are the micro sign in UTF-8 and Shift JIS, seen as Latin-1.
    const MICRO: [&str; 8] = ["u", "U", "µ", "μ", "micro", "Âµ", "Î¼", "\u{83}Ê"];
    let unit = unit.trim();
    let spellings = [("V", "V"), ("v", "V"), ("volts", "V"), ("volt", "V"), ("T", "T"), ("S", "S")];
    let split = |&(spelling, base): &(&str, &'static str)| match unit.strip_suffix(spelling)? {
        "" => Some((1.0, base)),
        "m" | "milli" => Some((1e-3, base)),
        "n" => Some((1e-9, base)),
        "p" => Some((1e-12, base)),
        "f" => Some((1e-15, base)),
        prefix => MICRO.contains(&prefix).then_some((1e-6, base)),
    };
    spellings.iter().find_map(split).unwrap_or((1.0, unit))
}

/// The `wanted` channels, or all, with repeated names numbered. They must share one rate.
fn choose(mut channels: Vec<Channel>, wanted: Option<&[String]>) -> Result<Vec<Channel>> {
    let mut uses: HashMap<String, (usize, usize)> = HashMap::new();
    channels.iter().for_each(|channel| uses.entry(channel.name.clone()).or_default().0 += 1);
    for channel in &mut channels {
        if let Some((2.., seen)) = uses.get_mut(&channel.name) {
            channel.name = format!("{}-{seen}", channel.name);
            *seen += 1;
        }
    }
    if let Some(wanted) = wanted {
        let mut chosen: Vec<Channel> = Vec::new();
        for word in wanted.iter().map(|word| word.trim()) {
            let is_name = channels.iter().any(|channel| channel.name == word);
            let fits = |channel: &&Channel| {
                if is_name { channel.name == word } else { channel.answers_to(word) }
            };
            let found = Vec::from_iter(channels.iter().filter(fits));
            ensure!(
                !found.is_empty(),
                "there is no channel {word:?}; there are {}",
                names(&channels, 400)
            );
            for channel in found {
                if chosen.iter().all(|earlier| earlier.row != channel.row) {
                    chosen.push(channel.clone());
                }
            }
        }
        channels = chosen;
    }
    let rate =
        channels.first().ok_or_else(|| invalid!("there are no channels of data to read"))?.rate;
    ensure!(rate.is_normal() && rate > 0.0, "the sampling rate, {rate} Hz, is not valid");
    if channels.iter().any(|channel| channel.rate != rate) {
        channels.sort_by(|a, b| b.rate.total_cmp(&a.rate));
        let groups = channels.chunk_by(|a, b| a.rate == b.rate).take(20);
        let groups = Vec::from_iter(
            groups.map(|group| format!("{} Hz ({})", group[0].rate as f32, names(group, 4))),
        );
        return Err(invalid!(
            "the channels have different sampling rates: {}. Choose those of one rate with \
             --channels, by name or as in --channels {}Hz",
            groups.join("; "),
            channels[0].rate as f32
        ));
    }
    Ok(channels)
}

fn names(channels: &[Channel], most: usize) -> String {
    let shown = Vec::from_iter(channels.iter().take(most).map(|channel| &*channel.name)).join(", ");
    match channels.len().saturating_sub(most) {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// What is known of a recording beside its stored numbers.
#[derive(Default)]
struct Recording {
    /// As [`choose`] returned them.
    channels: Vec<Channel>,
    /// The time of the first sample, of each epoch if there are epochs.
    start: f64,
    events: Vec<Event>,
    recorded: Option<String>,
    conditions: Vec<String>,
}

impl Recording {
    /// The chosen channels of `stored`, calibrated and described.
    fn tensor(self, stored: Tensor<'static>) -> Result<Tensor<'static>> {
        let Self { channels, start, mut events, recorded, conditions } = self;
        ensure!(!stored.is_empty(), "the recording has no samples");
        if let Some(bad) = channels.iter().find(|c| !(c.offset * c.gain).is_finite()) {
            return Err(invalid!("the calibration of channel {:?} is not a number", bad.name));
        }
        let stored = pick(stored, channels.iter().map(|channel| channel.row).collect())?;
        let (offsets, gains): (Vec<_>, Vec<_>) =
            channels.iter().map(|c| (c.offset, c.gain)).unzip();
        let tensor = match channels.iter().all(|c| (c.offset, c.gain) == (offsets[0], gains[0])) {
            true => stored.shifted(offsets[0], gains[0]),
            false => stored.shifted_along(0, &offsets, &gains)?,
        };

        let unit =
            &channels.iter().find(|channel| channel.kind.is_brain()).unwrap_or(&channels[0]).unit;
        let in_unit = || channels.iter().filter(|channel| channel.unit == *unit);
        let mut axis = Axis::new("channel", AxisKind::Channel);
        axis.labels = channels.iter().map(|channel| channel.name.clone()).collect();
        axis.types = channels.iter().map(|channel| channel.kind).collect();
        if in_unit().count() < channels.len() {
            axis.value_units = channels.iter().map(|channel| channel.unit.clone()).collect();
        }
        let is_place = |place: &[f64; 3]| *place != [0.0; 3] && place.iter().all(|x| x.is_finite());
        axis.positions = channels.iter().map(|channel| channel.position.filter(is_place)).collect();
        if axis.positions.iter().all(Option::is_none) {
            axis.positions.clear();
        }
        let trials = Axis { labels: conditions, ..Axis::new("trial", AxisKind::Trial) };
        let time = Axis::time(if start.is_finite() { start } else { 0.0 }, channels[0].rate);
        events.retain(|event| event.onset.is_finite() && event.duration.is_finite());
        events.sort_by(|a, b| a.onset.total_cmp(&b.onset));
        let steps = in_unit().map(|channel| channel.gain.abs());
        let metadata = Metadata {
            axes: [axis, time, trials].into_iter().take(tensor.ndim()).collect(),
            unit: Some(unit.clone()).filter(|unit| !unit.is_empty()),
            quantum: steps.reduce(f64::max).filter(|_| !tensor.element().is_float()),
            events,
            recorded,
            ..Metadata::default()
        };
        Ok(tensor.with_metadata(Some(Arc::new(metadata))))
    }
}

/// An event for each run of a code, other than zero and the resting one, on a trigger channel.
fn triggers(stored: &Tensor<'_>, rate: f64, code_of: impl Fn(f64) -> i64) -> Result<Vec<Event>> {
    const PIECE: usize = 1 << 14;
    let (mut runs, mut piece) = (Vec::<(usize, i64)>::new(), Vec::new());
    for start in (0..stored.len()).step_by(PIECE) {
        piece.resize(PIECE.min(stored.len() - start), 0.0);
        stored.read(start, &mut piece)?;
        let mut at = start;
        for run in piece.chunk_by(|a, b| a == b) {
            let code = code_of(run[0]);
            if runs.last().is_none_or(|&(_, last)| last != code) {
                runs.push((at, code));
            }
            at += run.len();
        }
        if runs.len() > MOST_TRIGGERS {
            return Ok(Vec::new());
        }
    }
    let ends = runs.iter().skip(1).map(|&(start, _)| start).chain([stored.len()]);
    let spans = Vec::from_iter(
        runs.iter().zip(ends).map(|(&(start, code), end)| (start, end - start, code)),
    );
    let mut totals = HashMap::new();
    spans.iter().for_each(|&(_, len, code)| *totals.entry(code).or_insert(0) += len);
    let resting =
        totals.into_iter().find(|&(_, total)| total > stored.len() / 2).map(|(code, _)| code);
    let marks = spans
        .into_iter()
        .filter(|&(start, _, code)| start > 0 && code != 0 && Some(code) != resting);
    let event = |(start, len, code): (usize, usize, i64)| Event {
        onset: start as f64 / rate,
        duration: len as f64 / rate,
        label: code.to_string(),
    };
    Ok(marks.map(event).collect())
}

/// A date and time as ISO 8601 has it, if it can be one.
fn timestamp([year, month, day, hour, minute, second]: [u32; 6]) -> Option<String> {
    let is_date =
        (1000..10_000).contains(&year) && (1..=12).contains(&month) && (1..=31).contains(&day);
    (is_date && hour < 24 && minute < 60 && second < 61)
        .then(|| format!("{year}-{month:02}-{day:02}T{hour:02}:{minute:02}:{second:02}"))
}

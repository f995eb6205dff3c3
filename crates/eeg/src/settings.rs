//! What can be asked for. Each value also reads from the text that the command line takes.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tenfold_core::{Error, Result, ensure, invalid};

use crate::Montage;

/// More frequencies than any wavelets can tell apart.
pub(crate) const MOST_FREQUENCIES: usize = 10_000;

/// What to do to a recording, in the order of these fields.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct EegSteps {
    /// The samples in a second, for a plain array, which is channel x time (x trial).
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<f64>,
    /// Where the electrodes are.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub montage: Option<Montage>,
    /// The channels to keep.
    pub channels: Channels,
    /// What to subtract from each EEG channel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reference: Option<Reference>,
    /// The frequencies to pass, in Hz. With one end open, this is a low-pass or a high-pass.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub band: Option<Interval>,
    /// The labels of the events to cut a trial around.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub epochs: Vec<String>,
    /// The seconds to keep, both ends included. Around events, the default is -1 to 2.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub window: Option<Interval>,
    /// Drop the trials in which some channel swings by more than this, from peak to peak.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reject: Option<Amplitude>,
}

/// How to split a recording into frequencies.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct TfrSettings {
    /// The frequency of each wavelet.
    pub freqs: Frequencies,
    /// The cycles of all wavelets, or of each. The default is 2 and a third of the frequency.
    pub cycles: Vec<f64>,
    /// The seconds to drop at each end. The default is three standard deviations of the longest
    /// wavelet, and nothing of epochs that `steps` cuts, since their surroundings are at hand.
    pub crop: Option<f64>,
    /// Keep one sample in this many. The default keeps at least two for each standard deviation of
    /// the shortest wavelet.
    pub decimate: Option<usize>,
    /// The time that values are relative to.
    pub baseline: Baseline,
    /// What the values are.
    pub measure: Measure,
    /// Give the mean over trials.
    pub average: bool,
    /// What to do to the recording first.
    pub steps: EegSteps,
}

impl TfrSettings {
    /// The defaults, for these frequencies in Hz.
    pub fn new(freqs: impl IntoIterator<Item = f64>) -> Self {
        Self { freqs: Frequencies(freqs.into_iter().collect()), ..Self::default() }
    }
}

/// Lets a setting be given as its text too, wherever settings are read as data.
macro_rules! deserialize_text_or {
    ($setting:ident, $data:ty, $make:expr, $expected:literal) => {
        impl<'de> Deserialize<'de> for $setting {
            fn deserialize<D: serde::Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
                #[derive(Deserialize)]
                #[serde(untagged, expecting = $expected)]
                enum Given {
                    Text(String),
                    Data($data),
                }
                match Given::deserialize(from)? {
                    Given::Text(text) => text.parse().map_err(serde::de::Error::custom),
                    Given::Data(data) => Ok($make(data)),
                }
            }
        }
    };
}

fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|value: &f64| value.is_finite())
}

fn names(text: &str) -> Vec<String> {
    text.split(',').map(|name| name.trim().to_owned()).collect()
}

/// A range of seconds or of hertz, either end of which may be open. As text, `1:40` or `:0`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub struct Interval(pub Option<f64>, pub Option<f64>);

impl Interval {
    /// The interval with both these ends.
    pub fn new(from: f64, to: f64) -> Self {
        Self(Some(from), Some(to))
    }
}

impl FromStr for Interval {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let end =
            |text: &str| if text.trim().is_empty() { Some(None) } else { number(text).map(Some) };
        let interval = text.split_once(':').and_then(|(from, to)| Some(Self(end(from)?, end(to)?)));
        interval.ok_or_else(|| invalid!("an interval looks like 1:40, -0.5:0 or :30, not `{text}`"))
    }
}

impl fmt::Display for Interval {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let end = |end: Option<f64>| end.map(|end| end.to_string()).unwrap_or_default();
        write!(f, "{}:{}", end(self.0), end(self.1))
    }
}

type Ends = (Option<f64>, Option<f64>);

deserialize_text_or!(
    Interval,
    Ends,
    |(from, to)| Interval(from, to),
    "an interval is a pair of numbers"
);

/// The channels to keep. As text, `brain`, `all` or names such as `Fz,Cz`.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Channels {
    /// Those that record the brain, or all if none does.
    #[default]
    Brain,
    /// All of them.
    All,
    /// These, by name or by a type such as `eog`, in this order. Letter case does not matter.
    #[serde(untagged)]
    Named(Vec<String>),
}

impl FromStr for Channels {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(match text.to_lowercase().as_str() {
            "brain" => Self::Brain,
            "all" => Self::All,
            _ => Self::Named(names(text)),
        })
    }
}

deserialize_text_or!(
    Channels,
    Vec<String>,
    Channels::Named,
    "channels are a list of names, or `all`"
);

/// What to subtract from each EEG channel. As text, `average` or names such as `M1,M2`.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Reference {
    /// The mean of the EEG channels that are kept.
    Average,
    /// The mean of these channels, which need not be kept.
    #[serde(untagged)]
    Named(Vec<String>),
}

impl FromStr for Reference {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        Ok(if text.eq_ignore_ascii_case("average") {
            Self::Average
        } else {
            Self::Named(names(text))
        })
    }
}

impl fmt::Display for Reference {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Average => f.write_str("average"),
            Self::Named(names) => f.write_str(&names.join(",")),
        }
    }
}

deserialize_text_or!(
    Reference,
    Vec<String>,
    Reference::Named,
    "a reference is a list of names, or `average`"
);

/// A size of the signal. As text, `150uV`, `0.15mV` or a bare number.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Amplitude {
    /// In the recording's own unit.
    Native(f64),
    /// In volts.
    Volts(f64),
}

impl Amplitude {
    /// The volts in one of `unit`.
    fn volts_in(unit: &str) -> Option<f64> {
        match unit.to_lowercase().as_str() {
            "v" => Some(1.0),
            "mv" => Some(1e-3),
            "uv" | "µv" | "μv" => Some(1e-6),
            _ => None,
        }
    }

    /// This amplitude in the unit of a recording.
    pub(crate) fn in_unit(self, unit: Option<&str>) -> Result<f64> {
        let (Self::Native(size) | Self::Volts(size)) = self;
        ensure!(size > 0.0, "the amplitude to reject at must be positive, not {size}");
        match (self, unit.and_then(Self::volts_in)) {
            (Self::Native(_), Some(1.0)) if size > 1.0 => Err(invalid!(
                "the recording is in volts, and no trial swings by {size} V: for microvolts, write {size}uV"
            )),
            (Self::Native(_), _) => Ok(size),
            (Self::Volts(_), Some(volts)) => Ok(size / volts),
            (Self::Volts(_), None) => Err(invalid!(
                "the recording is not known to be in volts: give the amplitude to reject at as a bare number"
            )),
        }
    }
}

impl FromStr for Amplitude {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let digits = text.trim_end_matches(char::is_alphabetic);
        let amplitude = number(digits).and_then(|size| match &text[digits.len()..] {
            "" => Some(Self::Native(size)),
            unit => Self::volts_in(unit).map(|volts| Self::Volts(size * volts)),
        });
        amplitude.ok_or_else(|| invalid!("an amplitude looks like 150uV or 150e-6, not `{text}`"))
    }
}

impl Serialize for Amplitude {
    fn serialize<S: serde::Serializer>(&self, to: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Native(size) => size.serialize(to),
            Self::Volts(size) => format!("{size:e}V").serialize(to),
        }
    }
}

deserialize_text_or!(
    Amplitude,
    f64,
    Amplitude::Native,
    "an amplitude is a number, or a text such as 150uV"
);

/// Frequencies in Hz. As text, a list such as `6,10,20`, or `2:40:20` for 20 of them evenly from 2
/// to 40, or `2:40:20:log` for even ratios.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Frequencies(pub Vec<f64>);

impl FromStr for Frequencies {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let spaced = |from, to, count: &str, log: bool| {
            let (from, to) = (number(from)?, number(to)?);
            let count =
                count.trim().parse().ok().filter(|count| (2..=MOST_FREQUENCIES).contains(count))?;
            let at = |index: usize| match (index as f64, (count - 1) as f64) {
                (index, last) if log && from > 0.0 => from * (to / from).powf(index / last),
                (index, last) => from + (to - from) * index / last,
            };
            Some((0..count).map(at).collect())
        };
        let freqs = match Vec::from_iter(text.split(':'))[..] {
            [list] => list.split(',').map(number).collect(),
            [from, to, count] => spaced(from, to, count, false),
            [from, to, count, "log"] => spaced(from, to, count, true),
            _ => None,
        };
        freqs.map(Self).ok_or_else(|| {
            invalid!("frequencies look like 6,10,20, or like 2:40:20 for from 2 to {MOST_FREQUENCIES} of them, not `{text}`")
        })
    }
}

deserialize_text_or!(Frequencies, Vec<f64>, Frequencies, "frequencies are a list of numbers");

/// The time over which, across all trials, each channel and frequency has a mean of 1. As text,
/// `none` or an interval.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Baseline {
    /// The time up to zero or, where cropping leaves none before zero, all of it.
    #[default]
    Auto,
    /// Values stay in the recording's unit.
    None,
    /// These seconds.
    Within(Interval),
}

impl FromStr for Baseline {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "auto" => Ok(Self::Auto),
            "none" => Ok(Self::None),
            _ => text.parse().map(Self::Within),
        }
    }
}

deserialize_text_or!(
    Baseline,
    Interval,
    Baseline::Within,
    "a baseline is a pair of times, or `none`"
);

/// What the values of a time-frequency tensor are.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Measure {
    /// The size of the wavelet's coefficient.
    #[default]
    Amplitude,
    /// Its square.
    Power,
    /// Ten times the logarithm of that, to base 10.
    Db,
}

impl FromStr for Measure {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        match text.to_lowercase().as_str() {
            "amplitude" => Ok(Self::Amplitude),
            "power" => Ok(Self::Power),
            "db" => Ok(Self::Db),
            _ => Err(invalid!("the measure must be amplitude, power or db, not `{text}`")),
        }
    }
}

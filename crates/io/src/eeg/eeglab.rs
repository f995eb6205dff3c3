//! EEGLAB's .set: a MAT-file of one struct, with the microvolts inside it or in a .fdt beside it.

use tenfold_core::{
    ChannelType, ElementType, Event, Layout, Result, Tensor, ensure, invalid, shape_text,
};

use super::{Channel, Recording, choose};
use crate::blob::Blob;
use crate::bytes::Bytes;
use crate::fields::Endian;
use crate::mat;
use crate::open::{Format, Reader};
use crate::sources::Stored;
use crate::tree::{Content, Node};

pub(crate) const FORMAT: Format = Format {
    name: "EEGLAB",
    recognises: |file| file.extension() == "set" && (mat::FORMAT.recognises)(file),
    reader: Reader::Channels(open),
};

/// Far more than any cap or probe has.
const MOST_CHANNELS: usize = 1 << 16;

/// A MATLAB struct, whose fields may be absent or empty.
struct Struct(Content);

impl Struct {
    fn number(&self, name: &str) -> Result<Option<f64>> {
        match self.0.member(name)? {
            Content::Array(x) if x.len() == 1 => Ok(x.to_array::<f64>()?.first().copied()),
            _ => Ok(None),
        }
    }

    /// Text, or a number as text.
    fn word(&self, name: &str) -> Result<Option<String>> {
        match self.0.member(name)? {
            Content::Text(text) => Ok(Some(text.trim().to_owned()).filter(|text| !text.is_empty())),
            _ => Ok(self.number(name)?.map(|number| number.to_string())),
        }
    }

    /// The elements of a struct array.
    fn list(&self, name: &str) -> Result<Vec<Struct>> {
        match self.0.member(name)? {
            Content::List(items) => {
                items.iter().map(Node::read).map(|item| item.map(Self)).collect()
            }
            one @ Content::Group(_) => Ok(vec![Self(one)]),
            _ => Ok(Vec::new()),
        }
    }

    fn required(&self, name: &str) -> Result<f64> {
        let number = self.number(name)?.filter(|&number| number > 0.0);
        number.ok_or_else(|| invalid!("not an EEGLAB data set: it has no valid `{name}`"))
    }
}

fn open(file: Bytes, wanted: Option<&[String]>) -> Result<Tensor<'static>> {
    // Since 2021 the fields are saved as variables of their own.
    let variables = Struct(mat::variables(file.clone())?);
    let wrapped = variables.list("EEG")?.into_iter().chain(variables.list("ALLEEG")?).next();
    let eeg = wrapped.unwrap_or(variables);
    let (count, samples) = (eeg.required("nbchan")? as usize, eeg.required("pnts")? as usize);
    let (rate, trials) = (eeg.required("srate")?, eeg.number("trials")?.unwrap_or(1.0) as usize);
    ensure!(count <= MOST_CHANNELS, "it has {count} channels, and the limit is {MOST_CHANNELS}");
    let shape = if trials > 1 { vec![count, samples, trials] } else { vec![count, samples] };
    let stored = values(&file, eeg.0.member("data")?, &shape)?;
    ensure!(!stored.is_empty(), "the recording has no samples");

    let locations = eeg.list("chanlocs")?;
    let nose = Struct(eeg.0.member("chaninfo")?).word("nosedir")?.unwrap_or_default();
    let absent = Struct(Content::Other);
    let channels =
        (0..count).map(|row| channel(row, locations.get(row).unwrap_or(&absent), rate, &nose));
    let channels = choose(channels.collect::<Result<_>>()?, wanted)?;

    let mut events = Vec::new();
    for event in eeg.list("event")? {
        let Some(latency) = event.number("latency")? else { continue };
        let duration =
            event.number("duration")?.filter(|samples| samples.is_finite()).unwrap_or(0.0);
        let label = event.word("type")?.unwrap_or_default();
        events.push(Event { onset: (latency - 1.0) / rate, duration: duration / rate, label });
    }
    let start = if trials > 1 { eeg.number("xmin")?.unwrap_or(0.0) } else { 0.0 };
    let conditions = conditions(&events, start, rate, samples, trials);
    Recording { channels, start, events, conditions, recorded: None }.tensor(stored)
}

fn values(file: &Bytes, data: Content, shape: &[usize]) -> Result<Tensor<'static>> {
    let layout = Layout::fortran(shape)?;
    match data {
        Content::Array(x) if x.len() == layout.len() && x.shape().first() == shape.first() => {
            x.reshaped(layout)
        }
        Content::Array(x) => {
            Err(invalid!("its data is {}, not {}", shape_text(x.shape()), shape_text(shape)))
        }
        Content::Text(name) => {
            let values = file.companion(Some(&name), &["fdt", "dat"])?;
            ensure!(
                values.len() == layout.len() * size_of::<f32>(),
                "{} is cut short or is not this data set's: {} values do not take {} bytes",
                values.path().display(),
                shape_text(shape),
                values.len()
            );
            // The older .dat holds each channel whole.
            let by_channel = Vec::from_iter([0].into_iter().chain((1..shape.len()).rev()));
            let layout =
                if values.extension() == "dat" { Layout::new(shape, &by_channel)? } else { layout };
            Blob::plain(values).tensor(
                0,
                Stored { element: ElementType::F32, endian: Endian::Little },
                layout,
            )
        }
        _ => Err(invalid!("the data set has no `data` of real numbers")),
    }
}

fn channel(row: usize, location: &Struct, rate: f64, nose: &str) -> Result<Channel> {
    let name = location.word("labels")?.unwrap_or_else(|| format!("EEG {row:03}"));
    let mut channel = Channel::new(row, name, rate, 1.0, "uV");
    // `EEG` is often put on every channel, so a name such as `HEOG` says more.
    let stated = location.word("type")?.as_deref().and_then(ChannelType::from_name);
    channel.kind = stated.filter(|&kind| kind != ChannelType::Eeg).unwrap_or(channel.kind);
    let [x, y, z, theta, radius] =
        ["X", "Y", "Z", "theta", "radius"].map(|name| location.number(name));
    let place = match (x?, y?, z?, theta?, radius?) {
        (Some(x), Some(y), Some(z), ..) => Some([x, y, z]),
        // Clockwise from the nose, and down from the vertex in half turns.
        (.., Some(theta), Some(radius)) => {
            let (azimuth, polar) = (-theta.to_radians(), radius * std::f64::consts::PI);
            Some([polar.sin() * azimuth.cos(), polar.sin() * azimuth.sin(), polar.cos()])
        }
        _ => None,
    };
    channel.position = place.map(|[x, y, z]| match nose {
        "+Y" => [x, y, z],
        "-Y" => [-x, -y, z],
        "-X" => [y, -x, z],
        _ => [-y, x, z],
    });
    Ok(channel)
}

/// What each epoch is locked to: the events at its time zero. None if no epoch has one.
fn conditions(
    events: &[Event],
    start: f64,
    rate: f64,
    samples: usize,
    trials: usize,
) -> Vec<String> {
    let mut labels = vec![Vec::new(); if trials > 1 { trials } else { 0 }];
    for event in events {
        let from_zero = (event.onset + start) * rate;
        let trial = (from_zero / samples as f64).round();
        if let Some(labels) = labels.get_mut(trial as usize)
            && trial >= 0.0
            && (from_zero - trial * samples as f64).abs() <= 1.0
            && labels.last() != Some(&&*event.label)
        {
            labels.push(&*event.label);
        }
    }
    let is_known = labels.iter().any(|labels| !labels.is_empty());
    labels.iter().filter(|_| is_known).map(|labels| labels.join("/")).collect()
}

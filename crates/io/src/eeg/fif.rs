//! Raw FIF, from MEGIN's systems and MNE: a chain of big-endian tags, nested in blocks.

use std::collections::HashSet;
use std::sync::Arc;

use tenfold_core::{
    ChannelType, ElementType, Event, Layout, Result, Source, Tensor, ensure, invalid,
};

use super::{Channel, Recording, choose, triggers};
use crate::bytes::Bytes;
use crate::fields::Endian::Big;
use crate::fields::latin1;
use crate::limits::check_growth;
use crate::open::{Format, Reader};
use crate::sources::{Joined, Plain, Stored, Zeros, pick};

pub(crate) const FORMAT: Format = Format {
    name: "FIF",
    recognises: |file| file.starts_with(&[0, 0, 0, 100, 0, 0, 0, 31]),
    reader: Reader::Channels(open),
};

// Blocks.
const MEASUREMENT_INFO: i32 = 101;
const RAW_DATA: [i32; 3] = [102, 112, 119];
const CHANNEL_DETAILS: i32 = 113;
const REFERENCE: i32 = 118;
const ANNOTATIONS: i32 = 3810;

// Tags.
const BLOCK_START: i32 = 104;
const BLOCK_END: i32 = 105;
const ROLE: i32 = 115;
const FILE_NAME: i32 = 118;
const RATE: i32 = 201;
const CHANNEL: i32 = 203;
const TEXTS: i32 = 206;
const FIRST_SAMPLE: i32 = 208;
const LONG_NAME: i32 = 258;
const BUFFER: i32 = 300;
const SKIP: i32 = 301;
const ONSETS: i32 = 3568;
const ENDS: i32 = 3569;

const TAG_SIZE: usize = 16;
const NEXT_FILE: i32 = 2;
const STIMULUS_CHANNEL: i32 = 3;

/// A long recording is split into files of 2 GB.
const MOST_FILES: usize = 1000;

struct Tag {
    block: i32,
    kind: i32,
    data_type: i32,
    data: Bytes,
}

/// One file of a recording.
struct Part(Vec<Tag>);

impl Part {
    fn parse(file: &Bytes) -> Result<Self> {
        let (mut tags, mut blocks, mut jumps, mut at) = (Vec::new(), Vec::new(), HashSet::new(), 0);
        // Each tag says where the next is, so a damaged file could lead in a circle.
        for _ in 0..=file.len() / TAG_SIZE {
            if at == file.len() && blocks.is_empty() {
                return Ok(Self(tags));
            }
            let fields = Big.list::<i32>(file, at, 4)?;
            let (kind, data_type) = (fields[0], fields[1]);
            let data = file.part(at + TAG_SIZE, fields[2] as u32 as usize)?;
            at = if fields[3] > 0 { fields[3] as usize } else { at + TAG_SIZE + data.len() };
            match kind {
                BLOCK_START => blocks.push(Big.get(&data, 0)?),
                BLOCK_END => drop(blocks.pop()),
                _ => tags.push(Tag {
                    block: blocks.last().copied().unwrap_or(0),
                    kind,
                    data_type,
                    data,
                }),
            }
            match fields[3] {
                ..=-1 => return Ok(Self(tags)),
                1.. if !jumps.insert(at) => break,
                _ => {}
            }
        }
        Err(invalid!("the file is damaged: its tags lead in a circle"))
    }

    fn all(&self, block: i32, kind: i32) -> impl Iterator<Item = &Bytes> {
        self.0.iter().filter(move |tag| (tag.block, tag.kind) == (block, kind)).map(|tag| &tag.data)
    }

    fn raw_data(&self) -> impl Iterator<Item = &Tag> {
        self.0.iter().filter(|tag| RAW_DATA.contains(&tag.block))
    }

    /// The name of the file that the recording goes on in.
    fn next_file(&self) -> Option<String> {
        let mut tags = self.0.iter().filter(|tag| tag.block == REFERENCE);
        tags.find(|tag| {
            tag.kind == ROLE && Big.get(&tag.data, 0).is_ok_and(|role: i32| role == NEXT_FILE)
        })?;
        tags.find(|tag| tag.kind == FILE_NAME).map(|tag| latin1(&tag.data))
    }
}

fn open(file: Bytes, wanted: Option<&[String]>) -> Result<Tensor<'static>> {
    let first = Part::parse(&file)?;
    let rate = first
        .all(MEASUREMENT_INFO, RATE)
        .next()
        .ok_or_else(|| invalid!("this FIF file holds no recording"))?;
    let rate = f64::from(Big.get::<f32>(rate, 0)?);
    let mut long_names = first.all(CHANNEL_DETAILS, LONG_NAME);
    let (mut channels, mut stimuli) = (Vec::new(), Vec::new());
    for (row, info) in first.all(MEASUREMENT_INFO, CHANNEL).enumerate() {
        let list =
            if Big.get::<i32>(info, 8)? == STIMULUS_CHANNEL { &mut stimuli } else { &mut channels };
        list.push(channel(row, info, long_names.next(), rate)?);
    }
    let count = channels.len() + stimuli.len();
    let channels = choose(channels, wanted)?;

    let mut buffers =
        Buffers { channels: count, joined: Joined::default(), element: None, skipped: 0, size: 0 };
    buffers.add(&first)?;
    let (mut next, mut seen) = (first.next_file(), vec![file.path().to_owned()]);
    while let Some(name) = next {
        let more = file.companion(Some(&name), &[])?;
        ensure!(
            seen.len() < MOST_FILES && !seen.iter().any(|path| path == more.path()),
            "its parts lead in a circle"
        );
        let part = Part::parse(&more)?;
        buffers.add(&part)?;
        seen.push(more.path().into());
        next = part.next_file();
    }
    let len = buffers.joined.len();
    ensure!(len > 0, "this FIF file holds no raw recording; epochs and averages are not read");
    check_growth(len, || buffers.size)?;
    let stored = Tensor::shared(buffers.joined.finish(), Layout::fortran(&[count, len / count])?);

    let first_sample = first.raw_data().find(|tag| tag.kind == FIRST_SAMPLE);
    let first_sample = first_sample.map_or(Ok(0), |tag| Big.get::<i32>(&tag.data, 0))?;
    let mut events =
        annotations(&first, (f64::from(first_sample) + buffers.skipped as f64) / rate)?;
    // These two sum up the other trigger lines.
    let summing = stimuli.iter().find(|line| ["STI101", "STI 014"].contains(&&*line.name));
    if let Some(line) = summing.or(stimuli.first()) {
        let code = |stored: f64| (stored * line.gain).round() as i64;
        events.extend(triggers(&pick(stored.clone(), vec![line.row])?, rate, code)?);
    }
    Recording { channels, events, ..Recording::default() }.tensor(stored)
}

fn channel(row: usize, info: &Bytes, long_name: Option<&Bytes>, rate: f64) -> Result<Channel> {
    let number = |at| Big.get::<f32>(info, at).map(f64::from);
    let unit = match Big.get::<i32>(info, 72)? {
        107 => "V",
        112 => "T",
        201 => "T/m",
        _ => "",
    };
    let name = latin1(long_name.unwrap_or(&info.part(80, 16)?));
    let channel = Channel::new(row, name, rate, number(12)? * number(16)?, unit);
    let kind = match Big.get::<i32>(info, 8)? {
        1 => ChannelType::Meg,
        2 | 802 | 803 | 902 => ChannelType::from_name(&channel.name).unwrap_or(ChannelType::Eeg),
        202 => ChannelType::Eog,
        302 => ChannelType::Emg,
        402 => ChannelType::Ecg,
        _ => ChannelType::Misc,
    };
    Ok(Channel { kind, position: Some([number(24)?, number(28)?, number(32)?]), ..channel })
}

/// The samples of a recording, gathered from its parts.
struct Buffers {
    channels: usize,
    joined: Joined,
    element: Option<ElementType>,
    /// The samples skipped before the first buffer.
    skipped: usize,
    /// The bytes that the buffers take.
    size: usize,
}

impl Buffers {
    fn add(&mut self, part: &Part) -> Result<()> {
        let mut gap = 0;
        for tag in part.raw_data() {
            if tag.kind == SKIP {
                gap = Big.get::<u32>(&tag.data, 0)? as usize;
            } else if tag.kind == BUFFER {
                let element = match tag.data_type {
                    2 | 16 => ElementType::I16,
                    3 => ElementType::I32,
                    4 => ElementType::F32,
                    5 => ElementType::F64,
                    _ => {
                        return Err(invalid!(
                            "it holds complex numbers, or others of no known type"
                        ));
                    }
                };
                let len = tag.data.len() / element.size();
                ensure!(
                    *self.element.get_or_insert(element) == element && len % self.channels == 0,
                    "the file is damaged: a buffer does not fit the {} channels",
                    self.channels
                );
                // A pause is counted in buffers of the next one's length, and reads as zeros.
                match (std::mem::take(&mut gap) * len, self.joined.len()) {
                    (0, _) => {}
                    (pause, 0) => self.skipped = pause / self.channels,
                    (pause, _) => self.joined.push(Arc::new(Zeros(element)), pause),
                }
                let values: Arc<dyn Source> = Arc::new(Plain {
                    bytes: tag.data.clone(),
                    stored: Stored { element, endian: Big },
                });
                self.joined.push(values, len);
                self.size += tag.data.len();
            }
        }
        Ok(())
    }
}

/// MNE's annotations, which count from the start of the acquisition, `lead` seconds before the data.
fn annotations(part: &Part, lead: f64) -> Result<Vec<Event>> {
    let found = [ONSETS, ENDS, TEXTS].map(|kind| part.all(ANNOTATIONS, kind).next());
    let [Some(onsets), Some(ends), Some(texts)] = found else { return Ok(Vec::new()) };
    let seconds = |data: &Bytes| Big.list::<f32>(data, 0, data.len() / 4);
    let event = |((onset, end), label): ((f32, f32), &str)| Event {
        onset: f64::from(onset) - lead,
        duration: f64::from(end - onset),
        label: label.replace("{COLON}", ":"),
    };
    Ok(seconds(onsets)?
        .into_iter()
        .zip(seconds(ends)?)
        .zip(latin1(texts).split(':'))
        .map(event)
        .collect())
}

//! Which channels are kept, and which make the reference.

use tenfold_core::{Axis, ChannelType, Result, ensure, invalid};

use crate::{Channels, Reference};

/// The first few of `names`, for a message.
pub(crate) fn listed<'a>(names: impl IntoIterator<Item = &'a String>) -> String {
    const SHOWN: usize = 12;
    let mut names = Vec::from_iter(names.into_iter().take(SHOWN + 1).map(String::as_str));
    if let Some(last) = names.get_mut(SHOWN) {
        *last = "...";
    }
    names.join(", ")
}

fn find(axis: &Axis, names: &[String]) -> Result<Vec<usize>> {
    ensure!(!names.is_empty(), "the list of channels is empty");
    ensure!(
        !axis.labels.is_empty(),
        "the channels have no names: a montage file can give them some"
    );
    let mut chosen = Vec::new();
    for name in names {
        let exact = axis.labels.iter().position(|label| label == name);
        let similar = || axis.labels.iter().position(|label| label.eq_ignore_ascii_case(name));
        let is_of_type =
            |&channel: &usize| type_of(axis, channel).name().eq_ignore_ascii_case(name);
        let found = match exact.or_else(similar) {
            Some(channel) => vec![channel],
            None => (0..axis.labels.len()).filter(is_of_type).collect(),
        };
        ensure!(!found.is_empty(), "there is no channel `{name}`, only {}", listed(&axis.labels));
        chosen.extend(found);
    }
    Ok(chosen)
}

/// A channel of unknown type counts as EEG.
fn type_of(axis: &Axis, channel: usize) -> ChannelType {
    axis.types.get(channel).copied().unwrap_or(ChannelType::Eeg)
}

impl Channels {
    /// Their indices along an axis of this length.
    pub(crate) fn among(&self, axis: &Axis, len: usize) -> Result<Vec<usize>> {
        let brain = || (0..len).filter(|&channel| type_of(axis, channel).is_brain());
        match self {
            Self::Named(names) => find(axis, names),
            Self::Brain if brain().next().is_some() => Ok(brain().collect()),
            _ => Ok((0..len).collect()),
        }
    }
}

impl Reference {
    /// The channels whose mean is the reference, and whether each of `kept` loses it.
    pub(crate) fn among(&self, axis: &Axis, kept: &[usize]) -> Result<(Vec<usize>, Vec<bool>)> {
        let is_eeg = |&channel: &usize| type_of(axis, channel) == ChannelType::Eeg;
        let eeg = Vec::from_iter(kept.iter().copied().filter(is_eeg));
        ensure!(!eeg.is_empty(), "there is no EEG channel to re-reference");
        let reference = match self {
            Self::Average if eeg.len() == 1 => {
                return Err(invalid!("an average reference needs at least two EEG channels"));
            }
            Self::Average => eeg,
            Self::Named(names) => find(axis, names)?,
        };
        Ok((reference, kept.iter().map(is_eeg).collect()))
    }
}

//! Electrode positions, and names, for a recording that lacks them.

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tenfold_core::{Axis, ChannelType, Error, Result, ensure};

use crate::channels::listed;
use crate::standard_position;

/// Far more than the text of any montage.
const MOST_BYTES: u64 = 1 << 22;

/// The landmarks that montage files list among their electrodes.
const LANDMARKS: [&str; 9] =
    ["fidnz", "fidt9", "fidt10", "nasion", "nas", "lpa", "rpa", "inion", "headshape"];

type Electrode = (String, Option<[f64; 3]>);

/// Where the electrodes are. As text, `10-05`, `10-10`, `10-20` or the path of a file.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(from = "PathBuf", into = "String")]
pub enum Montage {
    /// Where the 10-05 system puts channels of these names.
    Standard,
    /// A text file with a line for each electrode: EEGLAB's `.locs`, or else a name and, if it is
    /// not a standard one, x, y and z. If it has none of the channels' names but one line for each
    /// channel, it names them too.
    File(PathBuf),
}

impl From<PathBuf> for Montage {
    fn from(path: PathBuf) -> Self {
        let name = path.to_string_lossy().to_lowercase().replace(['-', '_'], "");
        match name.strip_prefix("standard").unwrap_or(&name) {
            "" | "1005" | "1010" | "1020" => Self::Standard,
            _ => Self::File(path),
        }
    }
}

impl From<Montage> for String {
    fn from(montage: Montage) -> Self {
        match montage {
            Montage::Standard => "10-05".into(),
            Montage::File(path) => path.to_string_lossy().into(),
        }
    }
}

impl Montage {
    /// Gives positions to the `len` channels of `axis`, and tells of those that got none.
    pub(crate) fn place(&self, axis: &mut Axis, len: usize) -> Result<Option<String>> {
        let electrodes = match self {
            Self::Standard => Vec::from_iter(
                axis.labels.iter().map(|label| (label.clone(), standard_position(label))),
            ),
            Self::File(path) => read(path)?,
        };
        let find =
            |label: &String| electrodes.iter().find(|(name, _)| name.eq_ignore_ascii_case(label));
        if electrodes.len() == len && axis.labels.iter().all(|label| find(label).is_none()) {
            axis.labels = electrodes.iter().map(|(name, _)| name.clone()).collect();
            axis.types.resize(len, ChannelType::Eeg);
            for (kind, label) in axis.types.iter_mut().zip(&axis.labels) {
                *kind = ChannelType::from_name(label).unwrap_or(*kind);
            }
        }
        axis.positions =
            axis.labels.iter().map(|label| find(label).and_then(|found| found.1)).collect();
        ensure!(
            axis.positions.iter().any(Option::is_some),
            "the montage places none of the {len} channels ({}): give a file with their names, or with a line for each",
            if axis.labels.is_empty() {
                "which have no names".into()
            } else {
                listed(&axis.labels)
            }
        );
        let is_lost = |&channel: &usize| {
            axis.positions[channel].is_none()
                && axis.types.get(channel).is_none_or(|kind| kind.is_brain())
        };
        let lost =
            listed((0..axis.labels.len()).filter(is_lost).map(|channel| &axis.labels[channel]));
        Ok((!lost.is_empty()).then(|| format!("the montage has no position for {lost}")))
    }
}

fn read(path: &Path) -> Result<Vec<Electrode>> {
    let failed = |cause| Error::io(path, cause);
    let found = std::fs::metadata(path).map_err(failed)?;
    if !found.is_file() || found.len() > MOST_BYTES {
        return Err(Error::format(path, "a montage is a text file of at most 4 MiB"));
    }
    let bytes = std::fs::read(path).map_err(failed)?;
    let extension = path.extension().unwrap_or_default().to_string_lossy().to_lowercase();
    let parse =
        if matches!(extension.as_str(), "loc" | "locs" | "eloc") { polar } else { cartesian };
    let mut electrodes = Vec::new();
    for (index, line) in
        String::from_utf8_lossy(&bytes).trim_start_matches('\u{feff}').lines().enumerate()
    {
        let fields = fields(line);
        match parse(&fields) {
            _ if fields.first().is_none_or(|first| first.starts_with(['#', '%'])) => {}
            Some((name, _)) if LANDMARKS.contains(&name.to_lowercase().as_str()) => {}
            Some(electrode) => electrodes.push(electrode),
            // Titles and headers come first.
            None if electrodes.is_empty() => {}
            None => {
                return Err(Error::format(path, format!("line {} is not an electrode", index + 1)));
            }
        }
    }
    if electrodes.is_empty() {
        return Err(Error::format(
            path,
            "found no electrodes: a line holds a name, x, y and z, or in .locs a number, an angle, a radius and a name",
        ));
    }
    Ok(electrodes)
}

fn fields(line: &str) -> Vec<&str> {
    let separator = ['\t', ';', ','].into_iter().find(|&separator| line.contains(separator));
    let fields = line.split(separator.unwrap_or(' '));
    fields.map(|field| field.trim().trim_matches('"')).filter(|field| !field.is_empty()).collect()
}

fn number(field: &str) -> Option<f64> {
    field.replace(',', ".").parse().ok().filter(|value: &f64| value.is_finite())
}

/// A number, degrees clockwise from the nose, half-turns from the vertex, and a name.
fn polar(fields: &[&str]) -> Option<Electrode> {
    let [_, angle, radius, name] = fields else { return None };
    let (x, y) = number(angle)?.to_radians().sin_cos();
    let (across, z) = (number(radius)? * std::f64::consts::PI).sin_cos();
    Some((name.trim_end_matches('.').into(), Some([across * x, across * y, z])))
}

fn cartesian(fields: &[&str]) -> Option<Electrode> {
    match *fields {
        [name] if standard_position(name).is_some() || ChannelType::from_name(name).is_some() => {
            Some((name.into(), standard_position(name)))
        }
        [name, "n/a", "n/a", "n/a", ..] => Some((name.into(), None)),
        [name, x, y, z, ..] => Some((name.into(), Some([number(x)?, number(y)?, number(z)?]))),
        _ => None,
    }
}

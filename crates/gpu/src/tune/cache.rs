//! The file that keeps an adapter's tuning.

use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::{fs, io};

use serde::{Deserialize, Serialize};
use tempfile::NamedTempFile;
use tenfold_shaders::{Kernel, Variant};

use super::{TRIALS, Trial, Tuning};
use crate::{AdapterInfo, Ceilings};

/// The environment variable that moves the cache.
pub(super) const FOLDER_VARIABLE: &str = "TENFOLD_CACHE_DIR";

/// What tuning has found out about an adapter.
#[derive(Debug, Default, PartialEq)]
pub(crate) struct Findings {
    pub(crate) tuning: Tuning,
    pub(crate) ceilings: Option<Ceilings>,
}

#[derive(Serialize, Deserialize)]
struct Cache {
    key: Key,
    /// The name of a variant, for the name of each trial.
    choices: BTreeMap<String, String>,
    ceilings: Option<Ceilings>,
}

/// What the choices were measured under.
#[derive(PartialEq, Serialize, Deserialize)]
struct Key {
    adapter: String,
    driver: String,
    shaders: String,
}

impl Key {
    fn of(adapter: &AdapterInfo) -> Self {
        let driver = format!("{}, {}", adapter.api, adapter.driver);
        Self { adapter: adapter.name.clone(), driver, shaders: digest(Kernel::hash_sources) }
    }
}

fn digest(feed: impl FnOnce(&mut DefaultHasher)) -> String {
    let mut hasher = DefaultHasher::new();
    feed(&mut hasher);
    format!("{:016x}", hasher.finish())
}

/// Where the adapter's file is, if the user has a cache folder.
pub(super) fn path(adapter: &AdapterInfo) -> Option<PathBuf> {
    let chosen = std::env::var_os(FOLDER_VARIABLE).filter(|folder| !folder.is_empty());
    let folder = chosen.map(PathBuf::from).or_else(|| Some(dirs::cache_dir()?.join("tenfold")))?;
    let name = digest(|hasher| (&adapter.name, &adapter.api).hash(hasher));
    Some(folder.join(format!("tuning-{name}.json")))
}

/// None if the file is absent, damaged or stale. It can only name variants from the table.
pub(super) fn read(path: &Path, adapter: &AdapterInfo) -> Option<Findings> {
    let cache: Cache = serde_json::from_slice(&fs::read(path).ok()?).ok()?;
    let choice = |trial: &Trial| {
        let (kernel, name) = (trial.kernel(), cache.choices.get(trial.name)?);
        let mut variants = kernel.rivals().into_iter().chain([Variant::Standard]);
        Some((kernel, variants.find(|variant| variant.to_string() == *name)?))
    };
    let tuning = TRIALS.iter().filter_map(choice).collect();
    let ceilings = cache.ceilings.filter(|c| c.flops > 0.0 && c.upload_bytes_per_second > 0.0);
    (cache.key == Key::of(adapter)).then_some(Findings { tuning, ceilings })
}

/// A file beside `path`, which takes its place only when [`write`] has filled it.
pub(super) fn draft(path: &Path) -> io::Result<NamedTempFile> {
    let folder = path.parent().expect("a file is in a folder");
    fs::create_dir_all(folder)?;
    NamedTempFile::new_in(folder)
}

pub(super) fn write(path: &Path, adapter: &AdapterInfo, findings: &Findings) -> io::Result<()> {
    let &Findings { ref tuning, ceilings } = findings;
    let choice =
        |trial: &Trial| Some((trial.name.into(), tuning.get(&trial.kernel())?.to_string()));
    let cache = Cache {
        key: Key::of(adapter),
        choices: TRIALS.iter().filter_map(choice).collect(),
        ceilings,
    };
    let draft = draft(path)?;
    fs::write(&draft, serde_json::to_vec_pretty(&cache)?)?;
    draft.persist(path)?;
    Ok(())
}

#[cfg(test)]
mod tests {
    use tenfold_shaders::Kind;

    use super::*;
    use crate::AdapterKind;

    #[test]
    fn only_a_whole_and_current_file_is_believed() {
        let [name, api, driver] = ["Card", "vulkan", "1.0"].map(String::from);
        let adapter = AdapterInfo { name, api, driver, kind: AdapterKind::Discrete };
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("new/tuning.json");
        assert_eq!(read(&path, &adapter), None);

        let mut tuning = Tuning::from_iter(TRIALS.iter().map(|t| (t.kernel(), Variant::Standard)));
        tuning.insert(Kind::Contract.kernel(), Variant::Fine);
        let ceilings =
            Ceilings { copy_bytes_per_second: 1.0, flops: 2.5, upload_bytes_per_second: 3.0 };
        let findings = Findings { tuning, ceilings: Some(ceilings) };
        write(&path, &adapter, &findings).unwrap();
        assert_eq!(read(&path, &adapter), Some(findings));
        assert_eq!(fs::read_dir(path.parent().unwrap()).unwrap().count(), 1);
        assert_eq!(read(&path, &AdapterInfo { driver: "1.1".into(), ..adapter.clone() }), None);
        assert_eq!(read(&path, &AdapterInfo { name: "Other".into(), ..adapter.clone() }), None);

        let text = fs::read_to_string(&path).unwrap();
        let read_as = |text: &str| {
            fs::write(&path, text).unwrap();
            read(&path, &adapter)
        };
        assert_eq!(read_as(&text.replace(&Key::of(&adapter).shaders, "0")), None);
        assert_eq!(read_as(&text[..text.len() / 2]), None);
        assert_eq!(read_as(&text.replace("2.5", "-2.5")).unwrap().ceilings, None);
        // That is a variant, but not of this kernel.
        let misplaced = read_as(&text.replace("fine split", "unfused")).unwrap().tuning;
        assert_eq!(misplaced.len(), TRIALS.len() - 1);
        assert_eq!(misplaced.get(&Kind::Contract.kernel()), None);
    }
}

//! A seeded mutation fuzzer for the readers. `scripts/fuzz` runs one for each parser.
//!
//!     fuzz SAMPLES WORK SECONDS SEED ENDING...
//!
//! It damages copies of the files under SAMPLES whose paths have one of the ENDINGs, and reads
//! them in WORK, for SECONDS of processor time. A case that panics, or takes over a second, is kept
//! there. After an abort, the case at fault is in WORK/case.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::Mutex;
use std::time::Instant;
use std::{fs, io, panic};

use rand::seq::IndexedRandom;
use rand::{Rng, SeedableRng};
use rand_pcg::Pcg64;
use tenfold_core::Result;
use tenfold_io::{Selection, open, read_model};

const LARGEST_SAMPLE: u64 = 200 << 10;

/// The values that are read from each end of a tensor.
const READ: usize = 1 << 16;

const WORDS: [&str; 22] = [
    "0",
    "-1",
    "1",
    "99999999",
    "4294967296",
    "18446744073709551615",
    "9223372036854775807",
    "1e308",
    "1e-320",
    "nan",
    "inf",
    "\"",
    ",",
    ";",
    "\n",
    "\0",
    " ",
    "[",
    "{",
    "../",
    "é",
    "",
];

static PANIC: Mutex<Option<String>> = Mutex::new(None);

fn main() -> io::Result<()> {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    let [samples, work, seconds, seed, endings @ ..] = &arguments[..] else {
        return Err(io::Error::other("usage: fuzz SAMPLES WORK SECONDS SEED ENDING..."));
    };
    let (seconds, seed) =
        (seconds.parse().map_err(io::Error::other)?, seed.parse().map_err(io::Error::other)?);
    let mut samples = files_under(Path::new(samples))?;
    samples.retain(|path| {
        let is_named =
            |part: &Path| endings.iter().any(|ending| part.to_string_lossy().ends_with(ending));
        path.ancestors().any(is_named)
            && path.metadata().is_ok_and(|file| file.len() <= LARGEST_SAMPLE)
    });
    panic::set_hook(Box::new(|info| {
        *PANIC.lock().unwrap() = info.location().map(|place| place.to_string())
    }));

    let (case, start, mut rng) =
        (Path::new(work).join("case"), Instant::now(), Pcg64::seed_from_u64(seed));
    let (mut runs, mut accepted, mut findings) = (0, 0, HashSet::new());
    while busy_seconds(start) < seconds {
        let sample = samples.choose(&mut rng).ok_or(io::Error::other("no samples"))?;
        let (damaged, input) = stage(sample, &case)?;
        let original = fs::read(sample)?;
        let mut bytes = original.clone();
        for _ in 0..200 {
            mutate(&mut bytes, &mut rng);
            fs::write(&damaged, &bytes)?;
            let (before, variable) = (busy_seconds(start), runs % 4 == 0);
            let outcome = panic::catch_unwind(|| read(&input, variable));
            let is_slow = busy_seconds(start) - before > 1.0;
            let finding = PANIC
                .lock()
                .unwrap()
                .take()
                .or(is_slow.then(|| format!("slow {}", sample.display())));
            if let Some(finding) = finding.filter(|finding| findings.insert(finding.clone())) {
                let kept = Path::new(work).join(format!("finding-{}", findings.len()));
                fs::write(stage(sample, &kept)?.0, &bytes)?;
                println!(
                    "{finding}: {}",
                    kept.join(damaged.strip_prefix(&case).unwrap()).display()
                );
            }
            // Damage that was accepted is built on, which reaches deeper than fresh damage does.
            let is_accepted = matches!(outcome, Ok(Ok(())));
            (runs, accepted) = (runs + 1, accepted + usize::from(is_accepted));
            if !is_accepted && rng.random_bool(0.8) {
                bytes.clone_from(&original);
            }
        }
    }
    let (wall, busy, count) = (start.elapsed().as_secs(), busy_seconds(start), findings.len());
    println!(
        "{}: {wall} s, {busy:.0} s busy, {runs} runs, {accepted} accepted, {count} findings",
        endings.join(" ")
    );
    std::process::exit(i32::from(count > 0));
}

fn read(path: &Path, with_variable: bool) -> Result<()> {
    if path.to_string_lossy().ends_with("model.npz") && !with_variable {
        return read_model(path).map(drop);
    }
    let x = open(path, &Selection { variable: with_variable.then(|| "x".into()), channels: None })
        .or_else(|_| {
            open(path, &Selection { variable: None, channels: Some(vec!["eeg".into()]) })
        })?;
    assert!(x.metadata().is_none_or(|metadata| metadata.fits(x.shape())));
    let mut values = vec![0.0f64; x.len().min(READ)];
    x.read(0, &mut values)?;
    if x.len() > READ { x.read(x.len() - READ, &mut values) } else { Ok(()) }
}

/// The time that this thread has run, where the system tells, so that a busy machine is no finding.
fn busy_seconds(start: Instant) -> f64 {
    let stat = fs::read_to_string("/proc/thread-self/schedstat").unwrap_or_default();
    let nanoseconds = stat.split(' ').next().and_then(|first| first.parse::<f64>().ok());
    nanoseconds.map_or(start.elapsed().as_secs_f64(), |nanoseconds| nanoseconds / 1e9)
}

fn files_under(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let mut files = Vec::new();
    for entry in fs::read_dir(folder)? {
        match entry?.path() {
            path if path.is_symlink() => {}
            path if path.is_dir() => files.extend(files_under(&path)?),
            path => files.push(path),
        }
    }
    files.sort();
    Ok(files)
}

/// Copies the sample's folder or store to `case`. Returns the sample's copy, and what to open.
fn stage(sample: &Path, case: &Path) -> io::Result<(PathBuf, PathBuf)> {
    let store = sample.ancestors().find(|part| part.extension().is_some_and(|last| last == "zarr"));
    let folder = store.or(sample.parent()).expect("a file is in a folder");
    fs::remove_dir_all(case).ok();
    let copy_of =
        |file: &Path| case.join(file.strip_prefix(folder).expect("it is under the folder"));
    for file in files_under(folder)? {
        fs::create_dir_all(copy_of(&file).parent().expect("a file is in a folder"))?;
        fs::copy(&file, copy_of(&file))?;
    }
    Ok((copy_of(sample), if store.is_some() { case.into() } else { copy_of(sample) }))
}

fn mutate(bytes: &mut Vec<u8>, rng: &mut Pcg64) {
    for _ in 0..rng.random_range(1..=3) {
        // Headers are mostly at the front, and directories at the back.
        let reach = bytes.len().min(1 << rng.random_range(6..18)).max(1);
        let near = rng.random_range(0..reach);
        let at = if rng.random_bool(0.8) { near } else { bytes.len().saturating_sub(near + 1) };
        let word = WORDS.choose(rng).expect("there are words").as_bytes();
        let mut overwrite = |at: usize, new: &[u8]| {
            bytes[at..].iter_mut().zip(new).for_each(|(old, new)| *old = *new)
        };
        match rng.random_range(0..16) {
            0..3 => overwrite(at, &[rng.random()]),
            3..5 => overwrite(at, &[rng.random_range(0..20)]),
            5..9 => {
                let (size, shift) = (1 << rng.random_range(1..4), rng.random_range(0..64));
                let number =
                    [0, u64::MAX, u64::MAX >> shift, 1 << shift].choose(rng).copied().unwrap_or(0);
                let mut new = number.to_le_bytes()[..size].to_vec();
                if rng.random() {
                    new.reverse();
                }
                overwrite(at / 2 * 2, &new);
            }
            9..11 => overwrite(at / 4 * 4, &[word, b"        "].concat()[..word.len().max(8)]),
            11..13 => {
                let start = (at..bytes.len()).find(|&at| bytes[at].is_ascii_digit()).unwrap_or(at);
                let len = bytes[start..].iter().take_while(|byte| byte.is_ascii_digit()).count();
                bytes.splice(start..start + len, word.iter().copied());
            }
            13 => drop(bytes.drain(at..bytes.len().min(at + rng.random_range(1..64)))),
            14 => {
                let from = rng.random_range(0..=bytes.len());
                let copy =
                    Vec::from_iter(bytes[from..].iter().copied().take(rng.random_range(1..200)));
                bytes.splice(at..at, copy);
            }
            _ => bytes.truncate(at),
        }
    }
}

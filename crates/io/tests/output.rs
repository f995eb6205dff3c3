//! No input and no earlier result is ever lost.

use std::fs;
use std::io::{ErrorKind, Write};
use std::path::Path;

use tempfile::tempdir;
use tenfold_core::{Access, Error, Layout, Tensor};
use tenfold_io::Output;

const NO_INPUTS: &[&str] = &[];

fn refusal(path: &Path, inputs: &[impl AsRef<Path>]) -> String {
    let line = Output::create(path, inputs).unwrap_err().to_string();
    assert!(line.starts_with(path.to_str().unwrap()), "{line}");
    line
}

#[test]
fn an_input_is_refused_under_any_name() {
    let folder = tempdir().unwrap();
    let [input, hard, soft, store] = ["x", "hard", "soft", "store"].map(|n| folder.path().join(n));
    fs::write(&input, "data").unwrap();
    fs::hard_link(&input, &hard).unwrap();
    fs::create_dir_all(store.join("chunks")).unwrap();
    #[cfg(unix)]
    std::os::unix::fs::symlink(&input, &soft).unwrap();
    let names = [&input, &hard, &store.join("../x"), &soft];
    for name in names.into_iter().filter(|name| name.exists()) {
        assert!(refusal(name, &[&store, &input]).contains("overwrite an input"));
        assert!(refusal(&input, &[name]).contains("overwrite an input"));
    }
    assert!(refusal(&store.join("chunks/new.npy"), &[&store]).contains("inside the input"));
    assert!(Output::create(folder.path().join("store.npy"), &[&store, &input]).is_ok());
}

#[test]
fn a_bad_place_is_found_before_the_work() {
    let folder = tempdir().unwrap();
    assert!(refusal(folder.path(), NO_INPUTS).contains("is a folder"));
    assert!(refusal(&folder.path().join("new/"), NO_INPUTS).contains("is a folder"));
    assert!(refusal(&folder.path().join("absent/out"), NO_INPUTS).contains("does not exist"));
    fs::write(folder.path().join("file"), "").unwrap();
    refusal(&folder.path().join("file/out"), NO_INPUTS);
}

#[test]
fn an_earlier_result_stands_until_the_new_one_is_whole() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("out.npy");
    let untouched = || fs::read(&path).unwrap() == b"earlier";
    let alone = || fs::read_dir(&folder).unwrap().count() == 1;
    let output = || Output::create(&path, NO_INPUTS).unwrap();
    fs::write(&path, "earlier").unwrap();

    let waiting = output();
    assert!(untouched() && alone());
    let full = waiting.write_with(|out| {
        out.write_all(&[0; 100_000])?;
        assert!(untouched());
        Err(ErrorKind::StorageFull.into())
    });
    assert!(matches!(full, Err(Error::Io { path: named, .. }) if named == path));
    assert!(untouched() && alone());

    let cancel = |_, _: &mut [f32]| Err(Error::Cancelled);
    let tensor = Tensor::computed(Layout::c(&[3]).unwrap(), Access::Random, cancel);
    assert!(matches!(output().write_tensor(&tensor), Err(Error::Cancelled)));
    assert!(untouched() && alone());

    output().write_with(|out| out.write_all(b"later")).unwrap();
    assert!(fs::read(&path).unwrap() == b"later" && alone());
}

#[cfg(unix)]
#[test]
fn permissions_are_ordinary_and_links_and_private_modes_are_kept() {
    use std::os::unix::fs::{PermissionsExt, symlink};
    let folder = tempdir().unwrap();
    let [plain, path, link] = ["plain", "out", "link"].map(|name| folder.path().join(name));
    let mode = |path: &Path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    let write = |path: &Path, text: &[u8]| {
        Output::create(path, NO_INPUTS).unwrap().write_with(|out| out.write_all(text)).unwrap();
    };
    fs::write(&plain, "").unwrap();
    write(&path, b"first");
    assert_eq!(mode(&path), mode(&plain));
    fs::set_permissions(&path, fs::Permissions::from_mode(0o600)).unwrap();
    symlink(&path, &link).unwrap();
    write(&link, b"second");
    assert!(link.is_symlink() && fs::read(&path).unwrap() == b"second" && mode(&path) == 0o600);
}

/// The test runs itself again as the writer, which stops halfway and waits.
#[cfg(target_os = "linux")]
#[test]
fn a_kill_in_mid_write_leaves_nothing() {
    use std::io::{BufRead, BufReader, Read};
    use std::process::{Command, Stdio};
    const TARGET: &str = "TENFOLD_TEST_TARGET";
    const HALFWAY: &str = "halfway";

    if let Some(path) = std::env::var_os(TARGET) {
        let stall = |out: &mut std::io::BufWriter<_>| {
            out.write_all(&[1; 1 << 20])?;
            eprintln!("{HALFWAY}");
            std::io::stdin().read_exact(&mut [0])
        };
        return Output::create(path, NO_INPUTS).unwrap().write_with(stall).unwrap();
    }
    let folder = tempdir().unwrap();
    let path = folder.path().join("out.npy");
    fs::write(&path, "earlier").unwrap();
    let mut writer = Command::new(std::env::current_exe().unwrap())
        .args(["a_kill_in_mid_write_leaves_nothing", "--nocapture"])
        .env(TARGET, &path)
        .stdin(Stdio::piped())
        .stdout(Stdio::null())
        .stderr(Stdio::piped())
        .spawn()
        .unwrap();
    let said = BufReader::new(writer.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    writer.kill().unwrap();
    assert_eq!((&*said, writer.wait().unwrap().code()), (HALFWAY, None));
    assert_eq!(fs::read(&path).unwrap(), b"earlier");
    assert_eq!(fs::read_dir(&folder).unwrap().count(), 1);
}

//! `tenfold tune`, with a cache folder of its own.

mod common;

use std::fs;
use std::process::Output;

use common::Folder;
use serde_json::Value;

fn tune(folder: &Folder, cache: &str, flags: &str) -> Output {
    let mut command = folder.command(&format!("tune {flags}"));
    command.env("TENFOLD_CACHE_DIR", folder.path(cache)).output().unwrap()
}

#[test]
fn choices_are_reported_kept_and_mended() {
    let folder = Folder::new();
    let tuned: Value =
        serde_json::from_slice(&tune(&folder, "cache", "--only contraction --json").stdout)
            .unwrap();
    let (kernel, path) = (&tuned["kernels"][0], tuned["cache"].as_str().unwrap());
    assert_eq!(tuned["software"], tuned["adapter"]["kind"] == "software");
    let variants = kernel["variants"].as_array().unwrap();
    assert_eq!(variants[0]["name"], "standard");
    assert!(variants.len() >= 4);
    assert!(variants.iter().all(|v| v["agrees"] == true && v["seconds"].as_f64().unwrap() > 0.0));
    assert!(path.starts_with(folder.path("cache").to_str().unwrap()));
    let saved = || serde_json::from_slice::<Value>(&fs::read(path).unwrap()).unwrap();
    assert_eq!(saved()["choices"]["contraction"], kernel["chosen"]);

    // Tuning one kernel reads the choices for the others, and keeps them.
    let mut edited = saved();
    edited["choices"]["gram, large"] = "coarse split".into();
    fs::write(path, edited.to_string()).unwrap();
    let text = String::from_utf8(tune(&folder, "cache", "--only contraction").stdout).unwrap();
    assert_eq!(text.starts_with("Software adapter"), tuned["software"] == true, "{text}");
    assert_eq!(saved()["choices"]["gram, large"], "coarse split");

    assert!(saved()["ceilings"].is_null());
    assert!(tune(&folder, "cache", "--only rates").status.success());
    assert!(saved()["ceilings"]["flops"].as_f64().unwrap() > 0.0);
    assert_eq!(saved()["choices"]["gram, large"], "coarse split");

    fs::write(path, b"\xff{").unwrap();
    assert!(tune(&folder, "cache", "--only contraction").status.success());
    assert_eq!(saved()["choices"].as_object().unwrap().len(), 1);
}

#[test]
fn what_cannot_be_done_is_named() {
    let folder = Folder::new();
    fs::write(folder.path("taken"), "").unwrap();
    for (cache, flags, cause) in [
        ("cache", "--device cpu", "only a GPU's kernels"),
        ("cache", "--only nothing", "no tuned kernel has `nothing`"),
        ("taken", "", "taken"),
    ] {
        let output = tune(&folder, cache, flags);
        let message = String::from_utf8(output.stderr).unwrap();
        assert!(!output.status.success() && message.contains(cause), "{message}");
    }
}

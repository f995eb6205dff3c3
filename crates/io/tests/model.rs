//! The model file.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use ndarray::{Array1, array};
use serde_json::json;
use tempfile::tempdir;
use tenfold_core::Record;
use tenfold_io::{Output, Selection, is_model, open, read_model};
use zip::ZipWriter;
use zip::write::SimpleFileOptions;

fn record() -> Record<'static> {
    let meta = json!({"method": "svd", "labels": ["Fp1", "µV \"🧠\""], "relative_error": 0.1});
    Record { meta: meta.as_object().unwrap().clone(), arrays: Vec::new() }
        .with("u", array![[1.0f32, 2.0, 3.0], [4.0, 5.0, 6.0]].reversed_axes())
        .with_list("factor", [array![0.1, 0.2], array![]])
}

fn save(path: &Path, record: &Record<'_>) -> Vec<u8> {
    Output::create(path, &[] as &[&str]).unwrap().write_model(record).unwrap();
    fs::read(path).unwrap()
}

/// An archive with one entry, a .npy of `text`.
fn save_text(path: &Path, name: &str, text: &str) {
    let header = format!("{{'descr': '<U{}', 'fortran_order': False, 'shape': ()}}", text.len());
    let mut bytes =
        [b"\x93NUMPY\x01\x00", &[header.len() as u8, 0][..], header.as_bytes()].concat();
    bytes.extend(text.bytes().flat_map(|letter| [letter, 0, 0, 0]));
    let mut archive = ZipWriter::new(File::create(path).unwrap());
    archive.start_file(name, SimpleFileOptions::default()).unwrap();
    archive.write_all(&bytes).unwrap();
    archive.finish().unwrap();
}

#[test]
fn a_model_reads_back_and_saves_to_the_same_bytes() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("model.npz");
    let bytes = save(&path, &record());
    let found = read_model(&path).unwrap();
    assert_eq!(found.meta, record().meta);
    assert_eq!(found.arrays.len(), 3);
    for ((name, array), (expected_name, expected)) in found.arrays.iter().zip(&record().arrays) {
        assert_eq!((name, array.element()), (expected_name, expected.element()));
        assert_eq!(array.to_array::<f64>().unwrap(), expected.to_array::<f64>().unwrap());
    }
    assert_eq!(save(&path, &found), bytes);
    assert!(is_model(&path));
    assert!(open(&path, &Selection::default()).unwrap_err().to_string().contains("model, not"));
}

#[test]
fn damage_is_found_in_small_and_in_mapped_arrays() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("model.npz");
    for len in [1000, 9_000_000] {
        let w = Array1::range(0.0, len as f64, 1.0);
        let mut bytes = save(&path, &Record::default().with("w", &w));
        assert!(read_model(&path).unwrap().array("w").is_ok_and(|found: Array1<f64>| found == w));
        bytes[len * 4] ^= 1;
        fs::write(&path, &bytes).unwrap();
        let line = read_model(&path).unwrap_err().to_string();
        assert!(line.contains("`w`") && line.contains("checksum"), "{line}");
        fs::write(&path, &bytes[..1000]).unwrap();
        assert!(read_model(&path).unwrap_err().to_string().contains("cut short"));
    }
}

#[test]
fn other_archives_and_newer_versions_are_refused_by_name() {
    let folder = tempdir().unwrap();
    let path = folder.path().join("other.npz");
    for (name, text, cause, model) in [
        ("x.npy", "x", "no `meta`", false),
        ("meta.npy", r#"{"format": "other"}"#, "not a Tenfold model", false),
        ("meta.npy", r#"{"format": "tenfold", "format_version": 2}"#, "format version 2", true),
    ] {
        save_text(&path, name, text);
        let line = read_model(&path).unwrap_err().to_string();
        assert!(line.contains("other.npz: ") && line.contains(cause), "{line}");
        assert_eq!(is_model(&path), model);
    }
    assert!(!is_model(folder.path()) && !is_model(folder.path().join("absent")));
}

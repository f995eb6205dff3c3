//! `info`, `convert` and `export`, and the ways to name an input.

mod common;

use std::fs;
use std::path::Path;
use std::sync::Arc;

use common::Folder;
use serde_json::json;
use tenfold::io::Output;
use tenfold::{Axis, AxisKind, Event, Metadata, Selection, Tensor};
use tenfold_tests::{gaussian, relative_distance};

fn recording(folder: &Folder, name: &str) -> Tensor<'static> {
    let labels = ["Fz", "Cz", "HEOG"].map(String::from).to_vec();
    let metadata = Metadata {
        axes: vec![
            Axis { labels, ..Axis::new("channel", AxisKind::Channel) },
            Axis::time(0.0, 100.0),
        ],
        unit: Some("V".into()),
        events: vec![Event { onset: 0.5, duration: 0.0, label: "go\u{7}".into() }],
        ..Metadata::default()
    };
    let x = Tensor::from(gaussian(&[3, 200], 0) * 1e-5).with_metadata(Some(Arc::new(metadata)));
    Output::create(folder.path(name), &[] as &[&Path]).unwrap().write_tensor(&x).unwrap();
    x
}

#[test]
fn info_shows_axes_labels_units_and_events() {
    let folder = Folder::new();
    recording(&folder, "a.edf");
    let text = folder.run("info a.edf");
    for part in ["3 x 200", "int16", "100 Hz", "Fz, Cz, HEOG", "0 to 1.99 s", "\"eog\" x 1", "\"go"]
    {
        assert!(text.contains(part), "{part} is not in {text}");
    }
    let stack = folder.json("info a.edf a.edf --channels cz,Fz");
    assert_eq!((&stack["shape"], &stack["unit"]), (&json!([2, 2, 200]), &json!("V")));
    assert_eq!(stack["axes"][1]["labels"], json!(["Cz", "Fz"]));
    assert!(folder.fail("info a.edf --variable x", 1).contains("no variable to choose"));
}

#[test]
fn convert_keeps_the_values_in_every_format() {
    let folder = Folder::new();
    let values = recording(&folder, "a.npz").to_array::<f64>().unwrap();
    let exact = ["npy", "npz", "nii", "nii.gz", "csv", "TSV"].map(|ending| (ending, 0.0));
    for (ending, tolerance) in exact.into_iter().chain([("edf", 1e-4), ("bdf", 1e-6)]) {
        folder.run(&format!("convert a.npz -o b.{ending}"));
        let back =
            tenfold::open(folder.path(&format!("b.{ending}")), &Selection::default()).unwrap();
        assert!(relative_distance(&back.to_array().unwrap(), &values) <= tolerance, "{ending}");
    }
    assert!(folder.fail("convert a.npz -o b.xls", 1).contains(".npy, .npz, .edf"));
    assert!(folder.fail("convert a.npz -o a.npz", 1).contains("overwrite an input"));
}

#[test]
fn the_data_beside_a_header_cannot_be_overwritten() {
    let folder = Folder::new();
    let header = "ENVI\nsamples = 2\nlines = 2\nbands = 2\ndata type = 1\n";
    fs::write(folder.path("cube.hdr"), header).unwrap();
    fs::write(folder.path("cube.img"), [1, 2, 3, 4, 5, 6, 7, 9]).unwrap();
    assert!(folder.fail("svd cube.hdr --rank 1 -o cube.img", 1).contains("a part of cube.hdr"));
    folder.run("svd cube.hdr --rank 1 -o cube.npz");
}

#[test]
fn export_writes_each_factor_with_the_labels_of_the_file() {
    let folder = Folder::new();
    recording(&folder, "a.edf");
    folder.run("tucker a.edf --channels all --ranks 2,2 -o m.npz");
    assert_eq!(folder.json("export m.npz -o f.csv")["files"], json!(["f_0.csv", "f_1.csv"]));
    let keys = |name| {
        let text = fs::read_to_string(folder.path(name)).unwrap();
        Vec::from_iter(text.lines().take(4).map(|line| line.split(',').next().unwrap().to_owned()))
    };
    assert_eq!(keys("f_0.csv"), ["\"channel\"", "\"Fz\"", "\"Cz\"", "\"HEOG\""]);
    assert_eq!(keys("f_1.csv"), ["\"time (s)\"", "0", "0.01", "0.02"]);
    folder.run("export m.npz -o one.csv --factor 1");
    assert_eq!(keys("one.csv"), keys("f_1.csv"));
    assert!(folder.fail("export m.npz -o x.csv --factor w", 1).contains("factor_0, factor_1"));
    assert!(folder.fail("export m.npz -o m.npz --factor 0", 1).contains("overwrite an input"));
}

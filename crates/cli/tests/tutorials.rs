//! Runs the commands of docs/tutorials.md on planted data, and the EEG flags of other commands.

mod common;

use std::f64::consts::TAU;
use std::path::Path;
use std::sync::Arc;

use common::Folder;
use tenfold::io::Output;
use tenfold::ndarray::{Array1, Array2, Array3, Array4, ArrayView1};
use tenfold::{Axis, AxisKind, Event, Factor, Metadata, Tensor};
use tenfold_tests::gaussian;

const CHANNELS: [&str; 9] = ["Fp1", "Fp2", "Fz", "C3", "C4", "Pz", "O1", "O2", "EOG"];

/// Runs the commands under a heading, and returns the factors of the model and its report.
fn follow(folder: &Folder, heading: &str) -> (Vec<Factor>, String) {
    let text = include_str!("../../../docs/tutorials.md");
    let section = text.split("\n## ").find(|section| section.starts_with(heading)).unwrap();
    let commands = Vec::from_iter(section.lines().filter_map(|line| line.strip_prefix("tenfold ")));
    assert!(commands.len() <= 3);
    commands.iter().for_each(|command| drop(folder.run(command)));
    let ["report", model, "-o", page] = Vec::from_iter(commands.last().unwrap().split(' '))[..]
    else {
        panic!("a tutorial ends with a report");
    };
    let factors = tenfold::load(folder.path(model)).unwrap().components().unwrap();
    (factors, std::fs::read_to_string(folder.path(page)).unwrap())
}

fn write(folder: &Folder, name: &str, x: Tensor<'_>, metadata: Option<Metadata>) {
    let output = Output::create(folder.path(name), &[] as &[&Path]).unwrap();
    output.write_tensor(&x.with_metadata(metadata.map(Arc::new))).unwrap();
}

/// The greatest correlation of `truth` with a component of the factor over `axes`.
fn best_match(factors: &[Factor], axes: &[usize], truth: impl IntoIterator<Item = f64>) -> f64 {
    let standard =
        |values: ArrayView1<'_, f64>| (&values - values.mean().unwrap()) / values.std(0.0);
    let truth = standard(Array1::from_iter(truth).view());
    let factor = factors.iter().find(|factor| factor.axes == axes).unwrap();
    let columns = factor.values.columns().into_iter();
    columns
        .map(|column| standard(column).dot(&truth).abs() / truth.len() as f64)
        .fold(0.0, f64::max)
}

/// A round blob, one of three, on a grid of 24 by 20.
fn blob(k: usize, row: usize, column: usize) -> f64 {
    let (y, x) = [(7.0, 6.0), (16.0, 7.0), (12.0, 14.0)][k];
    (-((row as f64 - y).powi(2) + (column as f64 - x).powi(2)) / 6.0).exp()
}

fn blobs_are_found(factors: &[Factor], axes: &[usize]) -> bool {
    (0..3).all(|k| best_match(factors, axes, (0..480).map(|at| blob(k, at / 20, at % 20))) > 0.9)
}

/// 20 events, 4 s apart. Alpha rises at O1 after each `left`, and the fourth has a jolt.
fn recording() -> Folder {
    let noise = gaussian(&[CHANNELS.len(), 8400], 0);
    let x = Array2::from_shape_fn((CHANNELS.len(), 8400), |(channel, sample)| {
        let is_alpha = CHANNELS[channel] == "O1" && (230..330).contains(&(sample % 800));
        let alpha = if is_alpha { 4.0 * (TAU * sample as f64 / 10.0).sin() } else { 0.0 };
        1e-5 * (noise[[channel, sample]]
            + alpha
            + if (channel, sample) == (0, 1450) { 90.0 } else { 0.0 })
    });
    let event = |n: usize| Event {
        onset: 2.0 + 4.0 * n as f64,
        duration: 0.0,
        label: ["left", "right"][n % 2].into(),
    };
    let channel = Axis {
        labels: CHANNELS.map(String::from).into(),
        ..Axis::new("channel", AxisKind::Channel)
    };
    let (axes, events) = (vec![channel, Axis::time(0.0, 100.0)], (0..20).map(event).collect());
    let folder = Folder::new();
    write(
        &folder,
        "recording.edf",
        x.into(),
        Some(Metadata { axes, events, unit: Some("V".into()), ..Metadata::default() }),
    );
    folder
}

#[test]
fn eeg() {
    let (factors, page) = follow(&recording(), "EEG");
    assert!(best_match(&factors, &[0], (0..8).map(|channel| f64::from(channel == 6))) > 0.9);
    let trials = (0..20).filter(|&n| n != 3).map(|n| f64::from(n % 2 == 0));
    assert!(best_match(&factors, &[3], trials) > 0.9);
    assert_eq!(page.matches("alt=\"scalp map\"").count(), 3);
    assert!(page.contains("peak at 10 Hz") && page.contains("</i>left</span>"));
}

#[test]
fn fmri() {
    let (noise, courses) = (gaussian(&[24, 20, 120], 1), gaussian(&[3, 120], 2));
    let x = Array4::from_shape_fn((24, 20, 1, 120), |(i, j, _, t)| {
        let is_head = (2..22).contains(&i) && (2..18).contains(&j);
        let drift = 50.0 * (t / 30) as f64 * (i as f64).sin() + 0.5 * (t % 30) as f64;
        let activity: f64 = (0..3).map(|k| 10.0 * blob(k, i, j) * courses[[k, t]]).sum();
        noise[[i, j, t]] + if is_head { 1000.0 + drift + activity } else { 0.0 }
    });
    let folder = Folder::new();
    write(&folder, "bold.nii.gz", x.into(), None);
    let (factors, page) = follow(&folder, "fMRI");
    assert!(blobs_are_found(&factors, &[0, 1, 2]));
    assert_eq!(page.matches("alt=\"picture\"").count(), 3);
}

#[test]
fn hyperspectral() {
    let spectrum =
        |k: usize, band: usize| (-(band as f64 - 10.0 * (k + 1) as f64).powi(2) / 30.0).exp();
    let folder = Folder::new();
    let scene = |(i, j, band)| (0..3).map(|k| blob(k, i, j) * spectrum(k, band)).sum::<f64>();
    folder.save("scene.npy", Array3::from_shape_fn((24, 20, 40), scene));
    let (factors, page) = follow(&folder, "Hyperspectral");
    assert!(blobs_are_found(&factors, &[0, 1]));
    assert_eq!(page.matches("alt=\"picture\"").count(), 3);
}

#[test]
fn faces() {
    let (folder, noise) = (Folder::new(), gaussian(&[12, 480], 3));
    for image in 0..12 {
        let (person, shot) = (folder.path(&format!("faces/person{}", image / 6)), image % 6);
        let pixel = |at| {
            (60.0
                + 150.0 * (image / 6) as f64 * blob(0, at / 20, at % 20)
                + 3.0 * noise[[image, at]]) as u8
        };
        let bytes = Vec::from_iter(b"P5 20 24 255\n".iter().copied().chain((0..480).map(pixel)));
        std::fs::create_dir_all(&person).unwrap();
        std::fs::write(person.join(format!("{shot}.pgm")), bytes).unwrap();
    }
    let (factors, page) = follow(&folder, "Faces");
    assert!(best_match(&factors, &[1, 2], (0..480).map(|at| blob(0, at / 20, at % 20))) > 0.9);
    assert!(page.matches("alt=\"picture\"").count() == 6 && page.contains("</i>person1</span>"));
}

#[test]
fn fits_leave_out_the_eog_unless_channels_are_given() {
    let folder = recording();
    let shape = |flags: &str| {
        folder.json(&format!("pca recording.edf --components 2 {flags}"))["input"]["shape"]
            .to_string()
    };
    assert_eq!(shape(""), "[8,8400]");
    assert_eq!(shape("--channels all"), "[9,8400]");
    assert_eq!(shape("--channels EOG,Fz,Pz --band 1:40 --reference average"), "[3,8400]");
    assert_eq!(shape("--epochs left --window -0.5:1"), "[8,151,10]");
    assert_eq!(folder.json("info recording.edf")["shape"][0], 9);
}

#[test]
fn no_output_replaces_an_input() {
    let folder = recording();
    std::fs::write(folder.path("cap.csv"), "Fz\nPz\n").unwrap();
    let message = folder.fail("tfr recording.edf --freqs 10 --montage cap.csv -o cap.csv", 1);
    assert!(message.contains("overwrite an input"), "{message}");
    folder.run("svd recording.edf --rank 2 -o model.npz");
    assert!(folder.fail("report model.npz -o model.npz", 1).contains("overwrite an input"));
    folder.run("report model.npz");
    assert!(folder.path("model.html").exists());
}

//! `pca`, `running-pca`, `ica`, `mwca` and `demo`.

mod common;

use common::Folder;
use tenfold::io::Output;
use tenfold::ndarray::{Array2, ArrayD, Axis, Ix2, array, s};
use tenfold::{AxisKind, Metadata, Selection, Tensor};
use tenfold_tests::{gaussian, relative_distance};

fn read(folder: &Folder, name: &str) -> ArrayD<f64> {
    tenfold::open(folder.path(name), &Selection::default()).unwrap().to_array().unwrap()
}

#[test]
fn pca_writes_scores_and_its_running_form_agrees() {
    let (folder, x) = (Folder::new(), gaussian(&[600, 4], 0) * array![5.0, 3.0, 1.0, 1.0]);
    folder.save("x.npy", &x);
    folder.save("more.npy", gaussian(&[50, 4], 1));
    folder.save("first.npy", x.slice(s![..200, ..]));
    folder.save("rest.npy", x.slice(s![200.., ..]));
    let whole = folder.json("pca x.npy --components auto --scores scores.npy");
    let scores = read(&folder, "scores.npy");
    assert_eq!(scores.shape(), [600, 2]);
    let variance = whole["explained_variance"][0].as_f64().unwrap();
    assert!((scores.var_axis(Axis(0), 1.0)[0] / variance - 1.0).abs() < 1e-5);

    for step in [
        "add a.npz first.npy",
        "add a.npz more.npy",
        "add b.npz rest.npy",
        "merge a.npz b.npz",
        "remove a.npz more.npy",
    ] {
        folder.run(&format!("running-pca {step}"));
    }
    let running = folder.json("running-pca fit a.npz --components 2");
    assert!((running["explained_variance"][0].as_f64().unwrap() / variance - 1.0).abs() < 1e-5);
    assert!(folder.fail("running-pca remove b.npz x.npy", 1).contains("cannot remove 600"));
    folder.fail("pca x.npy --components many", 2);
}

#[test]
fn ica_writes_sources_and_cleaned_data() {
    let waves = Array2::from_shape_fn((2, 4000), |(k, t)| (t as f64 * [0.05, 0.37][k]).sin());
    let folder = Folder::new();
    folder.save("x.npy", array![[3.0, 1.0], [3.0, -1.0]].dot(&waves));
    let text = folder.run("ica x.npy --remove 0 --cleaned clean.npy --sources sources.npy");
    assert!(text.contains("strongest at"));
    let fast = array![[0.0, 1.0], [0.0, -1.0]].dot(&waves);
    assert!(relative_distance(&read(&folder, "clean.npy"), &fast) < 0.03);
    assert_eq!(read(&folder, "sources.npy").shape(), [2, 4000]);

    assert!(folder.fail("ica x.npy --remove 0 --cleaned x.npy", 1).contains("overwrite"));
    assert!(folder.fail("ica x.npy -o out.npz --sources ./out.npz", 1).contains("share one file"));
    folder.fail("ica x.npy --remove 0", 2);

    folder.save("mask.npy", Array2::<u8>::ones((2, 4000)));
    for flags in ["ica x.npy --sources", "pca x.npy --mode 0 --scores"] {
        let message = folder.fail(&format!("{flags} mask.npy --mask mask.npy"), 1);
        assert!(message.contains("overwrite an input"), "{message}");
    }
}

#[test]
fn an_edf_file_is_cleaned_at_its_own_rank() {
    let waves =
        Array2::from_shape_fn((4, 5000), |(k, t)| (t as f64 * [0.05, 0.37, 0.83, 1.9][k]).sin());
    let x = gaussian(&[4, 4], 3).into_dimensionality::<Ix2>().unwrap().dot(&waves) * 2e-5;
    let labels = ["Fp1", "Cz", "Pz", "Oz"].map(String::from).to_vec();
    let channel = tenfold::Axis { labels, ..tenfold::Axis::new("channel", AxisKind::Channel) };
    let axes = vec![channel, tenfold::Axis::time(0.0, 250.0)];
    let metadata = Metadata { axes, unit: Some("V".into()), ..Metadata::default() };
    let referenced = Tensor::from(&x - x.mean_axis(Axis(0)).unwrap());
    let folder = Folder::new();
    let output = Output::create(folder.path("x.edf"), &[] as &[&str]).unwrap();
    output.write_tensor(&referenced.with_metadata(Some(metadata.into()))).unwrap();

    let result = folder.json("ica x.edf --remove 0,1,2 --cleaned clean.edf --sources sources.edf");
    assert_eq!(result["arrays"]["unmixing"], serde_json::json!([3, 4]));
    let cleaned = tenfold::open(folder.path("clean.edf"), &Selection::default()).unwrap();
    assert_eq!(cleaned.metadata().unwrap().axes[0].labels[1], "Cz");
    assert!(read(&folder, "clean.edf").std_axis(Axis(1), 0.0).sum() < 1e-7);
    assert!((read(&folder, "sources.edf").std(0.0) - 1.0).abs() < 1e-3);

    let last_two = folder.run("ica x.edf --select 2:");
    assert!(!last_two.contains("Fp1") && !last_two.contains("Cz"), "{last_two}");
    assert!(last_two.contains("Pz") || last_two.contains("Oz"), "{last_two}");

    folder.run("ica x.edf --scale 0 --remove 0,1,2 --cleaned scaled.npy");
    assert!(read(&folder, "scaled.npy").std_axis(Axis(1), 0.0).sum() < 1e-7);
}

#[test]
fn mwca_takes_a_method_for_each_mode() {
    let folder = Folder::new();
    folder.save("x.npy", gaussian(&[6, 7, 8], 2));
    let result = folder.json("mwca x.npy --ranks 2,3,8 --methods pca,NMF,none");
    assert_eq!(result["arrays"]["core"], serde_json::json!([2, 3, 8]));
    assert!(folder.fail("mwca x.npy --ranks 2 --methods pca,ica", 1).contains("needs 3 methods"));
}

#[test]
fn the_demo_finds_what_it_planted() {
    let folder = Folder::new();
    let text = folder.run("demo -o demo.npz");
    for rhythm in ["alpha", "blinks", "theta", "beta"] {
        let line = text.lines().find(|line| line.starts_with(rhythm)).unwrap();
        let words = Vec::from_iter(line.split_whitespace());
        assert_eq!(words[1..4], words[4..7]);
        assert!(words[7..].iter().all(|cosine| cosine.parse::<f64>().unwrap() > 0.98), "{line}");
    }
    let metadata = tenfold::load(folder.path("demo.npz")).unwrap().input.metadata.unwrap();
    assert_eq!(metadata.axes[0].labels[9], "Cz");
    assert_eq!(folder.json("demo")["method"], "mwca");
}

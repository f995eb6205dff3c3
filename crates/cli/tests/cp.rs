//! `cp`, `rank` and `transform`.

mod common;

use common::Folder;
use serde_json::json;
use tenfold::ndarray::{Array3, s};

/// Of rank 2, with one hole.
fn tensor() -> Array3<f32> {
    let mut x = Array3::from_shape_fn((9, 8, 7), |(i, j, k)| (20 + i * j * k) as f32);
    x[[2, 3, 4]] = f32::NAN;
    x
}

fn read(folder: &Folder, name: &str) -> tenfold::ndarray::ArrayD<f64> {
    tenfold::open(folder.path(name), &Default::default()).unwrap().to_array().unwrap()
}

#[test]
fn a_model_fills_holes_resumes_and_takes_new_data() {
    let (folder, x) = (Folder::new(), tensor());
    folder.save("x.npy", &x);
    folder.save("new.npy", x.slice(s![..4, .., ..]));
    let fitted = folder.json("cp x.npy --rank 2 --restarts 4 -o model.npz");
    assert_eq!((&fitted["missing"], &fitted["converged"]), (&json!(1), &json!(true)));
    assert_eq!(fitted["weights"].as_array().unwrap().len(), 2);
    folder.run("reconstruct model.npz -o filled.npy");
    assert!((read(&folder, "filled.npy")[[2, 3, 4]] - 44.0).abs() < 0.01);
    let resumed = folder.json("cp x.npy --rank 2 --init model.npz --max-iter 1 --tol 0");
    assert!(resumed["relative_error"].as_f64().unwrap() < 1e-4);
    assert_eq!(folder.json("transform model.npz new.npy -o features.npy")["shape"], json!([4, 2]));
    assert!(folder.fail("transform model.npz x.npy -o features.npy", 1).contains("give the mode"));
}

#[test]
fn nonnegative_takes_all_modes_or_a_list() {
    let folder = Folder::new();
    folder.save("x.npy", tensor());
    assert_eq!(folder.json("cp --nonnegative x.npy --rank 2")["nonnegative"], json!([0, 1, 2]));
    assert_eq!(folder.json("cp x.npy --rank 2 --nonnegative=0,2")["nonnegative"], json!([0, 2]));
    assert_eq!(
        folder.json("tucker x.npy --ranks 2 --nonnegative")["settings"]["nonnegative"],
        true
    );
    assert!(folder.fail("cp x.npy --rank 2 --nonnegative=5", 1).contains("no mode 5"));
    assert!(folder.fail("tucker x.npy --error 0.1 --nonnegative", 1).contains("give ranks"));
}

#[test]
fn rank_prints_a_table_and_a_recommendation() {
    let folder = Folder::new();
    folder.save("x.npy", tensor());
    let survey = folder.json("rank x.npy --up-to 3");
    assert_eq!((&survey["recommended"], survey["table"].as_array().unwrap().len()), (&json!(2), 3));
    assert!(folder.run("rank x.npy --up-to 3").contains("core consistency"));
}

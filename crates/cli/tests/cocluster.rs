//! `tenfold cocluster` and `tenfold select-features`.

mod common;

use common::Folder;
use serde_json::json;
use tenfold::ndarray::s;
use tenfold_tests::gaussian;

/// A folder whose `x.npy` has one block, and -99 in a cell of it.
fn planted() -> Folder {
    let mut x = gaussian(&[60, 30], 0);
    x.slice_mut(s![..6, 10..16]).mapv_inplace(|value| value + 7.0);
    x[[2, 12]] = -99.0;
    let folder = Folder::new();
    folder.save("x.npy", x);
    folder
}

#[test]
fn coclusters_are_printed_and_saved() {
    let folder = planted();
    let result = folder.json("cocluster x.npy --missing=-99 --detector hough -o model.npz");
    let found = &result["coclusters"][0];
    assert_eq!(found["indices"], json!([[0, 1, 2, 3, 4, 5], [10, 11, 12, 13, 14, 15]]));
    assert_eq!((&found["kind"], &found["labels"]), (&json!("constant"), &json!([null, null])));
    assert!(found["score"].as_f64().unwrap() > 20.0);
    let text = folder.run("info model.npz");
    assert!(text.contains("6 x 6, constant") && text.contains("mode 1: 10, 11, 12"), "{text}");
    folder.fail("cocluster x.npy --detector other", 2);
}

#[test]
fn classes_come_from_a_text_file_that_is_never_overwritten() {
    let folder = planted();
    let classes = format!("\u{feff}{}\r\n{}", "ill\r\n".repeat(6), "well \r\n".repeat(54));
    std::fs::write(folder.path("classes.txt"), &classes).unwrap();
    let result = folder.json("select-features x.npy --classes classes.txt --missing=-99");
    assert_eq!(result["indices"], json!([10, 11, 12, 13, 14, 15]));

    let message = folder.fail("select-features x.npy --classes classes.txt --mode 1", 1);
    assert!(message.contains("30 samples, but there are classes for 60"), "{message}");
    folder.fail("select-features x.npy --classes classes.txt -o classes.txt", 1);
    assert_eq!(std::fs::read_to_string(folder.path("classes.txt")).unwrap(), classes);
}

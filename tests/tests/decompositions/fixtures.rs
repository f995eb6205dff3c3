//! Model files of every format version, which must open whole for ever.

use std::path::{Path, PathBuf};

use tenfold::{Model, Record};
use tenfold_tests::relative_distance;

use crate::rebuilt;

fn version_1(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("fixtures/v1").join(name)
}

#[track_caller]
fn assert_nothing_is_lost(stored: &Record<'_>, loaded: &Record<'_>) {
    for (name, array) in &stored.arrays {
        let again = loaded.get(name).unwrap_or_else(|| panic!("`{name}` is lost"));
        assert_eq!(again.to_array::<f64>().unwrap(), array.to_array::<f64>().unwrap(), "{name}");
    }
    for (name, value) in &stored.meta {
        assert_eq!(loaded.meta.get(name), Some(value), "{name}");
    }
}

#[test]
fn each_kind_of_model_opens_whole() {
    let input = tenfold::open(version_1("input.npy"), &Default::default())
        .unwrap()
        .to_array::<f64>()
        .unwrap();
    for method in tenfold::Entry::names() {
        let path = version_1(&format!("{method}.npz"));
        let model = tenfold::load(&path).unwrap();
        assert_eq!(model.method, method);
        assert_nothing_is_lost(&tenfold::io::read_model(&path).unwrap(), &model.to_record());
        if let Some(error) =
            model.report.fit.relative_error.filter(|_| Model::shape(&*model.model).is_some())
        {
            assert!(
                (relative_distance(&rebuilt(&model), &input) / error - 1.0).abs() < 1e-3,
                "{model}"
            );
        }
    }
}

#[test]
fn a_prepared_model_undoes_its_steps() {
    let input = tenfold::open(version_1("input.npy"), &Default::default())
        .unwrap()
        .to_array::<f64>()
        .unwrap();
    let (path, selected) = (version_1("prepared.npz"), input.slice(ndarray::s![..4, .., ..]));
    let model = tenfold::load(&path).unwrap();
    assert_nothing_is_lost(&tenfold::io::read_model(&path).unwrap(), &model.to_record());
    assert!(relative_distance(&rebuilt(&model), &selected) < 1e-5);
}

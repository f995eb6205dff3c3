//! Coclustering and feature selection, against planted truth.

use std::sync::Arc;

use ndarray::{Array2, ArrayD, Axis, Dimension};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_pcg::Pcg64;
use tenfold::{
    Cocluster, CoclusterKind as Kind, CoclusterSettings, Coclustering, Detector, FeatureSettings,
    Metadata, Options, Tensor,
};
use tenfold_tests::{every_device, gaussian, test_data, uniform};

type Indices = Vec<Vec<usize>>;

/// `side` scattered indices of each mode, from place `first` of one fixed order.
fn scattered(shape: &[usize], first: usize, side: usize) -> Indices {
    let of_mode = |&len: &usize| {
        let mut order = Vec::from_iter(0..len);
        order.shuffle(&mut Pcg64::seed_from_u64(len as u64));
        order[first..first + side].sort_unstable();
        order[first..first + side].to_vec()
    };
    shape.iter().map(of_mode).collect()
}

/// Adds a pattern of the places within the block.
fn plant(x: &mut ArrayD<f64>, block: &Indices, pattern: impl Fn(&[usize]) -> f64) {
    for place in ndarray::indices(Vec::from_iter(block.iter().map(Vec::len))) {
        let index = Vec::from_iter(block.iter().zip(place.slice()).map(|(all, &at)| all[at]));
        x[&index[..]] += pattern(place.slice());
    }
}

/// An effect from 0.5 to 1.5, which differs between modes.
fn effect(place: &[usize], mode: usize) -> f64 {
    0.5 + ((place[mode] + 1) as f64 * (0.618 + 0.13 * mode as f64)).fract()
}

fn pattern(kind: Kind, place: &[usize]) -> f64 {
    let effects = (0..place.len()).map(|mode| effect(place, mode));
    let signed =
        |mode: usize| effect(place, mode) * if place[mode].is_multiple_of(2) { 1.0 } else { -1.0 };
    match kind {
        Kind::Constant => -6.0,
        Kind::ConstantAlong => 6.0 * effect(place, 0),
        Kind::Additive => effects.map(|effect| 20.0 * (effect - 1.0)).sum(),
        Kind::Multiplicative => 6.0 * (0..place.len()).map(signed).product::<f64>(),
        Kind::Linear => {
            let rest = place[1..].iter().fold(0.0, |number, &at| 8.0 * number + at as f64);
            5.0 * signed(0) * signed(1) + 6.0 * rest.cos()
        }
    }
}

fn find<'a>(x: impl Into<Tensor<'a>>) -> Vec<Cocluster> {
    tenfold::cocluster(x, &Default::default(), &Options::default()).unwrap().model.coclusters
}

fn sorted_blocks(found: Vec<Cocluster>) -> Vec<Indices> {
    let mut blocks = Vec::from_iter(found.into_iter().map(|found| found.indices));
    blocks.sort();
    blocks
}

#[test]
fn both_detectors_find_and_name_every_kind() {
    let kinds =
        [Kind::Constant, Kind::ConstantAlong, Kind::Additive, Kind::Multiplicative, Kind::Linear];
    for (shape, side) in [(&[150, 70][..], 14), (&[30, 25, 20], 8)] {
        for (seed, kind) in kinds.into_iter().enumerate() {
            let (mut x, block) = (gaussian(shape, seed as u64), scattered(shape, 0, side));
            plant(&mut x, &block, |place| pattern(kind, place));
            for detector in [Detector::Lga, Detector::Hough] {
                let settings = CoclusterSettings { detector, ..Default::default() };
                let model = tenfold::cocluster(&x, &settings, &Options::default()).unwrap();
                let found = Vec::from_iter(model.coclusters.iter().map(|c| (c.kind, &c.indices)));
                assert_eq!(found, [(kind, &block)], "{detector:?} in {shape:?}");
                assert!((model.coclusters[0].noise - 1.0).abs() < 0.25);
            }
        }
    }
}

#[test]
fn overlapping_blocks_stay_apart() {
    for (shape, side, step) in [(&[200, 80][..], 14, 10), (&[16, 15, 14, 13], 5, 3)] {
        for seed in 1..=4 {
            let mut x = gaussian(shape, seed);
            let mut blocks = Vec::from_iter((0..3).map(|k| scattered(shape, k * step, side)));
            blocks.iter().for_each(|block| plant(&mut x, block, |_| 5.0));
            blocks.sort();
            assert_eq!(sorted_blocks(find(&x)), blocks, "seed {seed}");
        }
    }
}

#[test]
fn a_large_block_is_not_taken_for_offsets_nor_offsets_for_a_block() {
    let (mut x, block) = (gaussian(&[90, 80], 2), scattered(&[90, 80], 0, 35));
    plant(&mut x, &block, |_| 5.0);
    assert_eq!(sorted_blocks(find(&x)), [block]);

    let mut x = gaussian(&[150, 60], 3) + gaussian(&[150, 1], 4) * 3.0 + gaussian(&[60], 5) * 9.0;
    assert_eq!(find(&x), []);
    let block = scattered(x.shape(), 0, 10);
    plant(&mut x, &block, |_| 5.0);
    assert_eq!(sorted_blocks(find(&x)), [block]);
}

#[test]
fn noise_of_any_distribution_has_none() {
    let shapes: [&[usize]; 4] = [&[120, 50], &[900, 7], &[20, 15, 10], &[3, 2]];
    let quantiles: [fn(f64) -> f64; 6] = [
        |u| 1e9 + u,
        |u| -1e-12 * u.ln(),
        |u| (std::f64::consts::PI * (u - 0.5)).tan(),
        |u| (4.0 * u).floor(),
        |u| (u - 0.7).max(0.0),
        |_| 7.0,
    ];
    for (seed, quantile) in quantiles.into_iter().enumerate() {
        for shape in shapes {
            assert_eq!(find(uniform(shape, seed as u64).mapv(quantile)), [], "{seed} {shape:?}");
        }
    }
}

#[test]
fn device_limit_layout_offset_and_holes_change_nothing() {
    let (mut x, block) = (gaussian(&[30, 20, 25], 6), scattered(&[30, 20, 25], 0, 7));
    plant(&mut x, &block, |place| pattern(Kind::Multiplicative, place));
    x.zip_mut_with(&uniform(&[30, 20, 25], 7), |value, &u| {
        *value = if u < 0.1 { f64::NAN } else { (*value + 1e4) * 1e-9 };
    });
    for options in every_device() {
        let options = Options { memory_limit: Some(1 << 20), ..options };
        let model = tenfold::cocluster(&x, &Default::default(), &options).unwrap();
        assert_eq!(sorted_blocks(model.model.coclusters), std::slice::from_ref(&block));
    }
    assert_eq!(find(&x), find(&x));
    let turned = vec![block[2].clone(), vec![0], block[1].clone(), block[0].clone()];
    assert_eq!(sorted_blocks(find(x.t().insert_axis(Axis(1)))), [turned]);
}

#[test]
fn the_least_memory_limit_gives_the_same_coclusters() {
    for (shape, side) in [(&[700, 90][..], 14), (&[50, 45, 40], 8)] {
        let mut x = gaussian(shape, 12);
        for (k, kind) in [Kind::Constant, Kind::Multiplicative].into_iter().enumerate() {
            plant(&mut x, &scattered(shape, k * side, side), |place| pattern(kind, place));
        }
        let options = Options { memory_limit: Some(64 << 10), ..Options::default() };
        let limited = tenfold::cocluster(&x, &Default::default(), &options).unwrap();
        assert_eq!(limited.coclusters.len(), 2);
        assert_eq!(limited.coclusters, find(&x));
    }
}

#[test]
fn labels_and_pictures_survive_the_model_file() {
    let (mut x, block) = (gaussian(&[200, 30], 8), vec![Vec::from_iter(20..80), vec![2, 3, 5, 7]]);
    plant(&mut x, &block, |_| 8.0);
    let labels = Vec::from_iter((0..30).map(|column| format!("c{column}")));
    let axes = vec![Default::default(), tenfold::Axis { labels, ..Default::default() }];
    let x = Tensor::from(x).with_metadata(Some(Arc::new(Metadata { axes, ..Default::default() })));
    let model = tenfold::cocluster(&x, &Default::default(), &Options::default()).unwrap();
    let found = &model.coclusters[0];
    assert_eq!(found.labels, [None, Some(["c2", "c3", "c5", "c7"].map(String::from).to_vec())]);
    assert!(model.to_string().contains("mode 1: c2, c3, c5, c7"));
    assert_eq!(found.picture.dim(), (48, 4));
    assert!((found.picture.mean().unwrap() - 8.0).abs() < 0.3);

    let folder = tempfile::tempdir().unwrap();
    model.save(folder.path().join("model.npz")).unwrap();
    let loaded = tenfold::load(folder.path().join("model.npz")).unwrap();
    assert_eq!(loaded.downcast::<Coclustering>().unwrap().coclusters, model.coclusters);
}

#[test]
fn yeast_has_a_tight_cocluster_until_its_columns_are_shuffled() {
    let Some(path) = test_data("real/genes/yeast_tavazoie.txt") else { return };
    let text = std::fs::read_to_string(path).unwrap();
    let number = |word: &str| if word == "-1" { f64::NAN } else { word.parse().unwrap() };
    let mut x =
        Array2::from_shape_vec((2884, 17), text.split_whitespace().map(number).collect()).unwrap();
    let is_tight = |found: &Cocluster| {
        let mut block = x.select(Axis(0), &found.indices[0]).select(Axis(1), &found.indices[1]);
        for axis in [Axis(0), Axis(1)] {
            block -= &block.mean_axis(axis).unwrap().insert_axis(axis);
        }
        block.nrows() >= 100 && block.ncols() >= 8 && block.pow2().mean().unwrap() <= 300.0
    };
    assert!(find(&x).iter().any(is_tight));

    let mut rng = Pcg64::seed_from_u64(0);
    for mut column in x.columns_mut() {
        let mut values = column.to_vec();
        values.shuffle(&mut rng);
        column.assign(&ndarray::aview1(&values));
    }
    assert_eq!(find(&x), []);
}

#[test]
fn features_that_mark_a_class_are_selected_on_any_scale() {
    let mut x = gaussian(&[60, 100], 9);
    let marks = [vec![3, 50], vec![7, 8, 9, 60, 61, 99], vec![20, 21]];
    for (class, features) in marks.iter().enumerate() {
        plant(&mut x, &vec![(class..60).step_by(3).collect(), features.clone()], |_| 4.0);
    }
    x = x * (gaussian(&[100], 10) * 2.0).exp() + gaussian(&[100], 11) * 100.0;
    x[[4, 7]] = f64::NAN;
    let settings = FeatureSettings { keep: 0.1, ..FeatureSettings::new((0..60).map(|i| i % 3)) };
    let expected = [3, 7, 8, 9, 20, 21, 50, 60, 61, 99];
    for options in every_device() {
        assert_eq!(tenfold::select_features(&x, &settings, &options).unwrap().indices, expected);
    }
    let images = x.into_shape_with_order((60, 10, 10)).unwrap().permuted_axes([1, 2, 0]);
    let settings = FeatureSettings { mode: 2, ..settings };
    let selection = tenfold::select_features(&images, &settings, &Options::default()).unwrap();
    assert_eq!(selection.indices, expected);
}

#[test]
fn bad_input_is_named() {
    let (x, options) = (gaussian(&[4, 3], 0), Options::default());
    let refusal = |x: &ArrayD<f64>, max_coclusters| {
        let settings = CoclusterSettings { max_coclusters, ..Default::default() };
        tenfold::cocluster(x, &settings, &options).unwrap_err().to_string()
    };
    assert!(refusal(&gaussian(&[9, 1], 0), 5).contains("two or more modes"));
    assert!(refusal(&gaussian(&[9, 0], 0), 5).contains("empty"));
    assert!(refusal(&(&x / 0.0), 5).contains("inf"));
    assert!(refusal(&x, 101).contains("from 1 to 100"));

    let refusal = |classes: &[u8], keep| {
        let settings = FeatureSettings { keep, ..FeatureSettings::new(classes) };
        tenfold::select_features(&x, &settings, &options).unwrap_err().to_string()
    };
    assert!(refusal(&[0, 1, 1], 0.5).contains("4 samples, but there are classes for 3"));
    assert!(refusal(&[1, 1, 1, 1], 0.5).contains("two or more classes"));
    assert!(refusal(&[0, 0, 1, 1], 1.5).contains("keep"));
}

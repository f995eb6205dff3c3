//! Preparation against the same steps on plain arrays, and its undoing.

use ndarray::{Array1, Array3, ArrayD, Axis, s};
use tenfold::{
    Mask, Options, Preparation, Runs, SvdSettings, TuckerSettings, prepare, svd, tucker,
};
use tenfold_tests::{every_device, gaussian, relative_distance, stored_in};

use crate::{assert_refused, rebuilt};

const ORDERS: [[usize; 4]; 3] = [[0, 1, 2, 3], [3, 2, 1, 0], [1, 3, 0, 2]];

fn with(prepare: Preparation) -> Options {
    Options { prepare, ..Options::default() }
}

fn prepared(x: &ArrayD<f64>, preparation: Preparation) -> ArrayD<f64> {
    prepare(x, &with(preparation)).unwrap().to_array().unwrap()
}

/// Voxels of 4 x 5 x 3 by 70 volumes, on a large offset.
fn scan() -> ArrayD<f64> {
    gaussian(&[4, 5, 3, 70], 0) + 1e6
}

fn brain() -> Array3<u8> {
    Array3::from_shape_fn((4, 5, 3), |(x, y, z)| ((x + 2 * y + z) % 3 > 0).into())
}

#[test]
fn centring_and_scaling_follow_their_definitions() {
    let mut x = scan();
    x.index_axis_mut(Axis(1), 2).fill(0.1);
    for (order, mode) in ORDERS.iter().flat_map(|order| [(order, 0), (order, 3)]) {
        let mut expected = &x - &x.mean_axis(Axis(mode)).unwrap().insert_axis(Axis(mode));
        for mut slice in expected.axis_iter_mut(Axis(1)) {
            let size = slice.powi(2).mean().unwrap().sqrt();
            slice *= if size > 1e-9 { size.recip() } else { 0.0 };
        }
        let found = prepared(
            &stored_in(&x, order),
            Preparation { center: vec![mode], scale: vec![1], ..Default::default() },
        );
        assert!(relative_distance(&found, &expected) < 1e-8);
    }
}

#[test]
fn each_run_loses_its_own_line_over_what_is_observed() {
    let lines = ArrayD::from_shape_fn(vec![4, 5, 3, 70], |index| {
        let (voxel, time) = ((index[0] * 15 + index[1] * 3 + index[2]) as f64, index[3] as f64);
        if time < 30.0 { voxel * time } else { 500.0 - time + voxel }
    });
    let detrend = || Preparation {
        missing: Some(-1e9),
        detrend: Some(3),
        runs: Some(Runs::Lengths(vec![30, 40])),
        ..Default::default()
    };
    let mut holed = lines.clone();
    holed.slice_mut(s![1, .., .., 3..20]).fill(-1e9);
    for order in &ORDERS {
        let found = prepared(&stored_in(&holed, order), detrend());
        assert!(found.iter().zip(&holed).all(|(left, &value)| if value == -1e9 {
            left.is_nan()
        } else {
            left.abs() < 1e-9
        }));
        let found = prepared(&stored_in(&(&lines + scan()), order), detrend());
        let run: ndarray::ArrayView1<f64> = found.slice(s![2, 1, 0, 30..]);
        assert!(
            run.sum().abs() < 1e-7
                && (Array1::<f64>::range(0.0, 40.0, 1.0) * run).sum().abs() < 1e-5
                && run.std(0.0) > 0.5
        );
    }
}

#[test]
fn masks_and_groups_keep_voxels_in_c_order() {
    let x = scan();
    let voxels = x.to_shape((60, 70)).unwrap();
    let kept = Vec::from_iter(
        brain().iter().enumerate().filter_map(|(voxel, &flag)| (flag > 0).then_some(voxel)),
    );
    for order in &ORDERS {
        let mut x = stored_in(&x, order);
        assert_eq!(
            prepared(&x, Preparation { group: vec![0, 1, 2], ..Default::default() }),
            voxels.view().into_dyn()
        );
        let expected =
            voxels.select(Axis(0), &kept).insert_axis(Axis(1)).insert_axis(Axis(1)).into_dyn();
        assert_eq!(
            prepared(
                &x,
                Preparation { mask: Some(Mask::Given(brain().into())), ..Default::default() }
            ),
            expected
        );
        ndarray::Zip::from(&mut x)
            .and_broadcast(&brain().insert_axis(Axis(3)).into_dyn())
            .for_each(|value, &flag| *value *= if flag > 0 { 1.0 } else { 0.01 });
        assert_eq!(
            prepared(&x, Preparation { mask: Some(Mask::Auto), ..Default::default() }),
            expected
        );
    }
}

#[test]
fn a_mask_of_entries_and_a_marker_make_holes() {
    let x = ndarray::array![[1.0f32, -99.9], [3.0, 4.0]];
    let mask = Some(Mask::Given(ndarray::array![[1u8, 1], [0, 1]].into()));
    let found =
        prepare(&x, &with(Preparation { missing: Some(-99.9), mask, ..Default::default() }))
            .unwrap();
    assert_eq!(
        Vec::from_iter(found.to_array::<f32>().unwrap().iter().map(|value| value.is_nan())),
        [false, true, true, false]
    );
}

#[test]
fn a_saved_model_undoes_every_step() {
    let folder = tempfile::tempdir().unwrap();
    let expected = (scan() * brain().mapv(f64::from).insert_axis(Axis(3)))
        .slice(s![1.., .., .., 10..60])
        .to_owned();
    for (order, options) in ORDERS.iter().zip(every_device()) {
        let prepare = Preparation {
            select: ["1:", ":", ":", "10:-10"].map(|span| span.parse().unwrap()).into(),
            mask: Some(Mask::Given(brain().into())),
            detrend: Some(3),
            runs: Some(Runs::Count(2)),
            center: vec![0],
            scale: vec![0],
            group: vec![0, 1, 2],
            ..Default::default()
        };
        let model = tucker(
            stored_in(&scan(), order),
            &TuckerSettings::ranks([30, 50]),
            &Options { prepare, ..options },
        )
        .unwrap();
        model.save(folder.path().join("model.npz")).unwrap();
        let model = tenfold::load(folder.path().join("model.npz")).unwrap();
        assert!((rebuilt(&model) - &expected).iter().all(|gap| gap.abs() < 1e-4));
        let block = model
            .block(&[1..3, 2..3, 0..2, 20..31], &Options::default())
            .unwrap()
            .to_array::<f64>()
            .unwrap();
        assert!(
            (block - expected.slice(s![1..3, 2..3, 0..2, 20..31]))
                .iter()
                .all(|gap| gap.abs() < 1e-4)
        );
    }
}

#[test]
fn components_are_put_back_among_all_the_voxels() {
    let options = with(Preparation {
        mask: Some(Mask::Given(brain().into())),
        center: vec![3],
        ..Default::default()
    });
    let model =
        svd(scan(), &SvdSettings { mode: 3.into(), ..SvdSettings::new(2) }, &options).unwrap();
    let maps = &model.components().unwrap()[1];
    assert_eq!((&maps.axes[..], maps.values.dim()), (&[0, 1, 2][..], (60, 2)));
    assert!(
        maps.values
            .column(0)
            .iter()
            .zip(&brain())
            .all(|(&value, &flag)| (value != 0.0) == (flag > 0))
    );
    assert_eq!(
        Vec::from_iter(maps.values.column(1).iter().copied().filter(|&value| value != 0.0)),
        model.vt.row(1).to_vec()
    );
}

#[test]
fn bad_preparation_is_named() {
    let refused = |preparation, words| assert_refused(prepare(scan(), &with(preparation)), words);
    refused(Preparation { center: vec![4], ..Default::default() }, &["no mode 4"]);
    refused(
        Preparation { select: vec![(2..9).into()], ..Default::default() },
        &["2:9", "length 4"],
    );
    refused(
        Preparation { detrend: Some(3), runs: Some(Runs::Count(4)), ..Default::default() },
        &["70", "4 equal runs"],
    );
    refused(Preparation { group: vec![0, 2], ..Default::default() }, &["neighbouring"]);
    refused(
        Preparation { mask: Some(Mask::Given(gaussian(&[5, 4], 0).into())), ..Default::default() },
        &["5 x 4 mask"],
    );
    refused(
        Preparation {
            mask: Some(Mask::Given(Array3::<u8>::zeros((4, 5, 3)).into())),
            ..Default::default()
        },
        &["keeps nothing"],
    );
}

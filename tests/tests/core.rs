//! Core's views, held against ndarray's on random shapes.

use ndarray::{ArrayD, ArrayViewD, Axis, Slice};
use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::{Config, RngSeed};
use tenfold_core::{Access, Budget, ElementType, Monitor, Runs, Source, Store, Tensor};
use tenfold_tests::{relative_distance, uniform};

/// Whole numbers, so that every float type holds them.
fn arrays() -> impl Strategy<Value = ArrayD<i16>> {
    (vec(1..6usize, 1..5), any::<u64>())
        .prop_map(|(shape, seed)| uniform(&shape, seed).mapv(|v| (v * 2000.0 - 1000.0) as i16))
}

/// A way to see a tensor. Each holds choices for as many axes as there may be.
#[derive(Clone, Debug)]
enum Step {
    Slice([(Index, Index); 4]),
    Permute([u8; 4]),
    Reorder([u8; 4]),
    Shift(i8, i8),
    ShiftAlong(Index, u64),
    Negate,
    Spool { to_file: bool },
}

fn steps() -> impl Strategy<Value = Vec<Step>> {
    let step = prop_oneof![
        any::<[(Index, Index); 4]>().prop_map(Step::Slice),
        any::<[u8; 4]>().prop_map(Step::Permute),
        any::<[u8; 4]>().prop_map(Step::Reorder),
        (any::<i8>(), -2..3i8).prop_map(|(offset, gain)| Step::Shift(offset, gain)),
        any::<(Index, u64)>().prop_map(|(mode, seed)| Step::ShiftAlong(mode, seed)),
        Just(Step::Negate),
        any::<bool>().prop_map(|to_file| Step::Spool { to_file }),
    ];
    vec(step, 1..6)
}

fn sorted_axes(keys: [u8; 4], ndim: usize) -> Vec<usize> {
    let mut axes = Vec::from_iter(0..ndim);
    axes.sort_by_key(|&axis| keys[axis]);
    axes
}

fn take(step: Step, x: &Tensor<'static>, mut array: ArrayD<f64>) -> (Tensor<'static>, ArrayD<f64>) {
    match step {
        Step::Slice(choices) => {
            let range = |(&len, (start, count)): (&usize, (Index, Index))| {
                let start = start.index(len);
                start..start + 1 + count.index(len - start)
            };
            let ranges = Vec::from_iter(x.shape().iter().zip(choices).map(range));
            array.slice_each_axis_inplace(|axis| ranges[axis.axis.0].clone().into());
            (x.slice(&ranges).unwrap(), array)
        }
        Step::Permute(keys) => {
            let axes = sorted_axes(keys, x.ndim());
            (x.permuted(&axes).unwrap(), array.permuted_axes(axes))
        }
        Step::Reorder(keys) => {
            let order = sorted_axes(keys, x.ndim());
            let reordered = x.reordered(&order).unwrap();
            assert_eq!(reordered.layout().order(), order);
            (reordered, array)
        }
        Step::Shift(offset, gain) => {
            let (offset, gain) = (f64::from(offset), f64::from(gain));
            (x.shifted(offset, gain), (array - offset) * gain)
        }
        Step::ShiftAlong(mode, seed) => {
            let mode = mode.index(x.ndim());
            let chances = uniform(&[x.shape()[mode]], seed);
            let offsets = Vec::from_iter(chances.iter().map(|p| (p * 100.0).floor()));
            let gains = Vec::from_iter(offsets.iter().map(|offset| offset % 5.0 - 2.0));
            for (index, mut slice) in array.axis_iter_mut(Axis(mode)).enumerate() {
                slice.mapv_inplace(|value| (value - offsets[index]) * gains[index]);
            }
            (x.shifted_along(mode, &offsets, &gains).unwrap(), array)
        }
        Step::Negate => (x.mapped(|value| -value), -array),
        Step::Spool { to_file } => {
            let budget = if to_file { Budget::new(0) } else { Budget::unlimited() };
            (x.spooled(&budget, &Monitor::default()).unwrap(), array)
        }
    }
}

/// Checks the whole tensor, each unfolding, and reads that start anywhere.
fn assert_holds(x: &Tensor<'_>, expected: ArrayViewD<'_, f64>) {
    assert_eq!(x.to_array::<f64>().unwrap(), expected);
    assert_eq!(x.to_array::<f32>().unwrap(), expected.mapv(|value| value as f32));
    let stored = Vec::from_iter(expected.view().permuted_axes(x.layout().order()).iter().copied());
    for mode in 0..x.ndim() {
        let view = x.view(mode);
        let start = view.position(0, view.fibres() - 1);
        let mut fibre = vec![0.0f64; 2 * view.len];
        x.read_runs(Runs { start, len: 1, stride: view.after, count: view.len }, &mut fibre, 2)
            .unwrap();
        let last = expected.lanes(Axis(mode)).into_iter().last().unwrap();
        assert!(fibre.iter().step_by(2).eq(last));
    }
    let (start, mut tail) = (x.len() / 3, vec![0.0f64; x.len() - x.len() / 3]);
    x.read(start, &mut tail).unwrap();
    assert_eq!(tail, stored[start..]);
    assert_eq!(expected[&x.layout().index_of(start)[..]], stored[start]);
}

proptest! {
    #![proptest_config(Config {
        cases: 1000,
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..Config::default()
    })]

    #[test]
    fn strided_arrays_are_read_in_place(
        array in arrays(),
        strides in vec(prop_oneof![-3..0isize, 1..4isize], 4),
        keys in any::<[u8; 4]>(),
        copies in 1..4usize,
    ) {
        let stepped = array.slice_each_axis(|axis| Slice::new(0, None, strides[axis.axis.0]));
        let permuted = stepped.permuted_axes(sorted_axes(keys, array.ndim()));
        let place = usize::from(keys[0]) % array.ndim();
        let mut shape = permuted.shape().to_vec();
        shape.insert(place, copies);
        let widened = permuted.view().insert_axis(Axis(place));
        for view in [permuted.view(), widened.broadcast(shape).unwrap()] {
            assert_holds(&view.view().into(), view.mapv(f64::from).view());
        }
    }

    #[test]
    fn views_and_affines_compose(array in arrays(), steps in steps(), sequential in any::<bool>()) {
        let (mut expected, mut x) = (array.mapv(f64::from), Tensor::from(array));
        if sequential {
            let (layout, inner) = (x.layout().clone(), x);
            let fill = move |start, out: &mut [f64]| inner.read(start, out);
            x = Tensor::computed(layout, Access::Sequential, fill);
        }
        for step in steps {
            (x, expected) = take(step, &x, expected);
            assert_holds(&x, expected.view());
        }
    }

    #[test]
    fn an_offset_is_removed_before_values_are_narrowed(seed in any::<u64>(), exponent in -30..=30) {
        let (values, scale) = (uniform(&[5, 7], seed), 10f64.powi(exponent));
        let x = Tensor::from((&values + 1e6) * scale).scaled(1.0 / scale).shifted(1e6, 1.0);
        let narrow = x.to_array::<f32>().unwrap().mapv(f64::from);
        assert!(relative_distance(&narrow, &values) < f64::from(f32::EPSILON));
    }

    #[test]
    fn a_store_spills_rather_than_break_its_budget(len in 1..3000usize, limit in 0..8000usize) {
        let budget = Budget::new(limit);
        let mut store = Store::new(ElementType::U16, len, &budget).unwrap();
        let in_memory = 2 * len <= limit - limit / 4;
        assert_eq!(budget.peak(), if in_memory { 2 * len } else { 0 });
        assert_eq!(store.as_bytes(), vec![0; 2 * len]);
        store.as_bytes_mut()[2 * len - 2..].copy_from_slice(&[3, 4]);
        let mut last = [0; 2];
        store.read(len - 1, &mut last).unwrap();
        assert_eq!(last, [3, 4]);
        drop(store);
        assert_eq!(budget.free(), limit);
    }
}

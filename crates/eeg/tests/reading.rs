//! The result does not depend on how the recording is stored, or on the pieces that it is read in.

use ndarray::Array3;
use tenfold_core::{Budget, Monitor, Tensor};
use tenfold_eeg::{EegSteps, Interval, Reference, TfrSettings};

const SHAPE: [usize; 3] = [18, 5003, 2];

/// The time-frequency tensor of one recording, with its axes stored in `order`.
fn transformed(order: [usize; 3]) -> Tensor<'static> {
    let x = Tensor::from(Array3::from_shape_fn(SHAPE, |(channel, sample, trial)| {
        (1e-4 * ((sample + 7 * trial).pow(2) * (channel + 1)) as f64).sin()
    }));
    let (budget, monitor) = (Budget::unlimited(), Monitor::default());
    let x = x.reordered(&order).unwrap().spooled(&budget, &monitor).unwrap();
    let (band, reference) = (Some(Interval::new(1.0, 40.0)), Some(Reference::Average));
    let steps = EegSteps { rate: Some(100.0), band, reference, ..EegSteps::default() };
    let settings = TfrSettings { steps, ..TfrSettings::new([4.0, 11.0, 30.0]) };
    settings.apply(&x, &budget, &monitor).unwrap().tensor
}

fn read_in_pieces(tensor: &Tensor<'_>, len: usize) -> Vec<f32> {
    let mut values = vec![0.0; tensor.len()];
    for (index, piece) in values.chunks_mut(len).enumerate() {
        tensor.read(index * len, piece).unwrap();
    }
    values
}

#[test]
fn any_storage_order_and_any_pieces_give_the_same_bits() {
    let first = transformed([0, 1, 2]);
    let whole = read_in_pieces(&first, first.len());
    assert!(whole.iter().all(|&value| value > 0.0));
    let orders = [[0, 2, 1], [1, 0, 2], [1, 2, 0], [2, 0, 1], [2, 1, 0]];
    for (order, len) in orders.into_iter().zip([7, 54, 1001, 65_536, 100_003]) {
        assert!(read_in_pieces(&transformed(order), len) == whole, "{order:?}, pieces of {len}");
    }
}

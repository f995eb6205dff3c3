//! What the filter and the wavelets share.

use realfft::{FftNum, RealToComplex};
use rustfft::num_complex::Complex;

/// The least length from `least` on whose transform is quick: 4 times powers of 2 and 3.
pub(crate) fn quick_length(least: usize) -> usize {
    let threes = (0..4).map(|power| 4 * 3usize.pow(power));
    threes.map(|base| base * least.div_ceil(base).next_power_of_two()).min().expect("four lengths")
}

/// A forward transform of real values, with room of its own.
pub(crate) struct Forward<'a, T> {
    plan: &'a dyn RealToComplex<T>,
    /// The values to transform, which the transform spoils.
    pub(crate) values: Vec<T>,
    spectrum: Vec<Complex<T>>,
    scratch: Vec<Complex<T>>,
}

impl<'a, T: FftNum> Forward<'a, T> {
    pub(crate) fn new(plan: &'a dyn RealToComplex<T>) -> Self {
        let (values, spectrum) = (plan.make_input_vec(), plan.make_output_vec());
        Self { plan, values, spectrum, scratch: plan.make_scratch_vec() }
    }

    /// The bins from zero to half the sampling rate.
    pub(crate) fn run(&mut self) -> &mut [Complex<T>] {
        (self.plan.process_with_scratch(&mut self.values, &mut self.spectrum, &mut self.scratch))
            .expect("the plan made the buffers");
        &mut self.spectrum
    }
}

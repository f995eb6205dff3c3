//! A backend for limits so low that some conformance cases are refused.

use std::sync::Mutex;

use ndarray::{Array2, ArrayView2};
use tenfold_core::{
    Backend, Compared, Comparison, Error, Float, Map, Result, Summary, Tensor, Totals,
};
use tenfold_gpu::GpuBackend;

/// A backend whose refused passes are tried again on the one that `next` makes of the message.
pub struct Retrying<F> {
    first: GpuBackend,
    next: F,
    refusals: Mutex<Vec<String>>,
}

impl<F: Fn(&str) -> GpuBackend> Retrying<F> {
    pub fn new(first: GpuBackend, next: F) -> Self {
        Self { first, next, refusals: Mutex::default() }
    }

    #[track_caller]
    pub fn assert_refusals_at_most(self, most: usize) {
        let refusals = self.refusals.into_inner().unwrap();
        assert!(refusals.len() <= most, "{} refusals: {refusals:#?}", refusals.len());
    }

    fn attempt<T>(&self, mut pass: impl FnMut(&GpuBackend) -> Result<T>) -> Result<T> {
        match pass(&self.first) {
            Err(Error::Memory(message)) => {
                self.refusals.lock().unwrap().push(message.clone());
                pass(&(self.next)(&message))
            }
            result => result,
        }
    }
}

impl<F: Fn(&str) -> GpuBackend + Send + Sync> Backend for Retrying<F> {
    fn name(&self) -> String {
        self.first.name()
    }

    fn float(&self) -> Float {
        self.first.float()
    }

    fn peak_bytes(&self) -> usize {
        self.first.peak_bytes()
    }

    fn load<'a>(&self, x: &Tensor<'a>) -> Result<Tensor<'a>> {
        self.first.load(x)
    }

    fn scan(&self, x: &Tensor<'_>, mode: Option<usize>) -> Result<Vec<Summary>> {
        self.first.scan(x, mode)
    }

    fn product(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        by: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        self.attempt(|on| on.product(x, mode, by))
    }

    fn contract(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        components: usize,
        by: ArrayView2<'_, f64>,
    ) -> Result<Tensor<'static>> {
        self.attempt(|on| on.contract(x, mode, components, by))
    }

    fn gram(&self, x: &Tensor<'_>, mode: usize, y: Option<&Tensor<'_>>) -> Result<Array2<f64>> {
        self.attempt(|on| on.gram(x, mode, y))
    }

    fn sweep(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        by: ArrayView2<'_, f64>,
        mut map: Map<'_>,
    ) -> Result<Totals> {
        self.attempt(|on| {
            let map = match &mut map {
                Map::Identity => Map::Identity,
                &mut Map::Contrast { contrast, measure } => Map::Contrast { contrast, measure },
                Map::Nonnegative { rule, weights, gram, l1 } => {
                    Map::Nonnegative { rule: *rule, weights, gram: gram.view(), l1: l1.view() }
                }
            };
            on.sweep(x, mode, by, map)
        })
    }

    fn compare(
        &self,
        x: &Tensor<'_>,
        mode: usize,
        basis: ArrayView2<'_, f64>,
        weights: &mut Tensor<'static>,
        comparison: Comparison<'_>,
    ) -> Result<Compared> {
        self.attempt(|on| on.compare(x, mode, basis, weights, comparison))
    }
}

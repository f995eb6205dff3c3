//! The Tucker model.

use std::ops::Range;

use ndarray::{Array2, ArrayD, s};
use tenfold_core::{Record, Result, Tensor, ensure, shape_text};

use super::features;
use crate::products::multiply;
use crate::{Factor, Job, Model};

/// A tensor as `core ×₀ factors[0] ×₁ factors[1] …`.
#[derive(Clone, Debug)]
pub struct Tucker {
    /// One axis for each mode, as long as its rank.
    pub core: ArrayD<f64>,
    /// For each mode, unit columns with the most energy first, each with its largest entry
    /// positive. They are orthogonal unless the method constrains them otherwise.
    pub factors: Vec<Array2<f64>>,
}

impl Model for Tucker {
    fn record(&self) -> Record<'_> {
        Record::default().with("core", &self.core).with_list("factor", &self.factors)
    }

    fn from_record(record: &Record<'_>) -> Result<Self> {
        let model = Self { core: record.array("core")?, factors: record.list("factor")? };
        let ranks = Vec::from_iter(model.factors.iter().map(|factor| factor.ncols()));
        ensure!(
            !ranks.is_empty() && ranks == model.core.shape(),
            "a {} core does not fit factors of ranks {ranks:?}",
            shape_text(model.core.shape())
        );
        Ok(model)
    }

    fn highlights(&self) -> Vec<(&'static str, String)> {
        let whole: f64 = self.factors.iter().map(|factor| factor.nrows() as f64).product();
        let kept = self.core.len() + self.factors.iter().map(|factor| factor.len()).sum::<usize>();
        vec![
            ("core", shape_text(self.core.shape())),
            ("compression", format!("{:.1} to 1", whole / kept as f64)),
        ]
    }

    fn factors(&self) -> Vec<Factor> {
        Factor::of_each_mode(&self.factors)
    }

    fn shape(&self) -> Option<Vec<usize>> {
        Some(self.factors.iter().map(|factor| factor.nrows()).collect())
    }

    fn block(&self, job: &Job<'_>, ranges: &[Range<usize>]) -> Result<Tensor<'static>> {
        let rows = self
            .factors
            .iter()
            .zip(ranges)
            .map(|(factor, range)| factor.slice(s![range.clone(), ..]));
        multiply(
            job,
            &Tensor::from(self.core.clone()).in_c_order()?,
            &Vec::from_iter(rows.enumerate()),
        )
    }

    fn transform(
        &self,
        job: &Job<'_>,
        x: &Tensor<'_>,
        mode: Option<usize>,
    ) -> Result<Tensor<'static>> {
        features::of(self, job, x, mode)
    }
}

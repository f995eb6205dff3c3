//! Applying a model to data that it was not fitted to.

use std::collections::BTreeSet;

use tenfold_core::{Axis, AxisKind, Result, Tensor, ensure, invalid};
use tenfold_decompose::Model;

use crate::engine::{self, Demand};
use crate::reconstruct::stored_as;
use crate::{Fitted, Options, prepare};

/// Applying a model is one product, whose size hardly bears on the choice of device.
const TYPICAL_RANK: f64 = 32.0;

impl<M: Model + ?Sized> Fitted<M> {
    /// The features of new data, which is first prepared as the model's input was. `mode` is the
    /// axis that counts its samples, where the model leaves a choice.
    pub fn transform<'a>(
        &self,
        x: impl Into<Tensor<'a>>,
        mode: Option<usize>,
        options: &Options,
    ) -> Result<Tensor<'static>> {
        let x = x.into();
        self.check_labels(&x, mode)?;
        let (x, _) = prepare::again(&self.steps, &x, mode, options)?;
        engine::run_for_tensor(options, &x, Demand::keeping(&x, TYPICAL_RANK), |job| {
            self.model.transform(job, &x, mode)
        })
    }

    /// Refuses new data whose channels, frequencies or unit are not those of the model's input, or
    /// whose columns come in another order. `samples` is an axis that may have any labels.
    pub(crate) fn check_labels(&self, x: &Tensor<'_>, samples: Option<usize>) -> Result<()> {
        let Some((new, fitted)) = x.metadata().zip(self.input.metadata.as_ref()) else {
            return Ok(());
        };
        if let Some((new, fitted)) = new.unit.as_ref().zip(fitted.unit.as_ref()) {
            ensure!(new == fitted, "the values are in {new}, and the model's were in {fitted}");
        }
        let axes = new.axes.iter().zip(&fitted.axes).enumerate();
        for (_, (new, fitted)) in axes.filter(|(axis, _)| Some(*axis) != samples) {
            if let Some((index, [found, due])) = first_difference(new, fitted) {
                return Err(invalid!("{} {index} is {found}, and the model's is {due}", new.name));
            }
        }
        Ok(())
    }

    /// The data that these features stand for. Preparation is undone as far as it is the same for
    /// all samples, so trends are not put back.
    pub fn inverse_transform<'a>(
        &self,
        features: impl Into<Tensor<'a>>,
        options: &Options,
    ) -> Result<Tensor<'static>> {
        let features = features.into();
        let demand = Demand::keeping(&features, TYPICAL_RANK);
        engine::run_for_tensor(options, &features, demand, |job| {
            let prepared = self.model.inverse_transform(job, &features)?;
            if !self.steps.changes_values() {
                return Ok(prepared);
            }
            let (steps, shape) = self.steps.shared_by(prepared.shape())?;
            let whole = Vec::from_iter(shape.into_iter().map(|len| 0..len));
            let restored = steps.undo(&whole, &|ranges| prepared.slice(ranges)?.to_array())?;
            Ok(stored_as(job.backend.float(), restored))
        })
    }
}

/// The first index that stands for different things on two axes of one length, and what for.
fn first_difference(new: &Axis, fitted: &Axis) -> Option<(usize, [String; 2])> {
    let [found, due] = [new, fitted].map(|axis| match axis.kind {
        AxisKind::Frequency => axis.coordinates.iter().map(|&at| (at as f32).to_string()).collect(),
        _ => axis.labels.clone(),
    });
    let must_agree = match new.kind {
        AxisKind::Channel | AxisKind::Frequency => true,
        // Other labels may be those of new samples. The same ones must keep their order.
        AxisKind::Other => BTreeSet::from_iter(&found) == BTreeSet::from_iter(&due),
        _ => false,
    };
    let is_comparable = must_agree && new.kind == fitted.kind && found.len() == due.len();
    let mut pairs = found.into_iter().zip(due).map(<[String; 2]>::from).enumerate();
    pairs.find(|(_, [found, due])| is_comparable && !found.eq_ignore_ascii_case(due))
}

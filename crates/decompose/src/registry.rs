//! Methods and models by name, for model files, the command line and Python.

use serde_json::Value;
use tenfold_core::{Record, Result, Tensor, invalid};

use crate::{Fit, Job, Method, Model};

/// A [`Method`] whose type is known only at run time.
pub trait AnyMethod: Send + Sync {
    /// [`Method::NAME`]
    fn name(&self) -> &'static str;

    /// The settings, as JSON.
    fn settings(&self) -> Value;

    /// [`Method::fit`]
    fn fit_any(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Box<dyn Model>, Fit)>;

    /// [`Method::work`]
    fn work_any(&self, shape: &[usize]) -> f64;
}

impl<M: Method> AnyMethod for M {
    fn name(&self) -> &'static str {
        M::NAME
    }

    fn settings(&self) -> Value {
        serde_json::to_value(self).expect("settings are plain data")
    }

    fn fit_any(&self, job: &Job<'_>, x: &Tensor<'_>) -> Result<(Box<dyn Model>, Fit)> {
        self.fit(job, x).map(|(model, fit)| (Box::new(model) as _, fit))
    }

    fn work_any(&self, shape: &[usize]) -> f64 {
        self.work(shape)
    }
}

type MakeMethod = fn(Value, Option<&Record<'_>>) -> Result<Box<dyn AnyMethod>>;

/// The constructors of one method.
pub struct Entry {
    name: &'static str,
    method: MakeMethod,
    model: fn(&Record<'_>) -> Result<Box<dyn Model>>,
}

impl Entry {
    pub(crate) const fn of<M: Method>() -> Self {
        Self {
            name: M::NAME,
            method: |settings, start| {
                let mut method: M = serde_path_to_error::deserialize(settings)
                    .map_err(|cause| invalid!("bad setting for {}: {cause}", M::NAME))?;
                start.map_or(Ok(()), |arrays| method.start_from(arrays))?;
                Ok(Box::new(method))
            },
            model: |record| Ok(Box::new(M::Model::from_record(record)?)),
        }
    }

    /// The name of every method.
    pub fn names() -> impl Iterator<Item = &'static str> {
        crate::entries().map(|entry| entry.name)
    }

    /// The method called `name`.
    pub fn named(name: &str) -> Result<&'static Self> {
        crate::entries()
            .find(|entry| entry.name == name)
            .ok_or_else(|| invalid!("there is no method `{name}`"))
    }

    /// The method with the settings in a JSON object. Those that are absent or null keep their
    /// defaults. With `start`, the fit begins at those arrays.
    pub fn method(
        &self,
        mut settings: Value,
        start: Option<&Record<'_>>,
    ) -> Result<Box<dyn AnyMethod>> {
        if let Value::Object(fields) = &mut settings {
            fields.retain(|_, value| !value.is_null());
        }
        (self.method)(settings, start)
    }

    /// The method's model, from its record.
    pub fn model(&self, record: &Record<'_>) -> Result<Box<dyn Model>> {
        (self.model)(record)
    }
}

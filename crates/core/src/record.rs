//! A model taken apart, as it is saved and as it crosses into other languages.

use ndarray::{Array, Dimension};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

use crate::{Result, Tensor, ensure, invalid, shape_text};

/// Named arrays, and a JSON object for everything else.
#[derive(Clone, Debug, Default)]
pub struct Record<'a> {
    /// The method, its settings, the fit and the axis labels.
    pub meta: Map<String, Value>,
    /// The arrays, in order. A list is stored as `name_0`, `name_1` and so on.
    pub arrays: Vec<(String, Tensor<'a>)>,
}

impl<'a> Record<'a> {
    /// This record with one more array.
    pub fn with(mut self, name: &str, array: impl Into<Tensor<'a>>) -> Self {
        self.arrays.push((name.into(), array.into()));
        self
    }

    /// This record with one more list of arrays.
    pub fn with_list(self, name: &str, list: impl IntoIterator<Item: Into<Tensor<'a>>>) -> Self {
        let numbered = list.into_iter().enumerate();
        numbered.fold(self, |record, (index, array)| record.with(&format!("{name}_{index}"), array))
    }

    /// This record with one more entry in `meta`.
    pub fn with_field(mut self, name: &str, value: impl Serialize) -> Self {
        self.meta.insert(name.into(), serde_json::to_value(value).expect("fields are plain data"));
        self
    }

    /// The array called `name`, if there is one.
    pub fn get(&self, name: &str) -> Option<&Tensor<'a>> {
        self.arrays.iter().find(|(found, _)| found == name).map(|(_, array)| array)
    }

    /// A copy of the array called `name`, which must be finite and have `D`'s number of axes.
    pub fn array<D: Dimension>(&self, name: &str) -> Result<Array<f64, D>> {
        let array = self.get(name).ok_or_else(|| invalid!("the model has no array `{name}`"))?;
        let values = array.to_array::<f64>()?;
        let usable = !values.is_empty() && values.iter().all(|value| value.is_finite());
        ensure!(usable, "the model's `{name}` is empty, or holds NaN or infinity");
        values.into_dimensionality().map_err(|_| {
            invalid!("the model's `{name}` has the wrong shape, {}", shape_text(array.shape()))
        })
    }

    /// A copy of the list of arrays called `name`.
    pub fn list<D: Dimension>(&self, name: &str) -> Result<Vec<Array<f64, D>>> {
        let names = (0..).map(|index| format!("{name}_{index}"));
        names.take_while(|name| self.get(name).is_some()).map(|name| self.array(&name)).collect()
    }

    /// The entry of `meta` called `name`. An absent entry reads as `null`.
    pub fn field<T: DeserializeOwned>(&self, name: &str) -> Result<T> {
        T::deserialize(self.meta.get(name).unwrap_or(&Value::Null))
            .map_err(|cause| invalid!("the model's `{name}` is not valid: {cause}"))
    }
}

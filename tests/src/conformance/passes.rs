//! Runs one case on one backend, and names all that comes out.

use ndarray::{Array, Array1, Array2, ArrayD, Dimension, arr0};
use tenfold_core::{
    Backend, Comparison, Contrast, FLOOR, Loss, Map, Penalty, Result, Rule, Summary, Tensor,
    Totals, WeightSums, ensure,
};

use super::cases::{Case, Pass, Storage, Values};
use super::inputs::{self, matrix};

pub(super) struct Output {
    pub(super) name: String,
    pub(super) values: ArrayD<f64>,
    /// The size of the terms, where they may cancel.
    pub(super) least_scale: f64,
}

pub(super) fn run(backend: &dyn Backend, case: &Case, seed: u64) -> Result<Vec<Output>> {
    let x = inputs::tensor(case, seed)?;
    let x = if case.loaded { backend.load(&x)? } else { x };
    let (mode, len) = (case.mode, case.shape[case.mode]);
    let mut run = Run { backend, case, x, len, seed: seed << 8, step: 1, outputs: Vec::new() };
    if case.storage == Storage::Chained {
        run.chain()?;
    }
    match case.pass {
        Pass::Scan => run.summaries(&backend.scan(&run.x, None)?),
        Pass::ScanMode => run.summaries(&backend.scan(&run.x, Some(mode))?),
        Pass::Product => {
            // Transposed, since a backend must take a matrix of any strides.
            let product = backend.product(&run.x, mode, run.matrix(len, case.rank).t())?;
            run.companion("product", &product)?;
        }
        Pass::Contract { components } => {
            let matrix = run.matrix(len, case.shape[components]);
            run.companion("contraction", &backend.contract(&run.x, mode, components, matrix.t())?)?;
        }
        Pass::Gram => run.put("gram", backend.gram(&run.x, mode, None)?),
        Pass::CrossGram => {
            let y = run.weights()?;
            run.put("gram", backend.gram(&run.x, mode, Some(&y))?);
        }
        Pass::Sweep => {
            let projection = run.matrix(case.rank, len);
            run.totals(backend.sweep(&run.x, mode, projection.view(), Map::Identity)?);
        }
        Pass::Contrast { contrast, measure } => run.contrast(contrast, measure)?,
        Pass::Nonnegative(rule) => run.nonnegative(rule)?,
        Pass::Compare { loss, measure, update } => run.compare(loss, measure, update)?,
    }
    Ok(run.outputs)
}

struct Run<'a> {
    backend: &'a dyn Backend,
    case: &'a Case,
    x: Tensor<'static>,
    /// The length of the mode.
    len: usize,
    seed: u64,
    step: usize,
    outputs: Vec<Output>,
}

impl Run<'_> {
    fn matrix(&self, rows: usize, columns: usize) -> Array2<f64> {
        matrix(rows, columns, inputs::lowest(self.case), self.seed + 1)
    }

    /// Replaces the tensor by one of the same shape that the backend made from it.
    fn chain(&mut self) -> Result<()> {
        for mode in [0, self.x.ndim() - 1] {
            let len = self.x.shape()[mode];
            let mixing = Array2::<f64>::eye(len) + self.matrix(len, len) / len as f64;
            self.x = self.backend.product(&self.x, mode, mixing.view())?.scaled(0.75);
        }
        Ok(())
    }

    /// A companion of values near 1, from where the case's tensor is.
    fn weights(&self) -> Result<Tensor<'static>> {
        let Case { mode, rank, .. } = *self.case;
        if self.case.storage == Storage::Chained {
            let projection = self.matrix(rank, self.len) / self.len as f64;
            return Ok(self.backend.product(&self.x, mode, projection.view())?.scaled(1.5));
        }
        let layout = self.x.layout().with_len(mode, rank)?;
        let mut values = matrix(1, layout.len(), 0.1, self.seed + 2).into_raw_vec_and_offset().0;
        if self.case.values == Values::DeadWeights {
            (0..rank).for_each(|k| values[layout.view(mode).position(k, 1)] = 0.0);
        }
        if !self.case.loaded {
            return Ok(Tensor::new(values, layout));
        }
        let narrow = Vec::from_iter(values.into_iter().map(|value| value as f32));
        self.backend.load(&Tensor::new(narrow, layout))
    }

    /// One small coefficient for each component, the first of them zero.
    fn penalty(&self, size: f64) -> Array1<f64> {
        Array1::from_shape_fn(self.case.rank, |k| size * (k % 4) as f64)
    }

    fn contrast(&mut self, contrast: Contrast, measure: bool) -> Result<()> {
        let (rank, len) = (self.case.rank, self.len as f64);
        let mut projection = matrix(rank, self.len, -1.0, self.seed + 1) * 4.0 / len.sqrt();
        match self.case.values {
            // Far from zero, where a large argument's rounding would show. Row 0 stays ordinary.
            Values::Large => {
                for (k, mut row) in projection.rows_mut().into_iter().enumerate().skip(1) {
                    row.fill((-1.75f64).powi(k as i32) * 22.0 / len);
                }
            }
            _ if self.x.affine().is_identity() && !self.x.element().is_float() => {
                projection /= 100.0;
            }
            _ => {}
        }
        let map = Map::Contrast { contrast, measure };
        self.totals(self.backend.sweep(&self.x, self.case.mode, projection.view(), map)?);
        Ok(())
    }

    fn nonnegative(&mut self, rule: Rule) -> Result<()> {
        let (rank, l1) = (self.case.rank, self.penalty(0.05));
        let root = matrix(rank, rank, 0.0, self.seed + 3);
        let gram = (root.dot(&root.t()) / (rank * rank) as f64 + Array2::<f64>::eye(rank)) / 2.0;
        // Rows of unequal size, so that coordinate steps send some weights to zero.
        let sizes = matrix(rank, 1, 0.1, self.seed + 4) * 4.0 / self.len as f64;
        let mut projection = self.matrix(rank, self.len) * sizes;
        projection.row_mut(0).fill(2.0 / self.len as f64);
        self.step_twice(|run, weights| {
            let map = Map::Nonnegative { rule, weights, gram: gram.view(), l1: l1.view() };
            run.totals(run.backend.sweep(&run.x, run.case.mode, projection.view(), map)?);
            Ok(())
        })
    }

    fn compare(&mut self, loss: Loss, measure: bool, update: bool) -> Result<()> {
        let basis = self.matrix(self.len, self.case.rank) * 2.0 / self.case.rank as f64;
        let (l1, l2) = (self.penalty(0.02), self.penalty(0.03));
        let penalty = Penalty { l1: l1.view(), l2: l2.view() };
        let missing = self.case.values == Values::Missing;
        let comparison = Comparison { loss, missing, measure, update: update.then_some(penalty) };
        let step = |run: &mut Self, weights: &mut Tensor<'static>| {
            let mode = run.case.mode;
            let found = run.backend.compare(&run.x, mode, basis.view(), weights, comparison)?;
            let terms = if measure { run.x.len() as f64 / 8.0 } else { 0.0 };
            run.put_scaled("loss", arr0(found.loss), terms);
            run.put("numerator", found.numerator);
            run.put("denominator", found.denominator);
            run.weight_sums(found.weights);
            Ok(())
        };
        if update {
            return self.step_twice(step);
        }
        let mut weights = self.weights()?;
        step(self, &mut weights)?;
        self.put("untouched weights", weights.to_array()?);
        Ok(())
    }

    /// Steps from weights that are shared, then from the backend's own, which are not.
    fn step_twice(
        &mut self,
        step: impl Fn(&mut Self, &mut Tensor<'static>) -> Result<()>,
    ) -> Result<()> {
        let mut weights = self.weights()?;
        let shared = weights.clone();
        let (before, mode) = (shared.to_array::<f64>()?, self.case.mode);
        for number in 1..=2 {
            self.step = number;
            step(self, &mut weights)?;
            self.companion("weights", &weights)?;
        }
        ensure!(shared.to_array::<f64>()? == before, "the update changed shared weights");
        // Through a pass too, which reads the device's copy.
        let ones = Array2::ones((1, self.case.rank));
        self.put("shared weights", self.backend.product(&shared, mode, ones.view())?.to_array()?);
        self.put("least weight", arr0(weights.to_array()?.fold(FLOOR, |low, &h| low.min(h))));
        Ok(())
    }

    fn summaries(&mut self, summaries: &[Summary]) {
        let field = |of: fn(&Summary) -> f64| Array1::from_iter(summaries.iter().map(of));
        self.put("min", field(|summary| summary.min));
        self.put("max", field(|summary| summary.max));
        self.put("sum", field(|summary| summary.sum));
        self.put("squares", field(|summary| summary.squares));
        self.put("missing", field(|summary| summary.missing as f64));
    }

    fn totals(&mut self, totals: Totals) {
        self.put("cross", totals.cross);
        self.put("inner", totals.inner);
        self.put("rows of sums", arr0(totals.sums.nrows() as f64));
        let fibres = self.x.view(self.case.mode).fibres() as f64;
        for (name, row) in ["Σ G", "Σ G''", "Σ G'' p²"].into_iter().zip(totals.sums.rows()) {
            self.put_scaled(name, row.to_owned(), fibres);
        }
        self.weight_sums(totals.weights);
    }

    fn weight_sums(&mut self, sums: WeightSums) {
        self.put("Σ h", sums.sum);
        self.put("Σ h²", sums.squares);
    }

    fn companion(&mut self, name: &str, y: &Tensor<'_>) -> Result<()> {
        let layout = self.x.layout().with_len(self.case.mode, self.case.rank)?;
        ensure!(*y.layout() == layout, "{name}: {:?} is not {layout:?}", y.layout());
        ensure!(y.element() == self.backend.float().element(), "{name}: stored as {}", y.element());
        self.put(name, y.to_array()?);
        Ok(())
    }

    fn put<D: Dimension>(&mut self, name: &str, values: Array<f64, D>) {
        self.put_scaled(name, values, 0.0);
    }

    fn put_scaled<D: Dimension>(&mut self, name: &str, values: Array<f64, D>, least_scale: f64) {
        let name = if self.step == 1 { name.into() } else { format!("after two steps, {name}") };
        self.outputs.push(Output { name, values: values.into_dyn(), least_scale });
    }
}

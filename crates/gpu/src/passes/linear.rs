//! Mode products and Gram matrices.

use std::sync::Arc;

use ndarray::{Array2, ArrayView2};
use tenfold_core::{Result, Tensor};

use crate::input::Input;
use crate::job::Job;
use crate::output::{Contents, Output, allocate};
use crate::pass::Pass;
use crate::steps::{Gram, Product};

pub(crate) fn product(
    job: &Arc<Job>,
    x: &Tensor<'_>,
    mode: usize,
    matrix: ArrayView2<'_, f64>,
) -> Result<Tensor<'static>> {
    let mut result = allocate(job, &x.layout().with_len(mode, matrix.nrows())?)?;
    let mut pass = Pass::new(job, x.view(mode))?;
    let input = Input::new(&mut pass, x, mode)?;
    let mut output = Output::new(&mut pass, &mut result, mode, Contents::Blank)?;
    let blocks = pass.small.matrix(matrix);
    let product = Product::new(&mut pass, blocks, matrix.dim());
    pass.run(|pass| {
        let (x, out) = (input.open(pass)?, output.open(pass)?);
        product.run(pass, &x, &out)?;
        output.close(pass, &out)
    })?;
    output.finish(&mut pass)?;
    pass.finish()?;
    Ok(result)
}

pub(crate) fn gram(
    job: &Arc<Job>,
    x: &Tensor<'_>,
    mode: usize,
    y: Option<&Tensor<'_>>,
) -> Result<Array2<f64>> {
    let mut pass = Pass::new(job, x.view(mode))?;
    let left = Input::new(&mut pass, x, mode)?;
    let right = y.map(|y| Input::new(&mut pass, y, mode)).transpose()?;
    let gram = Gram::new(&mut pass, x.shape()[mode], y.map(|y| y.shape()[mode]));
    pass.run(|pass| {
        let x = left.open(pass)?;
        let y = right.as_ref().map(|y| y.open(pass)).transpose()?;
        gram.run(pass, &x, y.as_ref().unwrap_or(&x))
    })?;
    Ok(gram.result(&pass.finish()?))
}

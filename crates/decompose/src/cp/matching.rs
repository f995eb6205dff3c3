//! How alike two CP models are.

use ndarray::{Array2, ArrayView2};
use serde::Serialize;
use tenfold_core::{Result, ensure};
use tenfold_linalg::{Matrix, normalize_rows, product};

use super::algebra::check_factors;

/// The best pairing of two models' components.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct FactorMatch {
    /// The mean congruence of the pairs: 1 for the same components, and near 0 for unrelated ones.
    pub score: f64,
    /// For each component of the first model, its partner in the second.
    pub pairing: Vec<usize>,
}

/// The factor match score of two lists of factors, which ignores the order, sign and scale of
/// components. The congruence of two is the product, over the modes, of the absolute cosines of
/// their columns. The second model may have more components than the first.
pub fn factor_match(a: &[ArrayView2<'_, f64>], b: &[ArrayView2<'_, f64>]) -> Result<FactorMatch> {
    ensure!(!a.is_empty() && !b.is_empty(), "a model needs at least one factor");
    let shape = Vec::from_iter(a.iter().map(|factor| factor.nrows()));
    let ranks = (a[0].ncols(), b[0].ncols());
    check_factors(a, &shape, ranks.0, None)?;
    check_factors(b, &shape, ranks.1, None)?;
    ensure!(
        ranks.0 <= ranks.1,
        "the first model has {} components and the second only {}: give the smaller one first",
        ranks.0,
        ranks.1
    );
    let unit_rows = |factor: &Matrix| {
        let mut rows = factor.t().to_owned();
        normalize_rows(&mut rows);
        rows
    };
    let cosines = a.iter().zip(b).map(|(a, b)| product(&unit_rows(a), &unit_rows(b).t()).abs());
    let congruence = cosines.fold(Array2::ones(ranks), |all, cosines| all * cosines);
    let pairing = best_pairing(&congruence);
    let total: f64 = pairing.iter().enumerate().map(|(k, &l)| congruence[[k, l]]).sum();
    Ok(FactorMatch { score: (total / ranks.0 as f64).min(1.0), pairing })
}

/// A different column for each row, with the greatest total worth: the Hungarian method, which
/// adds one row at a time along a shortest path of reassignments.
fn best_pairing(worth: &Matrix) -> Vec<usize> {
    let (rows, columns) = worth.dim();
    let (mut row_price, mut column_price) = (vec![0.0; rows], vec![0.0; columns]);
    let mut owner: Vec<Option<usize>> = vec![None; columns];
    for new in 0..rows {
        let (mut distance, mut settled) = (vec![f64::INFINITY; columns], vec![false; columns]);
        let mut came_from: Vec<Option<usize>> = vec![None; columns];
        let (mut row, mut last, mut reach) = (new, None, 0.0);
        let free = loop {
            for column in (0..columns).filter(|&column| !settled[column]) {
                let through = reach - worth[[row, column]] - row_price[row] - column_price[column];
                if through < distance[column] {
                    (distance[column], came_from[column]) = (through, last);
                }
            }
            let nearest = (0..columns)
                .filter(|&column| !settled[column])
                .min_by(|&a, &b| distance[a].total_cmp(&distance[b]))
                .expect("no more rows than columns");
            (settled[nearest], last, reach) = (true, Some(nearest), distance[nearest]);
            match owner[nearest] {
                Some(next) => row = next,
                None => break nearest,
            }
        };
        row_price[new] += reach;
        for column in (0..columns).filter(|&column| settled[column]) {
            column_price[column] -= reach - distance[column];
            owner[column].into_iter().for_each(|row| row_price[row] += reach - distance[column]);
        }
        let mut column = free;
        while let Some(previous) = came_from[column] {
            (owner[column], column) = (owner[previous], previous);
        }
        owner[column] = Some(new);
    }
    let partner =
        |row| owner.iter().position(|&found| found == Some(row)).expect("every row has one");
    (0..rows).map(partner).collect()
}

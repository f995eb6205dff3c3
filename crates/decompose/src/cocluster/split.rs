//! Takes apart a candidate that is several blocks and the background between them.

use ndarray::{Array1, Array2, Axis};
use tenfold_core::Result;

use super::cells::{Block, greatest};
use super::density::median;
use super::lines::main_direction;
use super::pattern::Form;
use super::refine::{Candidate, FITTED, LEAST_SIDE, Refiner};

/// A corner is worth a look if it departs from the background by less than this share of what the
/// whole block does.
const HOLLOW: f64 = 0.7;

/// The parts of `whole`, if they describe it better than it does.
pub(super) fn parts_of(refiner: &Refiner<'_>, whole: &Candidate) -> Result<Option<Vec<Candidate>>> {
    let is_plain = matches!(whole.hypothesis.form, Form::Constant | Form::Only(_));
    let Some([one, other]) = ends(refiner, &whole.block)?.filter(|_| !is_plain) else {
        return Ok(None);
    };
    let rooms = [whole.block.less(&other), whole.block.less(&one)];
    // With a linear form to hand, a part may grow along its neighbour.
    let simple = refiner.hypotheses.partition_point(|hypothesis| !hypothesis.is_linear());
    for hypotheses in [&refiner.hypotheses[..simple], refiner.hypotheses] {
        let confined = |within| Refiner {
            hypotheses,
            within: Some(within),
            cover: refiner.cover.clone(),
            ..*refiner
        };
        let is_part = |part: &Candidate| 10 * part.block.len() < 9 * whole.block.len();
        let (first, second) = (confined(&rooms[0]), confined(&rooms[1]));
        let Some(a) = first.refine(one.clone())?.filter(is_part) else { continue };
        let Some(b) = second.without(&a.block).refine(other.clone())?.filter(is_part) else {
            continue;
        };
        let a = first.without(&b.block).refine(a.block.clone())?.filter(is_part).unwrap_or(a);
        let mut evidence = refiner.together(&a.block, &b.block)?;
        // One list of indices is cheaper to name than two, so a near tie goes to parts that leave
        // much of the whole to the background.
        let is_sparse = 4 * (a.block.len() + b.block.len()) < 3 * whole.block.len();
        let needed = whole.evidence * if is_sparse { 0.95 } else { 1.0 };
        let rest = confined(&whole.block).without(&a.block).without(&b.block);
        let mut parts = vec![a, b];
        if evidence <= needed && is_sparse {
            parts.extend(rest.refine(whole.block.clone())?.filter(is_part));
            evidence += parts.get(2).map_or(0.0, |third| third.evidence);
        }
        if evidence > needed {
            return Ok(Some(parts));
        }
    }
    Ok(None)
}

/// The two opposite corners of `block`, a third of each side, that differ most in where they leave
/// the background, if a corner between them is hollow.
fn ends(refiner: &Refiner<'_>, block: &Block) -> Result<Option<[Block; 2]>> {
    let patch = refiner.background.patch(block.thinned(FITTED), &refiner.cover)?;
    let (sample, sides, departures) = (&patch.block, patch.block.shape(), patch.departures());
    let longest = (0..sides.len()).max_by_key(|&mode| sides[mode]).expect("there are modes");
    let (loud, slices) = (median(&mut departures.clone()), sample.slices(longest, &departures));
    let shape = (slices.len(), slices[0].len());
    let mut slices = Array2::from_shape_fn(shape, |(slice, cell)| slices[slice][cell].min(loud));
    slices -= &(slices.sum_axis(Axis(0)) / shape.0 as f64);
    slices -= &(slices.sum_axis(Axis(1)) / shape.1 as f64).insert_axis(Axis(1));

    let across = sample.with(longest, vec![0]);
    let end = |direction: Array1<f64>| {
        let side = |mode: usize| {
            let sum = |slice: Vec<f64>| slice.into_iter().sum();
            let scores: Vec<f64> = match mode == longest {
                true => slices.dot(&direction).to_vec(),
                false => across.slices(mode, &direction.to_vec()).into_iter().map(sum).collect(),
            };
            let third = greatest(&scores, (scores.len() / 3).max(LEAST_SIDE));
            third.into_iter().map(|at| sample.0[mode][at]).collect()
        };
        Block((0..sides.len()).map(side).collect())
    };
    let direction = main_direction(&slices);
    let ends = [end(-&direction), end(direction)];

    let mean = |values: Vec<f64>| values.iter().sum::<f64>() / values.len() as f64;
    let limit = HOLLOW * mean(departures);
    for (own, other) in [(0, 1), (1, 0)] {
        let corner = ends[other].with(longest, ends[own].0[longest].clone());
        if mean(refiner.background.patch(corner, &refiner.cover)?.departures()) < limit {
            return Ok(Some(ends));
        }
    }
    Ok(None)
}

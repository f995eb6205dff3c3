//! Blocks as one list of indices for each mode, and reading their cells from the input.

use tenfold_core::{Result, Tensor};

/// The cells that a thread takes at once while a mode is gone through.
const BATCH: usize = 1 << 12;

/// For each mode, ascending indices. The block's cells are numbered in C order.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Block(pub(super) Vec<Vec<usize>>);

impl Block {
    /// Every index of a tensor.
    pub(super) fn whole(shape: &[usize]) -> Self {
        Self(shape.iter().map(|&len| (0..len).collect()).collect())
    }

    pub(super) fn shape(&self) -> Vec<usize> {
        self.0.iter().map(Vec::len).collect()
    }

    /// The number of cells.
    pub(super) fn len(&self) -> usize {
        self.0.iter().map(Vec::len).product()
    }

    /// This block with other indices along `mode`.
    pub(super) fn with(&self, mode: usize, indices: Vec<usize>) -> Self {
        let mut block = self.clone();
        block.0[mode] = indices;
        block
    }

    /// A part that has at most `most` cells, taken from the longest sides.
    pub(super) fn thinned(&self, most: usize) -> Self {
        let mut sides = self.shape();
        while sides.iter().product::<usize>() > most {
            let longest = sides.iter_mut().max().expect("a block has modes");
            *longest -= longest.div_ceil(16);
        }
        Self(self.0.iter().zip(sides).map(|(indices, side)| thinned(indices, side)).collect())
    }

    /// A part with at most `slices` indices of `mode`, and at most `cells` cells in each slice.
    pub(super) fn sample(&self, mode: usize, slices: usize, cells: usize) -> Self {
        self.with(mode, vec![0]).thinned(cells).with(mode, thinned(&self.0[mode], slices))
    }

    /// The block cut along `mode` into parts that are small enough to hold.
    pub(super) fn batches(&self, mode: usize) -> impl ExactSizeIterator<Item = Self> {
        let slice = self.with(mode, vec![0]);
        let parts = self.0[mode].chunks(BATCH.div_ceil(slice.len()));
        parts.map(move |indices| slice.with(mode, indices.to_vec()))
    }

    /// For each cell, `start` folded by `f(total, mode, place in the mode's list, index)`.
    pub(super) fn fold<T: Copy>(
        &self,
        start: T,
        f: impl Fn(T, usize, usize, usize) -> T,
    ) -> Vec<T> {
        self.0.iter().enumerate().fold(vec![start], |totals, (mode, indices)| {
            let mut next = Vec::with_capacity(totals.len() * indices.len());
            for total in totals {
                next.extend(indices.iter().enumerate().map(|(at, &i)| f(total, mode, at, i)));
            }
            next
        })
    }

    /// For each cell, the C-order number of its place along the modes that `counts`.
    pub(super) fn numbering(&self, counts: impl Fn(usize) -> bool) -> Vec<usize> {
        self.fold(0, |n, mode, at, _| if counts(mode) { n * self.0[mode].len() + at } else { n })
    }

    /// The cells' `values`, slice by slice along `mode`, without those that are missing.
    pub(super) fn slices(&self, mode: usize, values: &[f64]) -> Vec<Vec<f64>> {
        let mut slices = vec![Vec::new(); self.0[mode].len()];
        for (at, &value) in self.numbering(|m| m == mode).into_iter().zip(values) {
            slices[at].extend((!value.is_nan()).then_some(value));
        }
        slices
    }

    /// The values of the cells. Neighbours in storage are read together.
    pub(super) fn read(&self, x: &Tensor<'_>) -> Result<Vec<f64>> {
        /// Reading this many unwanted values costs about as much as one more read.
        const GAP: usize = 64;
        let (strides, fastest) = (x.layout().strides(), fastest_axis(x));
        let shape = self.shape();
        let fibres = self.with(fastest, vec![0]);
        let starts = fibres.fold(0, |position, mode, _, index| position + index * strides[mode]);
        let firsts = fibres.fold(0, |cell, mode, at, _| cell * shape[mode] + at);
        let step: usize = shape[fastest + 1..].iter().product();
        let runs = Vec::from_iter(self.0[fastest].chunk_by(|a, b| b - a <= GAP));

        let (mut values, mut span) = (vec![0.0; self.len()], Vec::new());
        for (start, mut cell) in starts.into_iter().zip(firsts) {
            for run in &runs {
                span.resize(run[run.len() - 1] - run[0] + 1, 0.0);
                x.read(start + run[0], &mut span)?;
                for index in *run {
                    values[cell] = span[index - run[0]];
                    cell += step;
                }
            }
        }
        Ok(values)
    }

    /// This block without the indices of `other`, along each mode where at least half remain.
    pub(super) fn less(&self, other: &Self) -> Self {
        let less = |(own, other): (&Vec<usize>, &Vec<usize>)| {
            let stays =
                |index: &usize| 2 * other.len() > own.len() || other.binary_search(index).is_err();
            own.iter().copied().filter(stays).collect()
        };
        Self(self.0.iter().zip(&other.0).map(less).collect())
    }

    /// Whether the block takes up most of its slices along some mode of a tensor of this shape.
    pub(super) fn is_stripe(&self, shape: &[usize]) -> bool {
        let cells: usize = shape.iter().product();
        self.0.iter().zip(shape).any(|(own, len)| 4 * (self.len() / own.len()) > 3 * (cells / len))
    }

    /// The indices that both blocks have along `mode`.
    pub(super) fn shared(&self, other: &Self, mode: usize) -> usize {
        self.0[mode].iter().filter(|index| other.0[mode].binary_search(index).is_ok()).count()
    }
}

/// The axis whose neighbours are neighbours in storage.
pub(super) fn fastest_axis(x: &Tensor<'_>) -> usize {
    x.layout().order()[x.ndim() - 1]
}

/// At most `most` of `items`: one from each equal stretch, at a place that follows no period.
pub(super) fn thinned(items: &[usize], most: usize) -> Vec<usize> {
    let count = most.min(items.len());
    let pick = |k: usize| {
        let (start, end) = (k * items.len() / count, (k + 1) * items.len() / count);
        let place = (k as f64 * std::f64::consts::GOLDEN_RATIO).fract();
        items[start + (place * (end - start) as f64) as usize]
    };
    (0..count).map(pick).collect()
}

/// The numbers of the `count` greatest `scores`, ascending. Of equal scores, the first are taken.
pub(super) fn greatest(scores: &[f64], count: usize) -> Vec<usize> {
    let mut chosen = Vec::from_iter(0..scores.len());
    if count < chosen.len() {
        chosen.select_nth_unstable_by(count, |&a, &b| {
            scores[b].total_cmp(&scores[a]).then(a.cmp(&b))
        });
        chosen.truncate(count);
    }
    chosen.sort_unstable();
    chosen
}

/// One bit for each block of a [`Cover`].
pub(super) type Bits = u128;

/// The cells that some blocks hold.
#[derive(Clone)]
pub(super) struct Cover {
    /// For each index of each mode, which of the blocks have it.
    pub(super) bits: Vec<Vec<Bits>>,
    blocks: usize,
}

impl Cover {
    /// The most coclusters. The other bits serve blocks that are on trial.
    pub(super) const MOST: usize = 100;

    /// No cell of a tensor.
    pub(super) fn empty(shape: &[usize]) -> Self {
        Self { bits: shape.iter().map(|&len| vec![0; len]).collect(), blocks: 0 }
    }

    /// These cells, and those of `block`.
    pub(super) fn and(mut self, block: &Block) -> Self {
        for (bits, indices) in self.bits.iter_mut().zip(&block.0) {
            indices.iter().for_each(|&index| bits[index] |= 1 << self.blocks);
        }
        Self { blocks: self.blocks + 1, ..self }
    }

    /// For each cell of `block`, the blocks that hold it.
    pub(super) fn of(&self, block: &Block) -> Vec<Bits> {
        block.fold(Bits::MAX, |bits, mode, _, index| bits & self.bits[mode][index])
    }

    /// About what share of the cells of `block` are held.
    pub(super) fn share_of(&self, block: &Block) -> f64 {
        let cells = self.of(&block.thinned(1 << 12));
        cells.iter().filter(|&&bits| bits != 0).count() as f64 / cells.len() as f64
    }
}

//! What the data looks like where there is no cocluster: independent values of any distribution,
//! about an offset and on a scale that may depend on the index of each mode.

use tenfold_core::{Access, Result, Tensor, in_parallel};

use super::cells::{Bits, Block, Cover, fastest_axis};
use super::density::{Bulk, Histogram, Rarity, Ties, median, typical};
use crate::Job;

/// The cells sampled for a figure about the whole array, and for one about a slice.
const SAMPLE: usize = 1 << 16;
const SLICE_SAMPLE: usize = 1 << 11;

/// The fewest cells from which a slice's own offset, scale and distribution are estimated.
const FOR_OFFSET: usize = 8;
const FOR_SCALE: usize = 48;
const FOR_DISTRIBUTION: usize = 128;

/// Standardised values are clipped here, so that no outlier makes a singular vector.
const CLIP: f64 = 5.0;

pub(super) struct Background<'a> {
    pub(super) x: Tensor<'a>,
    /// Of all the values, with no offsets removed.
    pub(super) centre: f64,
    /// The least noise that a cocluster is credited with.
    pub(super) least_noise: f64,
    /// A cell's expected value is the sum of its indices' offsets.
    offsets: Vec<Vec<f64>>,
    /// Its scale is the product of theirs.
    scales: Vec<Vec<f64>>,
    /// The modes whose indices differ in offset.
    pub(super) uneven: Vec<usize>,
    /// The mode that has a histogram for each index, unless one serves all.
    variables: Option<usize>,
    /// Of the standardised values.
    histograms: Vec<Histogram>,
    ties: Ties,
}

/// The cells of a block, set against the background.
pub(super) struct Patch {
    pub(super) block: Block,
    /// A cell that is missing or covered holds its expected value.
    pub(super) values: Vec<f64>,
    pub(super) expected: Vec<f64>,
    /// 0 where a cell is missing or covered, and otherwise 1.
    pub(super) present: Vec<f64>,
    pub(super) rarity: Vec<Rarity>,
}

impl Patch {
    /// For each cell, how far it is from what the background expects.
    pub(super) fn departures(&self) -> Vec<f64> {
        self.values.iter().zip(&self.expected).map(|(value, mean)| (value - mean).abs()).collect()
    }

    /// For each cell, the evidence that the background there is plainly normal.
    pub(super) fn normality(&self) -> impl Iterator<Item = f64> {
        self.rarity.iter().zip(&self.present).map(|(rarity, present)| rarity.normal * present)
    }
}

impl<'a> Background<'a> {
    /// The background of `x`, unless its values are all the same. If `even`, all cells have one
    /// offset and one scale.
    pub(super) fn of(job: &Job<'_>, x: &Tensor<'a>, even: bool) -> Result<Option<Self>> {
        let whole = Block::whole(x.shape());
        let sample = whole.thinned(SAMPLE);
        let values = observed(sample.read(x)?);
        let Bulk { centre, spread } = Bulk::of(&values);
        let filled = |value| x.shape().iter().map(|&len| vec![value; len]).collect();
        let mut this = Self {
            x: x.clone(),
            centre,
            least_noise: 0.0,
            offsets: filled(0.0),
            scales: filled(1.0),
            uneven: vec![],
            variables: None,
            histograms: vec![],
            ties: Ties::of(values),
        };
        // In a very sparse array, the sample may hold nothing but the common value.
        let spread = match spread {
            0.0 => job.summary(&x.shifted(centre, 1.0))?.peak() / CLIP,
            spread => spread,
        };
        if spread == 0.0 {
            return Ok(None);
        }
        this.offsets[0].fill(centre);

        let none = Cover::empty(x.shape());
        let mut modes = Vec::from_iter(0..x.ndim());
        modes.sort_by_key(|&mode| x.shape()[mode]);
        let with = |cells| modes.iter().copied().filter(move |&m| x.len() / x.shape()[m] >= cells);
        // Large offsets along one mode hide small ones along another until they are removed.
        for mode in with(FOR_OFFSET).chain(with(FOR_OFFSET)).filter(|_| !even) {
            if this.uneven.contains(&mode) || this.halves(mode, &none)?.differ(|bulk| bulk.centre) {
                let bulks = this.each_slice(job, mode, |values| Bulk::of(&values))?;
                this.offsets[mode].iter_mut().zip(bulks).for_each(|(o, bulk)| *o += bulk.centre);
                this.uneven.extend((!this.uneven.contains(&mode)).then_some(mode));
            }
        }
        let spread = match Bulk::of(&observed(this.standardised(&sample)?)).spread {
            left if left > 1e-6 * spread => left,
            _ => spread,
        };
        this.scales[0].fill(spread);
        let mut varied = this.uneven.contains(&modes[0]);
        for mode in with(FOR_SCALE).filter(|_| !even) {
            if this.halves(mode, &none)?.differ(|bulk| bulk.spread) {
                let spreads = this.each_slice(job, mode, |values| Bulk::of(&values).spread)?;
                let scales = this.scales[mode].iter_mut().zip(spreads);
                scales.filter(|(_, spread)| *spread > 0.0).for_each(|(s, spread)| *s *= spread);
                varied |= mode == modes[0];
            }
        }

        // A normal density this narrow gives one step of the values all of its probability.
        this.least_noise = (0.4 * this.ties.step).max(0.01 * spread);
        let needed = if varied { FOR_DISTRIBUTION } else { SLICE_SAMPLE / 2 };
        this.variables = with(needed).next();
        this.histograms = match this.variables {
            Some(mode) => this.each_slice(job, mode, Histogram::of)?,
            None => vec![Histogram::of(observed(this.standardised(&sample)?))],
        };
        Ok(Some(this))
    }

    /// Whether the slices along some mode differ in offset or scale, apart from `cover`.
    pub(super) fn misfits(&self, cover: &Cover) -> Result<bool> {
        let misfits = in_parallel(self.x.shape().iter().enumerate(), |(mode, len)| {
            let (cells, halves) = (self.x.len() / len, self.halves(mode, cover)?);
            Ok(cells >= FOR_OFFSET && halves.differ(|bulk| bulk.centre)
                || cells >= FOR_SCALE && halves.differ(|bulk| bulk.spread))
        })?;
        Ok(misfits.contains(&true))
    }

    /// A sample of the slices along `mode`, apart from `cover`.
    fn halves(&self, mode: usize, cover: &Cover) -> Result<Halves> {
        let sample = Block::whole(self.x.shape()).sample(mode, 128, SLICE_SAMPLE / 2);
        let cells = self.standardised(&sample)?.into_iter().zip(cover.of(&sample));
        let values =
            Vec::from_iter(cells.map(|(value, bits)| if bits == 0 { value } else { f64::NAN }));
        let halves = in_parallel(sample.slices(mode, &values).into_iter(), |slice| {
            let half = |first| Vec::from_iter(slice.iter().copied().skip(first).step_by(2));
            Ok([0, 1].map(|first| Bulk::of(&half(first))))
        });
        halves.map(Halves)
    }

    /// `f` of a sample of the standardised values of each slice along `mode`.
    fn each_slice<T: Send>(
        &self,
        job: &Job<'_>,
        mode: usize,
        f: fn(Vec<f64>) -> T,
    ) -> Result<Vec<T>> {
        let sample = Block::whole(self.x.shape()).sample(mode, usize::MAX, SLICE_SAMPLE);
        job.monitor.begin_pass(sample.len());
        let results = in_parallel(sample.batches(mode), |batch| {
            job.monitor.advance(batch.len())?;
            Ok(Vec::from_iter(batch.slices(mode, &self.standardised(&batch)?).into_iter().map(f)))
        })?;
        Ok(results.into_iter().flatten().collect())
    }

    fn expected(&self, block: &Block) -> Vec<f64> {
        block.fold(0.0, |sum, mode, _, index| sum + self.offsets[mode][index])
    }

    fn scale(&self, block: &Block) -> Vec<f64> {
        block.fold(1.0, |product, mode, _, index| product * self.scales[mode][index])
    }

    fn standardised(&self, block: &Block) -> Result<Vec<f64>> {
        let cells = block.read(&self.x)?.into_iter().zip(self.expected(block));
        Ok(cells.zip(self.scale(block)).map(|((value, mean), s)| (value - mean) / s).collect())
    }

    /// The cells of `block`. Those in `cover` count as missing.
    pub(super) fn patch(&self, block: Block, cover: &Cover) -> Result<Patch> {
        let (mut values, expected) = (block.read(&self.x)?, self.expected(&block));
        let histograms =
            block.fold(0, |at, mode, _, i| if Some(mode) == self.variables { i } else { at });
        let (scales, covered) = (self.scale(&block), cover.of(&block));
        let mut present = vec![1.0; values.len()];
        let rarity = |cell: usize| {
            if values[cell].is_nan() || covered[cell] != 0 {
                (values[cell], present[cell]) = (expected[cell], 0.0);
            }
            let standardised = (values[cell] - expected[cell]) / scales[cell];
            let rarity = self.histograms[histograms[cell]].rarity(standardised);
            self.ties.bound(values[cell], rarity.scaled(scales[cell]))
        };
        let rarity = (0..block.len()).map(rarity).collect();
        Ok(Patch { block, values, expected, present, rarity })
    }

    /// The share of the cells that are still independent once the offsets have been fitted.
    pub(super) fn freedom(&self) -> f64 {
        let spent = |&mode: &usize| self.x.shape()[mode] as f64 / self.x.len() as f64;
        1.0 - self.uneven.iter().map(spent).sum::<f64>()
    }

    /// The standardised and clipped values, with zero where a cell is missing or in `cover`.
    /// They are computed as they are read.
    pub(super) fn residual<'s>(&'s self, cover: &'s Cover) -> Tensor<'s> {
        let (shape, fastest) = (self.x.shape(), fastest_axis(&self.x));
        let strides = self.x.layout().strides();
        let gains = Vec::from_iter(self.scales[fastest].iter().map(|scale| scale.recip()));
        let fill = move |start: usize, out: &mut [f32]| {
            let mut buffer = [0.0; 512];
            let mut done = 0;
            while done < out.len() {
                let (mut offset, mut gain, mut bits) = (0.0, 1.0, Bits::MAX);
                for mode in (0..shape.len()).filter(|&mode| mode != fastest) {
                    let index = (start + done) / strides[mode] % shape[mode];
                    offset += self.offsets[mode][index];
                    gain /= self.scales[mode][index];
                    bits &= cover.bits[mode][index];
                }
                let first = (start + done) % shape[fastest];
                let len = (shape[fastest] - first).min(out.len() - done).min(buffer.len());
                let (values, out) = (&mut buffer[..len], &mut out[done..][..len]);
                self.x.read::<f64>(start + done, values)?;
                let terms = self.offsets[fastest][first..].iter().zip(&gains[first..]);
                for ((out, value), (own_offset, own_gain)) in out.iter_mut().zip(values).zip(terms)
                {
                    let z = (*value - offset - own_offset) * gain * own_gain;
                    *out = if z.is_nan() { 0.0 } else { z.clamp(-CLIP, CLIP) as f32 };
                }
                if bits != 0 {
                    let cells = out.iter_mut().zip(&cover.bits[fastest][first..]);
                    cells.filter(|(_, own)| bits & **own != 0).for_each(|(out, _)| *out = 0.0);
                }
                done += len;
            }
            Ok(())
        };
        Tensor::computed(self.x.layout().clone(), Access::Random, fill).counted(true)
    }
}

/// For some slices, the bulk of their even cells and that of their odd ones.
struct Halves(Vec<[Bulk; 2]>);

impl Halves {
    /// Whether most slices differ in `figure` by more than chance would make them. Chance is measured
    /// by how far the two halves of a slice differ.
    fn differ(&self, figure: fn(Bulk) -> f64) -> bool {
        let scatter = |sign: f64| {
            let mut figures =
                Vec::from_iter(self.0.iter().map(|&[even, odd]| figure(even) + sign * figure(odd)));
            let middle = median(&mut figures);
            typical(figures.iter().map(|figure| figure - middle))
        };
        scatter(1.0) > 2.0 * scatter(-1.0)
    }
}

fn observed(mut values: Vec<f64>) -> Vec<f64> {
    values.retain(|value| !value.is_nan());
    values
}

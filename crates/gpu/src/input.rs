//! The tensors that a pass reads.

use tenfold_core::{Access, Result, Tensor};
use tenfold_shaders::TermsBy;
use tenfold_shaders::params::Operand;
use wgpu::WriteOnly;

use crate::encoding::{Encoding, Terms};
use crate::fill::fill;
use crate::pass::{Bound, Pass};
use crate::read_ahead::reading_ahead;
use crate::resident::Resident;
use crate::route::Route;

/// Longer than any tile, and short enough for a kernel to add to.
const LONG_PERIOD: usize = 1 << 30;

/// A tensor that a pass reads.
pub(crate) struct Input<'a> {
    tensor: Tensor<'a>,
    encoding: Encoding,
    route: Route,
    terms: Terms,
    /// Where the terms lie among the small operands.
    terms_start: u32,
    terms_by: (TermsBy, usize),
}

impl<'a> Input<'a> {
    pub(crate) fn new(pass: &mut Pass<'_>, x: &Tensor<'a>, mode: usize) -> Result<Self> {
        let (job, view) = (pass.job(), x.view(mode));
        let readable = |terms: &Terms| terms.coordinate(view).is_some();
        let resident = Resident::of(&job.gpu, x).filter(|(_, terms)| readable(terms));
        let (encoding, terms) = match &resident {
            Some((resident, terms)) => (resident.encoding.clone(), terms.clone()),
            None => {
                let encoding = Encoding::of(x);
                let terms = encoding.terms(x.affine()).filter(readable);
                terms.map_or((Encoding::narrowed(x), Terms::identity()), |terms| (encoding, terms))
            }
        };
        // Tiles are not read front to back.
        let tensor = match x.source().access() {
            Access::Sequential if resident.is_none() => {
                x.spooled(&job.host_budget, &job.monitor)?
            }
            _ => x.clone(),
        };

        let (by, period) = terms.coordinate(view).expect("only readable terms are kept");
        let count = terms.entries.len();
        let (len, repeat) = match by {
            TermsBy::Uniform => (0, 1),
            TermsBy::Row => (view.len, period),
            TermsBy::Batch | TermsBy::Index => (count, 1),
        };
        let entries = (0..len).map(|index| terms.entries[index / repeat % count]);
        let start =
            pass.small.vectors(entries.map(|[offset, error, gain]| [offset, error, gain, 0.0]));
        let route = Route::new(pass, view, encoding.stored(), resident.map(|(r, _)| r), true);
        Ok(Self { tensor, encoding, route, terms, terms_start: start, terms_by: (by, period) })
    }

    /// The current tile.
    pub(crate) fn open(&self, pass: &mut Pass<'_>) -> Result<Bound> {
        let next = pass.next_tile.map(|tile| tile.runs(self.route.view));
        let from_host = |runs, first, out: WriteOnly<'_, [u8]>| {
            let copy = || fill(&self.tensor, &self.encoding, runs, first, out);
            match next {
                Some(next) => reading_ahead(&self.tensor, next, self.route.held(next), copy),
                None => copy(),
            }
        };
        let mut bound = self.route.open(pass, true, from_host)?;
        let (count, (by, period)) = (self.terms.entries.len(), self.terms_by);
        let origin = if by == TermsBy::Batch { pass.tile.batch } else { pass.tile.index };
        bound.format.terms = by;
        bound.operand = Operand {
            uniform_terms: self.terms.entries[0],
            terms: self.terms_start,
            ..cycling(bound.operand, origin, period, count)
        };
        Ok(bound)
    }
}

/// `operand`, whose coordinates count from `origin` and take `count` entries in turn, `period`
/// coordinates to each.
pub(crate) fn cycling(operand: Operand, origin: usize, period: usize, count: usize) -> Operand {
    let short = period.min(LONG_PERIOD);
    Operand {
        count: count as u32,
        first: (origin / period % count) as u32,
        phase: short.saturating_sub(period - origin % period) as u32,
        period: short as u32,
        ..operand
    }
}

//! The search: in each round, seeds from what the coclusters so far leave, refined one by one.

use tenfold_core::Result;

use super::CoclusterSettings;
use super::background::Background;
use super::cells::{Block, Cover};
use super::pattern::{Form, Hypothesis};
use super::refine::{Candidate, LEAST_SIDE, Refiner};
use super::seeds::{calmest, seeds};
use super::split::parts_of;
use crate::{Fit, Job};

/// The coclusters, best first.
pub(super) fn search(
    job: &Job<'_>,
    background: &Background<'_>,
    settings: &CoclusterSettings,
) -> Result<(Vec<Candidate>, Fit)> {
    let hypotheses = Hypothesis::all(background);
    let mut search = Search {
        job,
        background,
        hypotheses,
        most: settings.max_coclusters,
        found: vec![],
        calm: 0,
    };
    let mut fit = Fit::default();
    job.monitor.begin_phase("searching", None)?;
    let stops = |search: &Search<'_>| {
        search.found.len() >= settings.max_coclusters || job.monitor.is_finishing()
    };
    for &mode in &background.uneven {
        if !stops(&search) {
            search.try_calmest(mode)?;
        }
    }
    while !fit.converged && !stops(&search) {
        let cover = search.cover();
        let residual = job.load(&background.residual(&cover))?;
        let proposed = seeds(job, &residual, settings.detector)?;
        let known = search.found.len();
        for seed in proposed {
            if !stops(&search) {
                search.try_seed(seed)?;
            }
        }
        if search.found.len() > known {
            search.reconcile(known)?;
        }
        fit.converged = search.found.len() <= known;
        fit.iterations += 1;
        job.monitor.end_iteration(None)?;
    }
    fit.converged = !job.monitor.is_finishing();
    if search.found.len() >= settings.max_coclusters {
        fit.notes.push("the search stopped at max_coclusters, so there may be more".into());
    }
    search.found.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
    Ok((search.found, fit))
}

struct Search<'s> {
    job: &'s Job<'s>,
    background: &'s Background<'s>,
    hypotheses: Vec<Hypothesis>,
    most: usize,
    found: Vec<Candidate>,
    /// How many of them, from the first, came from [`Search::try_calmest`]. They stay as they are.
    calm: usize,
}

impl Search<'_> {
    /// The cells of the coclusters so far.
    fn cover(&self) -> Cover {
        let blocks = self.found.iter().map(|found| &found.block);
        blocks.fold(Cover::empty(self.background.x.shape()), Cover::and)
    }

    fn refiner(&self) -> Refiner<'_> {
        let Self { job, background, hypotheses, .. } = self;
        Refiner { job, background, hypotheses, cover: self.cover(), barred: None }
    }

    /// Where the background is itself additive, indices that keep much closer to it than the rest
    /// make an additive cocluster.
    fn try_calmest(&mut self, mode: usize) -> Result<()> {
        let hypotheses =
            &[Form::Constant, Form::Additive].map(|form| Hypothesis { form, adds: true });
        let refiner = Refiner { hypotheses, ..self.refiner() };
        let seed = calmest(self.job, &self.background.residual(&refiner.cover), mode)?;
        let found = refiner.refine(seed)?;
        self.found.extend(found);
        self.calm = self.found.len();
        Ok(())
    }

    fn try_seed(&mut self, seed: Block) -> Result<()> {
        let refiner = self.refiner();
        if refiner.cover.share_of(&seed) >= 0.5
            || seed.shape().iter().any(|&side| side < LEAST_SIDE)
        {
            return Ok(());
        }
        match refiner.refine(seed)? {
            Some(candidate) => self.accept(refiner.widen(candidate)?),
            None => Ok(()),
        }
    }

    /// Adds `candidate`, or the parts that it is made of.
    fn accept(&mut self, candidate: Candidate) -> Result<()> {
        if self.found.len() >= self.most {
            return Ok(());
        }
        match parts_of(&self.refiner(), &candidate)? {
            Some(parts) => parts.into_iter().try_for_each(|part| self.accept(part))?,
            None => self.found.push(candidate),
        }
        Ok(())
    }

    /// Undoes what came of the order of discovery. A cocluster may take over cells from an earlier
    /// one that it adjoins. Then each that meets another is refined again without the others'
    /// cells, and dropped if nothing is left of it.
    fn reconcile(&mut self, known: usize) -> Result<()> {
        for later in (known..self.found.len()).rev() {
            if let Some(earlier) =
                (self.calm..later).find(|&at| meet(&self.found[at], &self.found[later], 0.5))
            {
                let pair = (self.found.remove(later), self.found.remove(earlier));
                let (first, second) =
                    self.swapped(&pair.1, &pair.0)?.unwrap_or((pair.1, Some(pair.0)));
                self.found.insert(earlier, first);
                self.found.splice(later..later, second);
            }
        }
        for number in (self.calm..self.found.len()).rev() {
            let own = self.found.remove(number);
            let again = match self.found.iter().any(|other| meet(other, &own, 0.0)) {
                true => self.refiner().refine(own.block)?,
                false => Some(own),
            };
            self.found.splice(number..number, again);
        }
        Ok(())
    }

    /// What two coclusters become when the later has first claim on the cells, if that is better.
    fn swapped(
        &self,
        earlier: &Candidate,
        later: &Candidate,
    ) -> Result<Option<(Candidate, Option<Candidate>)>> {
        let refiner = self.refiner();
        let Some(first) = refiner.refine(later.block.clone())? else { return Ok(None) };
        let second = refiner.without(&first.block).refine(earlier.block.clone())?;
        let before = refiner.together(&earlier.block, &later.block)?;
        let after = match &second {
            Some(second) => refiner.together(&first.block, &second.block)?,
            None => first.evidence,
        };
        Ok((after > before).then_some((first, second)))
    }
}

/// Whether, along all modes but one, two blocks share more than this part of the shorter side.
fn meet(a: &Candidate, b: &Candidate, part: f64) -> bool {
    let (a, b) = (&a.block, &b.block);
    let apart = |&mode: &usize| {
        a.shared(b, mode) as f64 <= part * a.0[mode].len().min(b.0[mode].len()) as f64
    };
    (0..a.0.len()).filter(apart).count() <= 1
}

//! The search: in each round, seeds from what the coclusters so far leave, refined one by one.

use tenfold_core::{Result, Tensor};

use super::background::Background;
use super::cells::Cover;
use super::pattern::{Form, Hypothesis};
use super::refine::{Candidate, Refiner};
use super::seeds::{calmest, seeds};
use super::split::parts_of;
use super::{CoclusterSettings, Detector};
use crate::{Fit, Job};

/// A round ends once this many seeds in a row have led nowhere.
const PATIENCE: usize = 5;

/// The most coclusters that are asked to account for an uneven background.
const ON_TRIAL: usize = 8;

/// The coclusters, best first, and the background that they stand out from.
pub(super) struct Findings {
    pub(super) found: Vec<Candidate>,
    /// The modes along which the background's offset varies.
    pub(super) uneven: Vec<usize>,
    pub(super) fit: Fit,
}

pub(super) fn search(
    job: &Job<'_>,
    x: &Tensor<'_>,
    settings: &CoclusterSettings,
) -> Result<Findings> {
    job.monitor.begin_phase("measuring the background", None)?;
    let Some(even) = Background::of(job, x, true)? else {
        let fit = Fit { converged: true, ..Fit::default() };
        return Ok(Findings { found: vec![], uneven: vec![], fit });
    };
    let mut search = Search::new(job, &even, settings.detector);
    if even.misfits(&search.cover())? {
        // Large blocks make their slices look uneven too, and fitted offsets would swallow them.
        search.run(ON_TRIAL, true)?;
        if search.found.is_empty() || search.has_stripe() || even.misfits(&search.cover())? {
            job.monitor.begin_phase("measuring the background", None)?;
            let uneven = Background::of(job, x, false)?.expect("the values differ");
            return Search::new(job, &uneven, settings.detector).finish(settings.max_coclusters);
        }
    }
    search.finish(settings.max_coclusters)
}

struct Search<'s> {
    job: &'s Job<'s>,
    background: &'s Background<'s>,
    detector: Detector,
    hypotheses: Vec<Hypothesis>,
    found: Vec<Candidate>,
    /// How many of them, from the first, came from [`Search::try_calmest`]. They stay as they are.
    calm: usize,
    rounds: usize,
}

impl<'s> Search<'s> {
    fn new(job: &'s Job<'s>, background: &'s Background<'s>, detector: Detector) -> Self {
        let hypotheses = Hypothesis::all(background);
        Self { job, background, detector, hypotheses, found: vec![], calm: 0, rounds: 0 }
    }

    fn finish(mut self, most: usize) -> Result<Findings> {
        for &mode in &self.background.uneven {
            self.try_calmest(mode)?;
        }
        self.run(most, false)?;
        let converged = !self.job.monitor.is_finishing();
        let mut fit = Fit { iterations: self.rounds, converged, ..Fit::default() };
        if self.found.len() >= most {
            fit.notes.push("the search stopped at max_coclusters, so there may be more".into());
        }
        self.found.sort_by(|a, b| b.evidence.total_cmp(&a.evidence));
        self.found.truncate(most);
        Ok(Findings { found: self.found, uneven: self.background.uneven.clone(), fit })
    }

    /// Takes rounds until one adds nothing, or there are `most` coclusters or, `on_trial`, a stripe.
    fn run(&mut self, most: usize, on_trial: bool) -> Result<()> {
        let job = self.job;
        job.monitor.begin_phase("searching", None)?;
        let is_void = |search: &Self| on_trial && search.has_stripe() || job.monitor.is_finishing();
        while self.found.len() < most && !is_void(self) {
            let (known, cover) = (self.found.len(), self.cover());
            let mut failures = 0;
            for seed in seeds(job, &job.load(&self.background.residual(&cover))?, self.detector)? {
                if self.found.len() >= most || failures >= PATIENCE || is_void(self) {
                    break;
                }
                let refiner = Refiner { stops_at_stripe: on_trial, ..self.refiner() };
                if refiner.cover.share_of(&seed) < 0.5 {
                    let found =
                        refiner.refine(seed)?.map(|found| refiner.widen(found)).transpose()?;
                    failures = if found.is_some() { 0 } else { failures + 1 };
                    found.map_or(Ok(()), |found| self.accept(found))?;
                }
            }
            if self.found.len() > known && !is_void(self) {
                self.reconcile(known)?;
            }
            self.rounds += 1;
            job.monitor.end_iteration(None)?;
            if self.found.len() <= known {
                break;
            }
        }
        Ok(())
    }

    /// Whether some cocluster takes up most of its slices, as uneven offsets or scales would.
    fn has_stripe(&self) -> bool {
        self.found.iter().any(|found| found.block.is_stripe(self.background.x.shape()))
    }

    /// The cells of the coclusters so far.
    fn cover(&self) -> Cover {
        let blocks = self.found.iter().map(|found| &found.block);
        blocks.fold(Cover::empty(self.background.x.shape()), Cover::and)
    }

    fn refiner(&self) -> Refiner<'_> {
        let Self { job, background, hypotheses, .. } = self;
        Refiner {
            job,
            background,
            hypotheses,
            cover: self.cover(),
            within: None,
            stops_at_stripe: false,
        }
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

    /// Adds `candidate`, or the parts that it is made of.
    fn accept(&mut self, candidate: Candidate) -> Result<()> {
        if self.found.len() >= Cover::MOST {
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
            let (refiner, cells) = (self.refiner(), own.block.len());
            let again = match self.found.iter().any(|other| meet(other, &own, 0.0)) {
                true => refiner.refine(own.block)?,
                false => Some(own),
            };
            let grown = again.as_ref().filter(|again| 2 * again.block.len() > 3 * cells);
            let has_room = self.found.len() + 3 <= Cover::MOST;
            let parts = grown.filter(|_| has_room).map(|grown| parts_of(&refiner, grown));
            let parts = parts.transpose()?.flatten();
            self.found.splice(number..number, parts.unwrap_or_else(|| Vec::from_iter(again)));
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

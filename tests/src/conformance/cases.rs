//! The list. Each group varies one thing, since a GPU compiles every variant that it meets.

use std::fmt;

use tenfold_core::ElementType::{self, F16, F32, F64, I16, I32, U8, U16};
use tenfold_core::{Contrast, Loss, Rule, shape_text};

#[derive(Clone, Copy, Debug)]
pub(super) enum Pass {
    Scan,
    ScanMode,
    Product,
    Contract { components: usize },
    Gram,
    CrossGram,
    Sweep,
    Contrast { contrast: Contrast, measure: bool },
    Nonnegative(Rule),
    Compare { loss: Loss, measure: bool, update: bool },
}

/// Where the stored numbers are.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Storage {
    Contiguous,
    /// Every other value, from the back.
    Strided,
    Swapped,
    Unaligned,
    Computed,
    /// Computed, and dear to read out of order.
    Sequential,
    /// Made by two products on the backend under test.
    Chained,
}

/// How the stored numbers relate to the values, which are about 1.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Calibration {
    /// Floats are the values. Integers fill most of their range, and a gain brings them back.
    Plain,
    /// No affine even for integers, which are then about 100.
    Raw,
    Uniform,
    /// An offset and a gain for each index of this axis.
    Along(usize),
    /// An offset near 1e4 that no `f32` holds, the same throughout or for each index of an axis.
    Far(Option<usize>),
    /// Stored at this scale.
    Scale(f64),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Values {
    Ordinary,
    /// NaN here and there, and in all of one fibre.
    Missing,
    /// Zero likewise.
    Zeros,
    /// Infinity likewise.
    Infinite,
    /// Projections near ±1e4.
    Large,
    /// Ordinary, with all the weights of one fibre at zero.
    DeadWeights,
}

#[derive(Clone, Debug)]
pub(super) struct Case {
    pub(super) pass: Pass,
    pub(super) shape: Vec<usize>,
    pub(super) order: Vec<usize>,
    pub(super) mode: usize,
    pub(super) rank: usize,
    pub(super) element: ElementType,
    pub(super) storage: Storage,
    pub(super) calibration: Calibration,
    pub(super) values: Values,
    pub(super) loaded: bool,
    /// Whether a second run must give the same bits.
    pub(super) repeated: bool,
}

impl Case {
    fn new(pass: Pass, shape: &[usize], mode: usize, rank: usize) -> Self {
        Self {
            pass,
            shape: shape.to_vec(),
            order: (0..shape.len()).collect(),
            mode,
            rank,
            element: F32,
            storage: Storage::Contiguous,
            calibration: Calibration::Plain,
            values: Values::Ordinary,
            loaded: false,
            repeated: false,
        }
    }

    /// A case whose shape is not the point.
    fn small(pass: Pass, mode: usize) -> Self {
        Self::new(pass, &[19, 22, 21], mode % 3, 13)
    }
}

impl fmt::Display for Case {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { pass, order, mode, rank, element, storage, calibration, values, .. } = self;
        let (shape, place) = (shape_text(&self.shape), if self.loaded { "loaded" } else { "host" });
        write!(f, "{pass:?} of {shape} in order {order:?}, mode {mode}, rank {rank}, ")?;
        write!(f, "{element}, {storage:?}, {calibration:?}, {values:?}, {place}")
    }
}

const LOG_COSH: Pass = Pass::Contrast { contrast: Contrast::LogCosh, measure: true };
const HALS: Pass = Pass::Nonnegative(Rule::Coordinate { rounds: 1 });
const MULTIPLICATIVE: Pass = Pass::Nonnegative(Rule::Multiplicative);
const KL: Pass = full_comparison(Loss::KullbackLeibler);
const LOSSES: [Loss; 3] = [Loss::Frobenius, Loss::KullbackLeibler, Loss::ItakuraSaito];

/// One pass of each kind.
const KINDS: [Pass; 8] =
    [Pass::Product, Pass::Gram, HALS, Pass::ScanMode, Pass::CrossGram, KL, Pass::Sweep, LOG_COSH];

const fn full_comparison(loss: Loss) -> Pass {
    Pass::Compare { loss, measure: true, update: true }
}

/// `count` kinds of pass, other ones for each `turn`.
fn some_kinds(turn: usize, count: usize) -> impl Iterator<Item = (usize, Pass)> {
    KINDS.into_iter().cycle().skip(turn * count).take(count).enumerate()
}

pub(super) fn all() -> Vec<Case> {
    let mut cases = [shapes(), variants(), sources(), calibrations(), long_modes()].concat();
    // Periods that share no factor with those of the groups.
    for (number, case) in cases.iter_mut().enumerate() {
        (case.loaded, case.repeated) = (number % 5 < 2, number % 7 == 0);
    }
    [cases, streams(), contractions(), fusion_edges()].concat()
}

fn shapes() -> Vec<Case> {
    let shapes: [(&[usize], &[usize], usize, usize); 18] = [
        (&[1], &[0], 0, 1),
        (&[37], &[0], 0, 2),
        (&[5, 1, 9], &[0, 1, 2], 1, 2),
        (&[3, 1, 127], &[0, 1, 2], 0, 1),
        (&[15, 129], &[0, 1], 0, 17),
        (&[16, 128], &[0, 1], 0, 13),
        (&[127, 17], &[0, 1], 1, 33),
        (&[129, 3], &[0, 1], 1, 2),
        (&[128, 3, 17], &[2, 1, 0], 0, 70),
        (&[3, 127, 16], &[0, 1, 2], 1, 17),
        (&[4, 129, 15], &[2, 1, 0], 1, 33),
        (&[150, 17, 2], &[0, 1, 2], 1, 13),
        (&[101, 16, 3], &[0, 1, 2], 1, 1),
        (&[7, 15, 43], &[2, 1, 0], 1, 13),
        (&[6, 5, 20, 9], &[1, 3, 2, 0], 3, 2),
        (&[2, 3, 2, 3, 2, 3, 2, 3], &[7, 0, 6, 1, 5, 2, 4, 3], 5, 2),
        (&[210, 67], &[0, 1], 0, 200),
        (&[70, 45], &[0, 1], 1, 200),
    ];
    let cases = shapes.into_iter().flat_map(|(shape, order, mode, rank)| {
        KINDS.map(|pass| Case { order: order.to_vec(), ..Case::new(pass, shape, mode, rank) })
    });
    cases.collect()
}

fn variants() -> Vec<Case> {
    let mut variants = vec![
        (MULTIPLICATIVE, Values::Ordinary),
        (MULTIPLICATIVE, Values::Zeros),
        (Pass::Nonnegative(Rule::Coordinate { rounds: 3 }), Values::Ordinary),
        (HALS, Values::Zeros),
        (HALS, Values::DeadWeights),
        (full_comparison(Loss::Frobenius), Values::Zeros),
        (KL, Values::Zeros),
        (KL, Values::DeadWeights),
    ];
    for values in [Values::Ordinary, Values::Missing, Values::Infinite] {
        variants.extend([(Pass::Scan, values), (Pass::ScanMode, values)]);
    }
    for contrast in [Contrast::LogCosh, Contrast::Gaussian, Contrast::Kurtosis] {
        let pass = |measure| Pass::Contrast { contrast, measure };
        variants.extend([true, false].map(|measure| (pass(measure), Values::Ordinary)));
        variants.push((pass(true), Values::Large));
    }
    for loss in LOSSES {
        for (measure, update) in [(true, false), (false, true), (true, true)] {
            let pass = Pass::Compare { loss, measure, update };
            variants.extend([(pass, Values::Ordinary), (pass, Values::Missing)]);
        }
    }
    let cases = variants.into_iter().enumerate().flat_map(|(turn, (pass, values))| {
        [turn % 2, 2].map(|mode| Case { values, ..Case::small(pass, mode) })
    });
    let wide = [MULTIPLICATIVE, full_comparison(Loss::Frobenius)];
    cases.chain(wide.map(|pass| Case::new(pass, &[33, 130], 0, 70))).collect()
}

fn sources() -> Vec<Case> {
    let mut cases = Vec::new();
    for (turn, &element) in ElementType::ALL.iter().enumerate() {
        cases.push(Case { element, ..Case::small(Pass::Scan, 0) });
        cases.extend(some_kinds(turn, 3).map(|(k, pass)| Case { element, ..Case::small(pass, k) }));
    }
    let storages = [
        (Storage::Strided, F32),
        (Storage::Strided, U8),
        (Storage::Swapped, I16),
        (Storage::Swapped, F64),
        (Storage::Unaligned, F32),
        (Storage::Unaligned, U16),
        (Storage::Computed, F64),
        (Storage::Sequential, F32),
    ];
    for (turn, (storage, element)) in storages.into_iter().enumerate() {
        let case = |(mode, pass)| Case { storage, element, ..Case::small(pass, mode) };
        cases.extend(some_kinds(turn, 3).map(case));
    }
    let chained = |(mode, pass)| Case { storage: Storage::Chained, ..Case::small(pass, mode) };
    cases.extend(some_kinds(0, 2 * KINDS.len()).map(chained));
    cases
}

fn calibrations() -> Vec<Case> {
    let calibrations = [
        (Calibration::Raw, U8),
        (Calibration::Raw, I16),
        (Calibration::Uniform, F32),
        (Calibration::Uniform, F16),
        (Calibration::Along(0), I16),
        (Calibration::Along(1), F32),
        (Calibration::Along(2), U8),
        (Calibration::Along(0), F64),
        (Calibration::Along(1), I32),
        (Calibration::Along(2), F32),
        (Calibration::Far(None), F32),
        (Calibration::Far(Some(2)), F32),
        (Calibration::Far(Some(0)), F64),
        (Calibration::Far(None), U16),
        (Calibration::Scale(1e-30), F32),
        (Calibration::Scale(1e30), F32),
        (Calibration::Scale(1e-100), F64),
        (Calibration::Scale(1e100), F64),
    ];
    let cases = calibrations.into_iter().enumerate().flat_map(|(turn, (calibration, element))| {
        let case = move |(mode, pass)| Case { calibration, element, ..Case::small(pass, mode) };
        some_kinds(turn, 3).map(case)
    });
    cases.collect()
}

fn long_modes() -> Vec<Case> {
    let mut cases = vec![
        Case::new(Pass::Product, &[100_000, 3], 0, 2),
        Case::new(Pass::Product, &[3, 100_000], 1, 1),
        Case::new(Pass::Product, &[2, 3], 1, 5000),
        Case::new(Pass::Gram, &[600, 20], 0, 1),
        Case::new(Pass::Gram, &[20, 600], 1, 1),
    ];
    for pass in KINDS.into_iter().filter(|pass| !matches!(pass, Pass::Gram)) {
        cases.extend([Case::new(pass, &[5000, 19], 0, 2), Case::new(pass, &[18, 5000], 1, 2)]);
    }
    cases
}

/// Tensors, and in places slices and companions, that are larger than the least memory limit.
fn streams() -> Vec<Case> {
    let mut cases = Vec::new();
    for (turn, pass) in KINDS.into_iter().enumerate() {
        let (loaded, unloaded) = (turn % 2 == 0, turn % 2 == 1);
        let (element, calibration) = (I16, Calibration::Along(turn % 3));
        cases.extend([
            Case { loaded, repeated: true, ..Case::new(pass, &[2, 521, 523], 0, 2) },
            Case { loaded: unloaded, ..Case::new(pass, &[2, 17, 16001], 1, 13) },
            Case { loaded, element, calibration, ..Case::new(pass, &[5003, 23, 7], 1, 2) },
            Case { loaded: unloaded, repeated: true, ..Case::new(pass, &[131, 257, 15], 2, 13) },
        ]);
    }
    let large = |pass, mode| Case::new(pass, &[21, 700, 29], mode, 13);
    cases.extend([
        Case { values: Values::Missing, ..large(Pass::Scan, 0) },
        Case { values: Values::Missing, ..large(full_comparison(Loss::Frobenius), 2) },
        Case { storage: Storage::Sequential, ..large(Pass::Gram, 0) },
        Case { storage: Storage::Strided, loaded: true, ..large(Pass::Product, 1) },
        Case { storage: Storage::Chained, ..large(MULTIPLICATIVE, 0) },
        Case { storage: Storage::Chained, ..large(Pass::CrossGram, 2) },
    ]);
    cases
}

/// The component axis on each side of the mode, near it and far from it.
fn contractions() -> Vec<Case> {
    let case = |shape: &[usize], mode, components| {
        Case::new(Pass::Contract { components }, shape, mode, 1)
    };
    let mut cases = vec![
        case(&[1, 1], 0, 1),
        case(&[3, 100_000], 1, 0),
        case(&[100_000, 3], 0, 1),
        case(&[2, 5, 9001], 1, 2),
        Case { element: I16, calibration: Calibration::Along(1), ..case(&[19, 22, 21], 0, 2) },
        Case { storage: Storage::Chained, ..case(&[19, 22, 21], 1, 0) },
        Case { order: vec![2, 0, 3, 1], ..case(&[6, 5, 20, 9], 3, 2) },
    ];
    for shape in [&[13, 17, 2, 33][..], &[131, 15, 257]] {
        let pairs = (0..shape.len()).flat_map(|a| (0..shape.len()).map(move |b| (a, b)));
        cases.extend(pairs.filter(|(mode, components)| mode != components).map(|(mode, other)| {
            Case {
                loaded: (mode + other) % 2 == 0,
                repeated: mode == 1,
                ..case(shape, mode, other)
            }
        }));
    }
    cases
}

/// Each side of the sizes at which a GPU changes how it keeps an intermediate out of its memory.
fn fusion_edges() -> Vec<Case> {
    let channels = [256, 257, 384, 385, 512, 513].map(|n| Case::new(LOG_COSH, &[n, 37], 0, 33));
    let ranks = [64, 65, 128, 129, 256, 257].map(|rank| Case::new(KL, &[67, 37], 0, rank));
    let several_workgroups = [
        Case { repeated: true, ..Case::new(LOG_COSH, &[301, 306], 1, 37) },
        Case { values: Values::Missing, ..Case::new(KL, &[67, 301], 0, 131) },
    ];
    [&channels[..], &ranks, &several_workgroups].concat()
}

//! Cutting an unfolding into tiles.

use tenfold_core::{Runs, View};

/// The spare bytes at the end of every buffer, which a kernel's last vector load may reach.
pub const SLACK: usize = 16;

/// Buffers that grow with the tile stop near this size: a larger one gains no speed, and delays
/// the overlap of reading with computing.
const AMPLE: usize = 32 << 20;

/// Kernels number a tile's fibres in 32 bits, with room for padding.
const MOST_FIBRES: usize = 1 << 28;

/// Cutting at multiples of this many fibres keeps tiles aligned and workgroups full.
const ROUND_FIBRES: usize = 128;

/// What one pass may use.
#[derive(Clone, Copy, Debug)]
pub struct Limits {
    /// The bytes of all its buffers together.
    pub memory: usize,
    /// The bytes of one buffer. Buffers are bound whole, so offsets need no alignment.
    pub binding: usize,
    /// The multiply-adds of one submission, unless a single fibre takes more.
    pub work: usize,
}

/// A buffer of `bytes` for every `fibres` fibres of a tile, or part of that many.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// The size of one share.
    pub bytes: usize,
    /// The fibres that one share serves.
    pub fibres: usize,
}

impl Need {
    /// A buffer whose size does not depend on the tile.
    pub const fn fixed(bytes: usize) -> Self {
        Self { bytes, fibres: usize::MAX }
    }

    /// A buffer of `bytes` for each fibre.
    pub const fn per_fibre(bytes: usize) -> Self {
        Self { bytes, fibres: 1 }
    }

    /// The bytes in use, for a tile of `fibres`.
    pub const fn bytes_for(self, fibres: usize) -> usize {
        self.bytes.saturating_mul(fibres.div_ceil(self.fibres))
    }
}

/// The size of a buffer that holds `bytes`. Sizes come in steps of a sixteenth at most, so that
/// like passes reuse each other's buffers.
pub fn buffer_size(bytes: usize, binding: usize) -> usize {
    let least = bytes.min(usize::MAX / 4).next_multiple_of(SLACK) + SLACK;
    let step = (least.next_power_of_two() / 32).max(256);
    least.next_multiple_of(step).min(binding / SLACK * SLACK).max(least)
}

/// Why not even one fibre at a time can be done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Refusal {
    /// The buffers take this many bytes together.
    Memory(usize),
    /// One buffer takes this many bytes.
    Binding(usize),
}

/// Whole batches of an unfolding, or neighbouring fibres of one batch.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tile {
    /// The first batch.
    pub batch: usize,
    /// The number of batches.
    pub batches: usize,
    /// The first fibre within each batch.
    pub index: usize,
    /// The number of fibres in each batch.
    pub after: usize,
}

impl Tile {
    /// The number of fibres.
    pub const fn fibres(self) -> usize {
        self.batches * self.after
    }

    /// Where the tile is stored, in the planned `view` or a companion of it. End to end, the runs
    /// are the *packed* tile: a C-order array of shape `(batches, view.len, after)`.
    pub const fn runs(self, view: View) -> Runs {
        let start = self.batch * view.len * view.after + self.index;
        if self.after == view.after || view.len == 1 {
            Runs::one(start, self.fibres() * view.len)
        } else {
            Runs { start, len: self.after, stride: view.after, count: view.len }
        }
    }
}

/// An unfolding, and the size of its tiles.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Plan {
    view: View,
    largest: Tile,
}

impl Plan {
    /// The fibres of the largest tile.
    pub const fn fibres(self) -> usize {
        self.largest.fibres()
    }

    /// The tiles, in the order of their fibres.
    pub fn tiles(self) -> impl Iterator<Item = Tile> {
        let Self { view, largest } = self;
        (0..view.before).step_by(largest.batches).flat_map(move |batch| {
            (0..view.after).step_by(largest.after).map(move |index| Tile {
                batch,
                batches: largest.batches.min(view.before - batch),
                index,
                after: largest.after.min(view.after - index),
            })
        })
    }
}

/// The largest tiles of `view`, which is not empty, for a pass that takes the buffers in `needs`
/// and does `work` multiply-adds for each fibre.
pub fn plan(view: View, needs: &[Need], work: usize, limits: Limits) -> Result<Plan, Refusal> {
    let check = |fibres: usize| {
        let sizes = needs.iter().map(|need| buffer_size(need.bytes_for(fibres), limits.binding));
        match (sizes.clone().max().unwrap_or(0), sizes.fold(0, usize::saturating_add)) {
            (largest, _) if largest > limits.binding => Err(Refusal::Binding(largest)),
            (_, total) if total > limits.memory => Err(Refusal::Memory(total)),
            _ => Ok(()),
        }
    };
    check(1)?;

    let ample =
        needs.iter().map(|need| (AMPLE / need.bytes.max(1)).max(1).saturating_mul(need.fibres));
    let wanted = ample.min().unwrap_or(usize::MAX).max(ROUND_FIBRES);
    let most = wanted.min(limits.work / work.max(1)).min(MOST_FIBRES).clamp(1, view.fibres());
    let (mut fits, mut too_many) = (1, most + 1);
    while too_many - fits > 1 {
        let middle = fits.midpoint(too_many);
        *if check(middle).is_ok() { &mut fits } else { &mut too_many } = middle;
    }

    let rounded = |count: usize, all: usize| match count {
        ..ROUND_FIBRES => count,
        _ if count == all => count,
        _ => count / ROUND_FIBRES * ROUND_FIBRES,
    };
    let (batches, after) = match fits / view.after {
        0 => (1, rounded(fits, view.after)),
        batches => (rounded(batches, view.before), view.after),
    };
    Ok(Plan { view, largest: Tile { batches, after, ..Tile::default() } })
}

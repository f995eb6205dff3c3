//! What a scan finds.

/// Totals over a set of values. NaN is counted and otherwise left out; infinity is not.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Summary {
    /// The least value, or infinity if there is none.
    pub min: f64,
    /// The greatest value, or minus infinity if there is none.
    pub max: f64,
    /// The sum of the values.
    pub sum: f64,
    /// The sum of their squares.
    pub squares: f64,
    /// How many are NaN.
    pub missing: usize,
}

impl Default for Summary {
    fn default() -> Self {
        Self { min: f64::INFINITY, max: f64::NEG_INFINITY, sum: 0.0, squares: 0.0, missing: 0 }
    }
}

impl Summary {
    /// The summary of both sets.
    pub fn merge(self, other: Self) -> Self {
        Self {
            min: self.min.min(other.min),
            max: self.max.max(other.max),
            sum: self.sum + other.sum,
            squares: self.squares + other.squares,
            missing: self.missing + other.missing,
        }
    }

    /// The largest magnitude, or zero if there is no value.
    pub fn peak(self) -> f64 {
        self.max.max(-self.min).max(0.0)
    }

    /// The summary of the same values times a positive `gain`.
    pub fn scaled(self, gain: f64) -> Self {
        Self {
            min: self.min * gain,
            max: self.max * gain,
            sum: self.sum * gain,
            squares: self.squares * gain * gain,
            missing: self.missing,
        }
    }
}

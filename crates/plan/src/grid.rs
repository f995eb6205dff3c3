//! Launching more workgroups than one axis holds.

/// The grid for `groups` workgroups with at most `per_axis` on an axis. It has fewer spare
/// workgroups than rows. `groups` must be from 1 to the square of `per_axis`.
pub fn grid(groups: usize, per_axis: usize) -> [usize; 2] {
    let rows = groups.div_ceil(per_axis);
    [groups.div_ceil(rows), rows]
}

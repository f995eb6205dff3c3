//! Where a scan's voxels are in the world.

use tenfold_core::Result;

use super::{FORM_CODES, Header, MATRIX, PIXDIM, QUATERNION, WORLDS};

type Matrix = [[f64; 4]; 4];

/// The matrix from voxel indices to the world, and the name of that world. As in nibabel, the
/// header's matrix comes first, then its quaternion, and last a box around the origin.
pub(super) fn read(header: &Header, shape: &[usize]) -> Result<(Option<Matrix>, Option<String>)> {
    let code = |index| if header.is_nifti() { header.integer(FORM_CODES, index) } else { Ok(0) };
    let mut steps = header.floats(PIXDIM, 4)?;
    steps[1..].iter_mut().for_each(|step| *step = if *step == 0.0 { 1.0 } else { step.abs() });
    let (rows, code): ([[f64; 4]; 3], _) = match (code(0)?, code(1)?) {
        (_, code @ 1..) => {
            let entries = header.floats(MATRIX, 12)?;
            (std::array::from_fn(|row| entries.as_chunks().0[row]), code)
        }
        (code @ 1.., _) => (rotated(&header.floats(QUATERNION, 6)?, &steps), code),
        _ => {
            let row = |axis: usize| {
                let step = if axis == 0 { -steps[1] } else { steps[axis + 1] };
                let mut row =
                    [0.0, 0.0, 0.0, -step * (*shape.get(axis).unwrap_or(&1) - 1) as f64 / 2.0];
                row[axis] = step;
                row
            };
            (std::array::from_fn(row), 0)
        }
    };
    let matrix = [rows[0], rows[1], rows[2], [0.0, 0.0, 0.0, 1.0]];
    let world = (code as usize).checked_sub(1).and_then(|index| WORLDS.get(index));
    let is_finite = matrix.as_flattened().iter().all(|entry| entry.is_finite());
    Ok((is_finite.then_some(matrix), world.map(|&name| name.into())))
}

/// From a unit quaternion that lacks its real part, a shift, and the voxel's sides after a sign
/// that may mirror the last.
fn rotated(numbers: &[f64], steps: &[f64]) -> [[f64; 4]; 3] {
    let (b, c, d) = (numbers[0], numbers[1], numbers[2]);
    let rest = 1.0 - b * b - c * c - d * d;
    // Rounding to f32 leaves about this much of a real part that was zero.
    let a = if rest < 3e-7 { 0.0 } else { rest.sqrt() };
    let rotation = [
        [a * a + b * b - c * c - d * d, 2.0 * (b * c - a * d), 2.0 * (b * d + a * c)],
        [2.0 * (b * c + a * d), a * a + c * c - b * b - d * d, 2.0 * (c * d - a * b)],
        [2.0 * (b * d - a * c), 2.0 * (c * d + a * b), a * a + d * d - b * b - c * c],
    ];
    let depth = if steps[0] < 0.0 { -steps[3] } else { steps[3] };
    std::array::from_fn(|row| {
        let [x, y, z] = rotation[row];
        [x * steps[1], y * steps[2], z * depth, numbers[3 + row]]
    })
}

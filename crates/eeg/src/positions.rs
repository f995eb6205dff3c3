//! The 10-05 system of Oostenveld and Praamstra (2001), built on a sphere.
//!
//! The nasion, the inion and the points before the ears lie on the equator. The arc from nasion
//! to inion is cut into 20 steps, each of which starts a row. A row ends on the ring that lies 10%
//! of that arc above the equator, and is cut into 8 steps on each side along the circle through its
//! two ends and its middle.

use std::f64::consts::PI;

/// The rows from the nasion back, each with the name that it takes over the temples.
const ROWS: [&[&str]; 21] = [
    &["N"],
    &["NFP"],
    &["FP"],
    &["AFP"],
    &["AF"],
    &["AFF"],
    &["F"],
    &["FFC", "FFT"],
    &["FC", "FT"],
    &["FCC", "FTT"],
    &["C", "T"],
    &["CCP", "TTP"],
    &["CP", "TP"],
    &["CPP", "TPP"],
    &["P"],
    &["PPO"],
    &["PO"],
    &["POO"],
    &["O"],
    &["OI"],
    &["I"],
];

/// The older names of the 10-20 system, and the ears and mastoids at their nearest positions.
const ALIASES: [(&str, &str); 8] = [
    ("T3", "T7"),
    ("T4", "T8"),
    ("T5", "P7"),
    ("T6", "P8"),
    ("A1", "T9"),
    ("A2", "T10"),
    ("M1", "TP9"),
    ("M2", "TP10"),
];

/// One step along the midline: 5% of half a circle.
const STEP: f64 = PI / 20.0;

/// Where the 10-05 system puts an electrode, on a unit sphere with x to the right ear, y to the
/// nose and z up. Names as files spell them will do, such as `FPZ`, `Fc5.` or `EEG C3-REF`.
///
/// ```
/// let [x, y, z] = tenfold_eeg::standard_position("Cz").unwrap();
/// assert!(x.hypot(y) < 1e-12 && z == 1.0);
/// assert_eq!(tenfold_eeg::standard_position("EOG1"), None);
/// ```
pub fn standard_position(name: &str) -> Option<[f64; 3]> {
    let name = name.trim().to_uppercase();
    let name = name.strip_prefix("EEG").unwrap_or(&name);
    let name =
        name.split(|letter: char| !letter.is_ascii_alphanumeric()).find(|word| !word.is_empty())?;
    let name = ALIASES.iter().find(|(old, _)| *old == name).map_or(name, |(_, new)| new);
    let (letters, column) =
        name.split_at(name.find(|letter: char| letter == 'Z' || letter.is_ascii_digit())?);
    let row = ROWS.iter().position(|names| names.contains(&letters))?;
    // Odd numbers lie on the left. An `h` lies half-way to the next electrode towards the middle.
    let (steps, side) = match column {
        "Z" => (0, 1.0),
        _ => {
            let digits = column.strip_suffix('H').unwrap_or(column);
            let number = digits.parse::<usize>().ok().filter(|number| (1..=10).contains(number))?;
            (
                number.next_multiple_of(2) - usize::from(digits != column),
                if number % 2 == 1 { -1.0 } else { 1.0 },
            )
        }
    };
    let [x, y, z] = on_right(row, steps)?;
    Some([side * x, y, z])
}

/// The point that is `down` steps from the vertex and `around` steps from the nose.
fn polar(down: usize, around: usize) -> [f64; 3] {
    let ((radius, z), (x, y)) = ((down as f64 * STEP).sin_cos(), (around as f64 * STEP).sin_cos());
    [radius * x, radius * y, z]
}

/// The point that is `steps` to the right of the middle of a row.
fn on_right(row: usize, steps: usize) -> Option<[f64; 3]> {
    let (down, is_frontal) = (row.abs_diff(10), row < 10);
    let middle = polar(down, if is_frontal { 0 } else { 20 });
    match (down, steps) {
        (_, 0) => Some(middle),
        // The first and last three rows follow their own rings.
        (8.., 1..=2) => Some(polar(down, if is_frontal { steps } else { 20 - steps })),
        (8.., _) => None,
        (_, 8..) => Some(polar(steps, row)),
        _ => Some(along_circle(middle, polar(8, row), steps as f64 / 8.0)),
    }
}

/// The point at `share` of the arc from `middle` to `end`, on the circle through both and the
/// mirror image of `end`.
fn along_circle(middle: [f64; 3], end: [f64; 3], share: f64) -> [f64; 3] {
    let (y, z) = (end[1] - middle[1], end[2] - middle[2]);
    let sag = y.hypot(z);
    let radius = (end[0].powi(2) + sag.powi(2)) / (2.0 * sag);
    let (sine, cosine) = (share * end[0].atan2(radius - sag)).sin_cos();
    let inward = radius * (1.0 - cosine) / sag;
    [radius * sine, middle[1] + inward * y, middle[2] + inward * z]
}

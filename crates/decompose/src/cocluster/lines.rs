//! Finds the lines that points lie along, by linear grouping or by the Hough transform.
//!
//! A line is a hyperplane of the plane that a cocluster's two singular directions span. The points
//! are rows, scaled so that their noise is about 1 in each coordinate.

use std::f64::consts::PI;

use ndarray::{Array1, Array2, ArrayView1, Axis};
use rand::seq::index;
use rand_pcg::Pcg64;
use tenfold_linalg::Matrix;

/// The numbers of some points.
pub(super) type Group = Vec<usize>;

struct Line {
    centre: Array1<f64>,
    /// Of length 1, or zero where the points coincide.
    direction: Array1<f64>,
}

impl Line {
    /// The orthogonal regression line of a group that is not empty.
    fn through(points: &Matrix, group: &[usize]) -> Self {
        let members = points.select(Axis(0), group);
        let centre = members.sum_axis(Axis(0)) / group.len() as f64;
        Self { direction: main_direction(&(members - &centre)), centre }
    }

    fn squared_distance(&self, point: ArrayView1<'_, f64>) -> f64 {
        let (mut squares, mut along) = (0.0, 0.0);
        for ((x, centre), direction) in point.iter().zip(&self.centre).zip(&self.direction) {
            squares += (x - centre).powi(2);
            along += (x - centre) * direction;
        }
        squares - along * along
    }
}

/// Roughly the first right singular vector, by power iteration from the longest row.
pub(super) fn main_direction(rows: &Matrix) -> Array1<f64> {
    let longest = rows.rows().into_iter().max_by(|a, b| a.dot(a).total_cmp(&b.dot(b)));
    let mut direction = longest.expect("there are rows").to_owned();
    for _ in 0..4 {
        direction = rows.t().dot(&rows.dot(&direction));
        direction /= direction.dot(&direction).sqrt().max(f64::MIN_POSITIVE);
    }
    direction
}

/// How far from its line a point may lie, squared: its noise, and a share of its length for what
/// clipping and overlap bend.
fn tolerance(point: ArrayView1<'_, f64>) -> f64 {
    2.0 * point.len() as f64 + 0.02 * point.dot(&point)
}

/// The linear grouping algorithm: the best of several partitions into `k` lines, for the least
/// `k` that leaves only noise. Each cocluster takes a dimension, so `k` need not exceed those.
pub(super) fn linear_grouping(points: &Matrix, rng: &mut Pcg64) -> Vec<Group> {
    const STARTS: usize = 8;
    let noise: f64 = points.rows().into_iter().map(tolerance).sum::<f64>() / 2.0;
    let mut groups = Vec::new();
    for k in 1..=points.ncols().min(points.nrows() / 2) {
        let starts = (0..if k == 1 { 1 } else { STARTS }).map(|_| partition(points, k, rng));
        let cost;
        (cost, groups) = starts.min_by(|a, b| a.0.total_cmp(&b.0)).expect("there are starts");
        if cost <= noise {
            break;
        }
    }
    groups
}

/// From `k` random pairs, gives each point to its nearest line and refits, until nothing moves.
/// Returns the sum of the squared distances too.
fn partition(points: &Matrix, k: usize, rng: &mut Pcg64) -> (f64, Vec<Group>) {
    let drawn = index::sample(rng, points.nrows(), 2 * k).into_vec();
    let (mut cost, mut groups) = (0.0, Vec::from_iter(drawn.chunks(2).map(<[_]>::to_vec)));
    for _ in 0..10 {
        let lines = Vec::from_iter(groups.iter().map(|group| Line::through(points, group)));
        let mut next = vec![Group::new(); lines.len()];
        cost = 0.0;
        for (number, point) in points.rows().into_iter().enumerate() {
            let distances = lines.iter().map(|line| line.squared_distance(point)).enumerate();
            let (line, distance) = distances.min_by(|a, b| a.1.total_cmp(&b.1)).expect("k > 0");
            next[line].push(number);
            cost += distance;
        }
        next.retain(|group| !group.is_empty());
        if std::mem::replace(&mut groups, next) == groups {
            break;
        }
    }
    (cost, groups)
}

/// The Hough transform: takes the highest peak over all pairs of coordinates, refits its line in
/// the whole space, withdraws the votes of the points near it, and goes on with the others.
pub(super) fn hough(points: &Matrix) -> Vec<Group> {
    let dimensions = points.ncols();
    let pairs = (0..dimensions).flat_map(|a| (0..a).map(move |b| [b, a]));
    let mut planes = Vec::from_iter(pairs.map(|pair| Votes::of(points.select(Axis(1), &pair))));
    let mut left = Vec::from_iter(0..points.nrows());
    let mut groups = Vec::new();
    while left.len() >= 2 && groups.len() < 2 * dimensions {
        let peaks = planes.iter().map(|plane| (plane, plane.peak()));
        let Some((plane, (cell, _))) = peaks.max_by(|a, b| a.1.1.total_cmp(&b.1.1)) else { break };
        let mut group = left.clone();
        group.retain(|&point| plane.cells(point).any(|voted| voted == cell));
        if group.is_empty() {
            break;
        }
        for _ in 0..3 {
            let line = Line::through(points, &group);
            let is_near =
                |&p: &usize| line.squared_distance(points.row(p)) < tolerance(points.row(p));
            let near = Vec::from_iter(left.iter().copied().filter(is_near));
            if near.len() >= 2 {
                group = near;
            }
        }
        for plane in &mut planes {
            group.iter().for_each(|&point| plane.cast(point, -1.0));
        }
        left.retain(|point| !group.contains(point));
        groups.push(group);
    }
    groups
}

/// The votes of points in a plane for the cells (angle of the normal, offset) of lines.
struct Votes {
    points: Array2<f64>,
    normals: Vec<(f64, f64)>,
    /// The width of a cell of offsets.
    step: f64,
    tally: Vec<f64>,
}

impl Votes {
    const ANGLES: usize = 32;
    const OFFSETS: usize = 24;

    fn of(points: Array2<f64>) -> Self {
        let reach = points.rows().into_iter().map(|p| p.dot(&p)).fold(0.0, f64::max).sqrt();
        let angles = (0..Self::ANGLES).map(|k| PI * k as f64 / Self::ANGLES as f64);
        let mut votes = Self {
            points,
            normals: angles.map(f64::sin_cos).collect(),
            step: (2.0 * reach / (Self::OFFSETS - 2) as f64).max(1.5),
            tally: vec![0.0; Self::ANGLES * Self::OFFSETS],
        };
        (0..votes.points.nrows()).for_each(|point| votes.cast(point, 1.0));
        votes
    }

    /// The two nearest cells at each angle, so that no line falls between cells.
    fn cells(&self, point: usize) -> impl Iterator<Item = usize> {
        let (x, y) = (self.points[[point, 0]], self.points[[point, 1]]);
        self.normals.iter().enumerate().flat_map(move |(angle, (sin, cos))| {
            let offset = (x * cos + y * sin) / self.step + (Self::OFFSETS - 1) as f64 / 2.0;
            let cell = angle * Self::OFFSETS + offset as usize;
            [cell, cell + 1]
        })
    }

    /// A vote weighs as much as the point stands out here, since every line through the origin
    /// meets the points that belong to other planes.
    fn cast(&mut self, point: usize, sign: f64) {
        let weight = sign * self.points[[point, 0]].hypot(self.points[[point, 1]]);
        Vec::from_iter(self.cells(point)).into_iter().for_each(|cell| self.tally[cell] += weight);
    }

    fn peak(&self) -> (usize, f64) {
        let cells = self.tally.iter().copied().enumerate();
        cells.max_by(|a, b| a.1.total_cmp(&b.1)).expect("there are cells")
    }
}

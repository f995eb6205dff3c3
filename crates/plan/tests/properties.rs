//! Tiles cover everything once and break no limit, at any size.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tenfold_core::{Layout, View};
use tenfold_plan::{Limits, Need, Pages, Plan, Refusal, SLACK, buffer_size, grid, plan};

const MIB: usize = 1 << 20;

/// Sizes from 1 to `2^bits`, as often small as large.
fn size(bits: u32) -> impl Strategy<Value = usize> {
    (0..=bits).prop_flat_map(|bits| 1..=1usize << bits)
}

fn view(bits: u32) -> impl Strategy<Value = View> {
    (size(bits), size(bits), size(bits)).prop_map(|(before, len, after)| View {
        before,
        len,
        after,
    })
}

/// The buffers of a streamed sweep of `f32` at `rank`.
fn streamed(view: View, rank: usize) -> Vec<Need> {
    let (fibre, small) = (Need::per_fibre(4 * view.len), 4 * view.len * rank);
    vec![fibre, fibre, fibre, Need::fixed(small), Need { bytes: small, fibres: 1024 }]
}

/// Checks the limits, and that the first tiles take the fibres in order. Returns how many they took.
fn check(plan: Plan, view: View, needs: &[Need], work: usize, limits: Limits) -> usize {
    let sizes = needs.iter().map(|need| buffer_size(need.bytes_for(plan.fibres()), limits.binding));
    assert!(sizes.clone().all(|size| size <= limits.binding));
    assert!(sizes.sum::<usize>() <= limits.memory);
    assert!(plan.fibres() == 1 || plan.fibres() * work <= limits.work);
    plan.tiles().take(100_000).fold(0, |next, tile| {
        assert_eq!(tile.batch * view.after + tile.index, next);
        assert!(tile.batches == 1 || tile.after == view.after);
        assert!(tile.index + tile.after <= view.after && tile.batch + tile.batches <= view.before);
        assert!((1..=plan.fibres()).contains(&tile.fibres()));
        next + tile.fibres()
    })
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(0),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn no_limit_is_broken(
        view in view(16), rank in size(6), memory in size(36), binding in size(31), work in size(36),
    ) {
        let limits = Limits { memory, binding: binding + 4096, work };
        let needs = streamed(view, rank);
        match plan(view, &needs, view.len * rank, limits) {
            Ok(plan) => {
                let covered = check(plan, view, &needs, view.len * rank, limits);
                prop_assert!(covered == view.fibres() || plan.tiles().nth(100_000).is_some());
            }
            Err(Refusal::Memory(least)) => {
                let with = |memory| plan(view, &needs, 1, Limits { memory, ..limits });
                prop_assert!(least > memory && with(least).is_ok() && with(least - 1).is_err());
            }
            Err(Refusal::Binding(bytes)) => prop_assert!(bytes > limits.binding),
        }
    }

    #[test]
    fn runs_and_pieces_reach_each_value_once(
        shape in prop::collection::vec(1..9usize, 1..5), fortran: bool, mode in 0..4usize,
        work in size(9), binding in 32..400usize, held in 0..=4usize,
    ) {
        let layout = if fortran { Layout::fortran(&shape) } else { Layout::c(&shape) }.unwrap();
        let view = layout.view(mode % shape.len());
        let pages = Pages::new(view.size() * held / 4, 2, binding);
        let mut visits = vec![0; view.size()];
        for tile in plan(view, &[], 1, Limits { memory: 0, binding, work }).unwrap().tiles() {
            let runs = tile.runs(view);
            let position = |i: usize| runs.start + i / runs.len * runs.stride + i % runs.len;
            let packed = View { before: tile.batches, len: view.len, after: tile.after };
            for (row, fibre) in (0..view.len).flat_map(|row| (0..tile.fibres()).map(move |f| (row, f))) {
                let stored = view.position(row, tile.batch * view.after + tile.index + fibre);
                prop_assert_eq!(position(packed.position(row, fibre)), stored);
                visits[stored] += 1;
            }
            let mut next = 0;
            for piece in pages.pieces(runs) {
                prop_assert_eq!(piece.packed.start, next);
                next = piece.packed.end;
                prop_assert!(piece.packed.map(position).all(|at| pages.range(piece.page).contains(&at)));
            }
            prop_assert!(next == packed.size() || position(next) >= pages.held());
        }
        prop_assert!(visits.iter().all(|&count| count == 1));
    }

    #[test]
    fn pages_fit_their_room(len in size(36), width in 0..3, binding in size(33), room in size(38)) {
        let (size, binding) = (1usize << width, binding + 4096);
        let pages = Pages::new(len, size, binding).within(room);
        prop_assert!(pages.bytes() <= room);
        prop_assert!(pages.held() == len || pages.bytes() + 1024 >= room / 2);
        prop_assert!(pages.range(0).len() * size + SLACK <= binding);
    }

    #[test]
    fn grids_hold_every_workgroup(groups in size(31)) {
        let [across, down] = grid(groups, 65_535);
        prop_assert!(across.max(down) <= 65_535 && (groups..groups + down).contains(&(across * down)));
    }
}

#[test]
fn hard_shapes_are_covered_in_few_tiles() {
    let limits = Limits { memory: 128 * MIB, binding: 128 * MIB, work: 1 << 34 };
    let shapes = [
        ("past 2^32 values", [70_001, 301, 523]),
        ("short and very wide", [1, 4, 1 << 33]),
        ("a slice larger than the budget", [3, 12, 400_000_000]),
        ("a mode of a million", [7, 1_000_000, 30]),
        ("a last mode of a million", [5000, 1_000_000, 1]),
    ];
    for (name, [before, len, after]) in shapes {
        let view = View { before, len, after };
        let needs = streamed(view, 4);
        let plan = plan(view, &needs, 4 * len, limits).expect(name);
        assert_eq!(check(plan, view, &needs, 4 * len, limits), view.fibres(), "{name}");
        assert!(plan.tiles().count() <= 4 * view.size() / (8 * MIB), "{name}");
    }
}

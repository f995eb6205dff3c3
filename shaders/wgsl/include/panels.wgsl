// Two panels in workgroup memory, each WIDTH blocks of fibres wide: ROWS blocks of `x`, then RANK
// blocks of a companion. The odd pitches keep both ways of walking a panel free of bank conflicts.

const ROWS: u32 = {{ rows }};
const RANK: u32 = {{ rank }};
const WIDTH: u32 = {{ width }};
const SECOND_PANEL = (ROWS + 1) * WIDTH;

fn in_first(row: u32, fibre: u32) -> u32 {
    return fibre * (ROWS + 1) + row;
}

fn in_second(row: u32, fibre: u32) -> u32 {
    return SECOND_PANEL + fibre * (RANK + 1) + row;
}

{% for name, panel, height in [("x", "first", "ROWS"), ("y", "second", "RANK")] %}
// Fills the {{ panel }} panel from `{{ name }}`, from the given block on.
fn stage_{{ name }}(thread: u32, first_row: u32, first_fibre: u32) {
    for (var item = thread; item < {{ height }} * WIDTH; item += THREADS) {
        let at = spread(item, {{ height }}, WIDTH);
        put_block(in_{{ panel }}(at.x, at.y), load_{{ name }}(first_row + at.x, locate(first_fibre + at.y)));
    }
}

{% endfor %}

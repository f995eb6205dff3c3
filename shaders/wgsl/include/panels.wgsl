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

{% for name, panel, height in [("x", "first", rows), ("y", "second", rank)] %}
// Fills the {{ panel }} panel from `{{ name }}`, from the given block on.
fn stage_{{ name }}(thread: u32, first_row: u32, first_fibre: u32) {
{% if height * width < threads %}
    if thread >= {{ height * width }} {
        return;
    }
{% endif %}
    // All the loads go first, so that they are in flight together.
{% set turns = range([height * width // threads, 1] | max) %}
{% for turn in turns %}
    let at{{ turn }} = spread(thread + {{ turn }} * THREADS, {{ height }}, WIDTH);
    let block{{ turn }} = load_{{ name }}(first_row + at{{ turn }}.x, locate(first_fibre + at{{ turn }}.y));
{% endfor %}
{% for turn in turns %}
    put_block(in_{{ panel }}(at{{ turn }}.x, at{{ turn }}.y), block{{ turn }});
{% endfor %}
}

{% endfor %}

// The gradient of a divergence, formed in workgroup memory from the data `x` and its model.
{% include "fused" %}
{% include "losses" %}

// Fills the first panel with `u` or `v` from the given block on, for the weights in the second.
fn stage_gradient(thread: u32, first_row: u32, first_fibre: u32, want_u: bool, measure: bool) {
    workgroupBarrier();
    for (var item = thread; item < ROWS * WIDTH; item += THREADS) {
        let at = spread(item, ROWS, WIDTH);
        let row = first_row + at.x;
        let fibres = locate(first_fibre + at.y);
        let x = load_x(row, fibres);
        let column = Line(in_matrix(params.matrix, 0, row), 1, true);
        let model = line_times_panel(params.matrix, column, in_second(0, at.y), 1, params.matrix.rows);
        let gradient = compare_block(x, model, rows_within(params.x, row), fibres, measure);
        put_block(in_first(at.x, at.y), {{ columns("select(gradient.v[#], gradient.u[#], want_u)") }});
    }
    workgroupBarrier();
}

// How many of `u` and `v` an update needs.
fn gradient_parts() -> u32 {
    return select(1u, 2u, DENOMINATOR);
}

// The gradient of a divergence, formed in workgroup memory from the data `x` and its model.
{% include "fused" %}
{% include "losses" %}

// The threads that share the model of one block.
const MODELLERS = THREADS / (ROWS * WIDTH);

// The sum of the modellers' shares of a block, for the first of them. It passes through `place`.
fn whole_model(share: Block, modeller: u32, place: u32) -> Block {
    var sum = share;
    for (var turn = MODELLERS - 1; turn > 0; turn--) {
        if modeller == turn {
            put_block(place, sum);
        }
        workgroupBarrier();
        if modeller == turn - 1 {
            sum += get_block(place);
        }
    }
    return sum;
}

// Fills the first panel with `u` or `v` from the given block on, for the weights in the second.
fn stage_gradient(thread: u32, first_row: u32, first_fibre: u32, want_u: bool, measure: bool) {
    const_assert MODELLERS >= 1 && RANK % (MODELLERS * {{ unroll }}) == 0;
    let modeller = thread / (ROWS * WIDTH);
    let at = spread(thread % (ROWS * WIDTH), ROWS, WIDTH);
    let row = first_row + at.x;
    let fibres = locate(first_fibre + at.y);
    workgroupBarrier();
    // Loading early hides the wait behind the model, where there are registers to spare.
    let early = !DENOMINATOR && RANK <= 16;
    var x = Block();
    if modeller == 0 && early {
        x = load_x(row, fibres);
    }
    let column = Line(in_matrix(params.matrix, modeller, row), MODELLERS, true);
    let count = (params.matrix.rows + MODELLERS - 1) / MODELLERS;
    let share = add_line_times_panel(Block(), params.matrix, column, in_second(modeller, at.y), MODELLERS, count);
    let model = whole_model(share, modeller, in_first(at.x, at.y));
    if modeller == 0 {
        if !early {
            x = load_x(row, fibres);
        }
        let gradient = compare_block(x, model, rows_within(params.x, row), fibres, measure);
        put_block(in_first(at.x, at.y), {{ columns("select(gradient.v[#], gradient.u[#], want_u)") }});
    }
    workgroupBarrier();
}

// How many of `u` and `v` an update needs.
fn gradient_parts() -> u32 {
    return select(1u, 2u, DENOMINATOR);
}

// Model, compare, accumulate in one dispatch: updates the weights `out` against the model
// `matrixᵀ · out`, then sums `u hᵀ` and `v hᵀ`. The model, `u` and `v` never reach device memory.
// With no DENOMINATOR, `v` is all ones, and the host has added `matrix · v` to the L1 penalty.
{% from "outer" import outer %}
{% include "tile" %}
{% include "fused" %}
{% include "losses" %}
{{ outer("numerator") }}
{{ outer("denominator") }}

// Fills the first panel with `u` or `v`, for the weights in the second.
fn stage_gradient(thread: u32, first_fibre: u32, want_u: bool, measure: bool) {
    workgroupBarrier();
    for (var item = thread; item < ROWS * WIDTH; item += THREADS) {
        let at = spread(item, ROWS, WIDTH);
        let fibres = locate(first_fibre + at.y);
        let x = load_x(at.x, fibres);
        let column = in_matrix(params.matrix, 0, at.x);
        var model = Block();
        for (var k = 0u; k < params.matrix.rows; k++) {
            let basis = transpose(small_block(column + k));
            model = multiply_add(basis, get_block(in_second(k, at.y)), model);
        }
        let gradient = compare_block(x, model, rows_within(params.x, at.x), fibres, measure);
        put_block(in_first(at.x, at.y), {{ columns("select(gradient.v[#], gradient.u[#], want_u)") }});
    }
    workgroupBarrier();
}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let group = group_of(launch.place, launch.grid);
    if group >= params.groups {
        return;
    }
    let own = owned(thread);
    let end = min((group + 1) * params.chunk, params.blocks);
    for (var start = group * params.chunk; start < end; start += WIDTH) {
        let fibres = locate(start + own.y);
        var h = Block();
        if thread < OWNERS {
            h = load_out(own.x, fibres);
        }
        publish(thread, h);
        stage_gradient(thread, start, true, params.measure != 0);
        let up = project(thread);
        var down = Block();
        if DENOMINATOR {
            stage_gradient(thread, start, false, false);
            down = project(thread);
        }
        if thread < OWNERS {
            h = multiplicative_step(h, up, down, own.x, fibres);
            store_out(0, own.x, fibres, h);
            count_weights(h);
        }
        publish(thread, h);

        let count = min(WIDTH, end - start);
        stage_gradient(thread, start, true, false);
        numerator_add(thread, count, SECOND_PANEL);
        if DENOMINATOR {
            stage_gradient(thread, start, false, false);
            denominator_add(thread, count, SECOND_PANEL);
        }
    }

    let size = vec2u(params.matrix.columns, params.matrix.rows);
    let first = group * (select(1u, 2u, DENOMINATOR) * size.x + 1) * size.y;
    let total = fold(Block(vec4f(), vec4f(), vec4f(), loss), thread, 1, 0);
    sums[3] = select(vec4f(), total[3], thread == 0);
    store_sums(thread, first);
    numerator_store(thread, first + size.y, vec2u(), size);
    if DENOMINATOR {
        denominator_store(thread, first + (size.x + 1) * size.y, vec2u(), size);
    }
}

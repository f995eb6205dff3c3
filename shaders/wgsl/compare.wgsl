// Model, compare, accumulate in one dispatch: updates the weights `out` against the model
// `matrixᵀ · out`, then sums `u hᵀ` and `v hᵀ`. The model, `u` and `v` never reach device memory.
// With no DENOMINATOR, `v` is all ones, and the host has added `matrix · v` to the L1 penalty.
{% from "outer" import outer %}
{% include "tile" %}
{% include "gradient" %}
{{ outer("numerator") }}
{{ outer("denominator") }}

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
        stage_gradient(thread, 0, start, true, params.measure != 0);
        let up = project(thread, 0);
        var down = Block();
        if DENOMINATOR {
            stage_gradient(thread, 0, start, false, false);
            down = project(thread, 0);
        }
        if thread < OWNERS {
            h = multiplicative_step(h, up, down, own.x, fibres);
            store_out(0, own.x, fibres, h);
            count_weights(h);
        }
        publish(thread, h);

        let count = min(WIDTH, end - start);
        stage_gradient(thread, 0, start, true, false);
        numerator_add(thread, count, SECOND_PANEL);
        if DENOMINATOR {
            stage_gradient(thread, 0, start, false, false);
            denominator_add(thread, count, SECOND_PANEL);
        }
    }

    let size = vec2u(params.matrix.columns, params.matrix.rows);
    let first = group * (gradient_parts() * size.x + 1) * size.y;
    sums[3] = workgroup_loss(launch);
    store_sums(thread, first, 0);
    numerator_store(thread, first + size.y, vec2u(), size);
    if DENOMINATOR {
        denominator_store(thread, first + (size.x + 1) * size.y, vec2u(), size);
    }
}

// Model, compare, accumulate in one dispatch: updates the weights `out` against the model
// `matrixᵀ · out`, then sums `u hᵀ` and `v hᵀ`. The model, `u` and `v` never reach device memory.
// With no DENOMINATOR, `v` is all ones, and the host has added `matrix · v` to the L1 penalty.
{% from "outer" import outer %}
{% include "tile" %}
{% include "gradient" %}
{{ outer("numerator") }}
{{ outer("denominator") }}

// Updates the weights, in `out` and in the second panel.
fn step_weights(thread: u32, start: u32, up: Block, down: Block) {
    let own = owned(thread);
    var h = Block();
    if thread < OWNERS {
        let fibres = locate(start + own.y);
        h = multiplicative_step(published(thread), up, down, own.x, fibres);
        store_out(0, own.x, fibres, h);
        count_weights(h);
    }
    publish(thread, h);
}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let group = group_of(launch);
    if group >= params.groups {
        return;
    }
    let own = owned(thread);
    let end = min((group + 1) * params.chunk, params.blocks);
    for (var start = group * params.chunk; start < end; start += WIDTH) {
        var h = Block();
        if thread < OWNERS {
            h = load_out(own.x, locate(start + own.y));
        }
        publish(thread, h);

        // The gradient's parts are projected, and after the step formed anew and summed. In a loop
        // they are compiled once, and hold no registers from one to the next.
        var up = Block();
        for (var turn = 0u; turn < 2 * gradient_parts(); turn++) {
            let want_u = turn % gradient_parts() == 0;
            stage_gradient(thread, 0, start, want_u, params.measure != 0 && turn == 0);
            if turn >= gradient_parts() {
                let count = min(WIDTH, end - start);
                numerator_add(thread, select(0, count, want_u), SECOND_PANEL);
                if DENOMINATOR {
                    denominator_add(thread, select(count, 0, want_u), SECOND_PANEL);
                }
                continue;
            }
            var down = project(thread, 0);
            if want_u {
                up = down;
                down = Block();
            }
            if turn == gradient_parts() - 1 {
                step_weights(thread, start, up, down);
            }
        }
    }

    let size = vec2u(params.matrix.columns, params.matrix.rows);
    let first = group * (gradient_parts() * size.x + 1) * size.y;
    sums[3] = workgroup_loss(thread);
    store_sums(thread, first, 0);
    numerator_store(thread, first + size.y, vec2u(), size);
    if DENOMINATOR {
        denominator_store(thread, first + (size.x + 1) * size.y, vec2u(), size);
    }
}

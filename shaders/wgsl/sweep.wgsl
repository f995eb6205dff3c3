// Project, map, accumulate in one dispatch: `q = map(matrix · x)` and `Σ x qᵀ`, with `q` in
// workgroup memory. A nonnegative map steps the weights in `out`. Under any other the components are
// independent, so there may be more than RANK blocks of them: each workgroup then takes one band.
{% from "outer" import outer %}
{% include "tile" %}
{% include "fused" %}
{{ outer("cross") }}

// The owner's block of `coupling · (second panel)`.
fn coupled(thread: u32) -> Block {
    let own = owned(thread);
    if thread >= OWNERS {
        return Block();
    }
    let row = Line(in_matrix(params.coupling, own.x, 0), params.coupling.rows, false);
    return add_line_times_panel(Block(), params.coupling, row, in_second(0, own.y), 1, params.coupling.columns);
}

// Rounds of coordinate descent. Owners take turns, and tell the others how far they moved.
fn descend(thread: u32, start: Block, p: Block, pull: Block) -> Block {
    let own = owned(thread);
    var descent = {{ columns("p[#] - l1_of(own.x) - pull[#]") }};
    var h = start;
    for (var left = params.rounds; left > 0; left--) {
        workgroupBarrier();
        for (var turn = 0u; turn < params.coupling.columns; turn++) {
            let coupling = matrix_block(params.coupling, own.x, turn);
            if thread < OWNERS && own.x == turn {
                let next = coordinate_steps(h, descent, coupling);
                put_block(in_second(turn, own.y), h - next);
                h = next;
            }
            workgroupBarrier();
            if thread < OWNERS {
                descent = multiply_add(coupling, get_block(in_second(turn, own.y)), descent);
            }
        }
    }
    return h;
}

fn step_weights(thread: u32, p: Block, fibres: Fibres) -> Block {
    let row = owned(thread).x;
    var h = Block();
    if thread < OWNERS {
        h = load_out(row, fibres);
    }
    publish(thread, h);
    let pull = coupled(thread);
    h = published(thread);
    if OPERATION == MULTIPLICATIVE {
        h = multiplicative_step(h, p, pull, row, fibres);
    } else {
        h = masked(descend(thread, h, p, pull), rows_within(params.out, row), fibres.valid);
    }
    if thread < OWNERS {
        store_out(0, row, fibres, h);
        count_weights(h);
    }
    return h;
}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let group = group_of(launch);
    if group >= params.groups {
        return;
    }
    // Workgroups that read the same part of `x` run together, and find it in the cache.
    let bands = (params.matrix.rows + RANK - 1) / RANK;
    let first_row = group % bands * RANK;
    let split = group / bands;
    let end = min((split + 1) * params.chunk, params.blocks);
    for (var start = split * params.chunk; start < end; start += WIDTH) {
        stage_x(thread, 0, start);
        workgroupBarrier();
        let fibres = locate(start + owned(thread).y);
        var q = project(thread, first_row);
        if is_contrast() {
            if thread < OWNERS {
                q = contrast_block(q, fibres);
            }
        } else if OPERATION != IDENTITY {
            q = step_weights(thread, q, fibres);
        }
        publish(thread, q);
        cross_add(thread, min(WIDTH, end - start), SECOND_PANEL);
        workgroupBarrier();
    }

    let size = vec2u(params.matrix.columns, params.matrix.rows);
    let first = split * (size.x + 1) * size.y;
    store_sums(thread, first, first_row);
    cross_store(thread, first + size.y, vec2u(0, first_row), size);
}

// RANK x WIDTH blocks of `matrix · x` for each workgroup, taking ROWS blocks of `x` at a step. The
// kernel that includes this defines `finish`, which receives each block of the result.
{% include "panels" %}

const DOWN = RANK / {{ tall }};
const ACROSS = WIDTH / {{ wide }};

fn stage_matrix(thread: u32, first_row: u32, first_column: u32) {
    const_assert RANK * ROWS <= THREADS;
    if thread < RANK * ROWS {
        let block = matrix_block(params.matrix, first_row + thread % RANK, first_column + thread / RANK);
        put_block(SECOND_PANEL + thread, block);
    }
}

fn multiply(thread: u32, group: u32) {
    // Workgroups that read the same part of `x` run together, and find it in the cache.
    let bands = (params.matrix.rows + RANK - 1) / RANK;
    let panels = (params.blocks + WIDTH - 1) / WIDTH;
    let first_row = group % bands * RANK;
    let first_fibre = group / bands % panels * WIDTH;
    let split = group / bands / panels;
    let end = min((split + 1) * params.chunk, params.matrix.columns);
    let own = spread(thread, DOWN, ACROSS);

{% for i in range(tall) %}
{% for j in range(wide) %}
    var sum_{{ i }}{{ j }} = Block();
{% endfor %}
{% endfor %}
    for (var start = split * params.chunk; start < end; start += ROWS) {
        stage_x(thread, start, first_fibre);
        stage_matrix(thread, first_row, start);
        workgroupBarrier();
        let depth = min(ROWS, end - start);
        for (var k = 0u; k < depth; k++) {
{% for i in range(tall) %}
            let a{{ i }} = get_block(SECOND_PANEL + k * RANK + own.x + {{ i }} * DOWN);
{% endfor %}
{% for j in range(wide) %}
            let b{{ j }} = get_block(in_first(k, own.y + {{ j }} * ACROSS));
{% for i in range(tall) %}
            sum_{{ i }}{{ j }} = multiply_add(a{{ i }}, b{{ j }}, sum_{{ i }}{{ j }});
{% endfor %}
{% endfor %}
        }
        workgroupBarrier();
    }

    // A loop that passes the sums along, so that `finish` is compiled once.
    for (var turn = 0u; turn < {{ tall * wide }}; turn++) {
        let at = own + vec2u(turn / {{ wide }} * DOWN, turn % {{ wide }} * ACROSS);
        finish(split, first_row + at.x, locate(first_fibre + at.y), sum_00);
{% for next in range(1, tall * wide) %}
        sum_{{ (next - 1) // wide }}{{ (next - 1) % wide }} = sum_{{ next // wide }}{{ next % wide }};
{% endfor %}
    }
}

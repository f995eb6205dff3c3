// What the fused kernels share. The first panel holds fibres, the second their components.
// Each of the first OWNERS threads owns one block of the second panel.
{% include "panels" %}
{% include "maps" %}

const OWNERS = RANK * WIDTH;
const SCRATCH = SECOND_PANEL + (RANK + 1) * WIDTH;

// The (component, fibre) of the block that a thread works on.
fn owned(thread: u32) -> vec2u {
    return vec2u(thread % RANK, thread / RANK % WIDTH);
}

// Blocks of a matrix, `step` apart: a row or, if they are to be `transposed`, a column.
struct Line {
    start: u32,
    step: u32,
    transposed: bool,
}

fn block_of(line: Line, at: u32) -> Block {
    let block = small_block(at);
    if line.transposed {
        return transpose(block);
    }
    return block;
}

// `before` plus `count` products of a line with the blocks of a panel, `stride` apart from `start` on.
// The count is the same for all threads, and may be rounded up: past the matrix, a panel holds zeros.
fn add_line_times_panel(before: Block, matrix: Matrix, line: Line, start: u32, stride: u32, count: u32) -> Block {
    var sum = before;
    var at = line.start;
{% if unroll > 1 or threads > rank * width or threads > rows * width %}
    let last = matrix.start + matrix.rows * matrix.columns - 1;
    for (var k = 0u; k < count; k += {{ unroll }}) {
{% for term in range(unroll) %}
        let a{{ term }} = block_of(line, min(at, last));
        at += line.step;
{% endfor %}
{% for term in range(unroll) %}
        sum = multiply_add(a{{ term }}, get_block(start + (k + {{ term }}) * stride), sum);
{% endfor %}
    }
{% else %}
    // Here no count is rounded up. A shared counter and bound would take registers that older cards lack.
    for (var k = start; k < start + count * stride; k += stride) {
        sum = multiply_add(block_of(line, at), get_block(k), sum);
        at += line.step;
    }
{% endif %}
    return sum;
}

// `before` plus a thread's share of its block of `(matrix from corner on) · (first panel)`.
fn add_projection(before: Block, thread: u32, corner: vec2u) -> Block {
    const SHARES = THREADS / OWNERS;
    const_assert ROWS % (SHARES * {{ unroll }}) == 0 && RANK % {{ unroll }} == 0;
    let own = owned(thread);
    let share = thread / OWNERS % SHARES;
    let row = Line(in_matrix(params.matrix, corner.x + own.x, corner.y + share), SHARES * params.matrix.rows, false);
    let count = (min(ROWS, params.matrix.columns - corner.y) + SHARES - 1) / SHARES;
    return add_line_times_panel(before, params.matrix, row, in_first(share, own.y), SHARES, count);
}

// The owner's block of `(matrix from first_row on) · (first panel)`.
fn project(thread: u32, first_row: u32) -> Block {
    return fold(add_projection(Block(), thread, vec2u(first_row, 0)), thread, OWNERS, SCRATCH);
}

// Puts each owner's block into the second panel, once everyone has finished with the old one.
fn publish(thread: u32, block: Block) {
    let own = owned(thread);
    workgroupBarrier();
    if thread < OWNERS {
        put_block(in_second(own.x, own.y), block);
    }
    workgroupBarrier();
}

// The owner's block of the second panel. Reading it back takes fewer registers than keeping it.
fn published(thread: u32) -> Block {
    let own = owned(thread);
    return get_block(in_second(own.x, own.y));
}

// Writes the sums of the workgroup's blocks of components. Those of all of them begin at `start`.
fn store_sums(thread: u32, start: u32, first_row: u32) {
    let total = fold(sums, thread, RANK, 0);
    if thread < RANK && first_row + thread < params.matrix.rows {
        partials[start + first_row + thread] = total;
    }
}

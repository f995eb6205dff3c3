// What the fused kernels share. The first panel holds whole fibres, the second their components.
// Each of the first OWNERS threads owns one block of the second panel.
{% include "panels" %}
{% include "maps" %}

const OWNERS = RANK * WIDTH;
const SCRATCH = SECOND_PANEL + (RANK + 1) * WIDTH;

// The (component, fibre) of the block that a thread works on.
fn owned(thread: u32) -> vec2u {
    return vec2u(thread % RANK, thread / RANK % WIDTH);
}

// A `row` of `matrix` times the blocks of a panel from `fibre` on: every `stride`th term from `first`.
fn row_times_panel(matrix: Matrix, row: u32, fibre: u32, first: u32, stride: u32) -> Block {
    var at = in_matrix(matrix, row, first);
    var sum = Block();
    for (var k = fibre + first; k < fibre + matrix.columns; k += stride) {
        sum = multiply_add(small_block(at), get_block(k), sum);
        at += stride * matrix.rows;
    }
    return sum;
}

// The owner's block of `matrix · (first panel)`. The other threads each take a share of the rows.
fn project(thread: u32) -> Block {
    const SHARES = THREADS / OWNERS;
    let own = owned(thread);
    let sum = row_times_panel(params.matrix, own.x, in_first(0, own.y), thread / OWNERS % SHARES, SHARES);
    return fold(sum, thread, OWNERS, SCRATCH);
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

// Writes the sums of each block of components, from `start` on.
fn store_sums(thread: u32, start: u32) {
    let total = fold(sums, thread, RANK, 0);
    if thread < params.matrix.rows {
        partials[start + thread] = total;
    }
}

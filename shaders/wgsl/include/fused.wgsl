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

// The owner's block of `matrix · (first panel)`. The other threads each take a share of the rows.
fn project(thread: u32) -> Block {
    const SHARES = THREADS / OWNERS;
    let own = owned(thread);
    var sum = Block();
    for (var k = thread / OWNERS % SHARES; k < params.matrix.columns; k += SHARES) {
        sum = multiply_add(matrix_block(params.matrix, own.x, k), get_block(in_first(k, own.y)), sum);
    }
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

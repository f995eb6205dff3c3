// The mode product: `out = matrix · x`. A long mode is split, and each split writes its own result.
{% include "tile" %}
{% include "multiply" %}

fn finish(split: u32, row: u32, fibres: Fibres, block: Block) {
    store_out(split, row, fibres, block);
}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let group = group_of(launch);
    if group < params.groups {
        multiply(launch.thread, group);
    }
}

// Sets the values `y` against their model `matrix · x`, which stays in registers. Totals the loss
// and, if there is an `out`, writes `u` to it, and then `v` if the update needs a DENOMINATOR.
{% include "tile" %}
{% include "multiply" %}
{% include "maps" %}
{% include "losses" %}

fn finish(split: u32, row: u32, fibres: Fibres, model: Block) {
    let rows = rows_within(params.y, row);
    let gradient = compare_block(load_y(row, fibres), model, rows, fibres, params.measure != 0);
    if params.out.rows != 0 {
        store_out(0, row, fibres, gradient.u);
        if DENOMINATOR {
            store_out(1, row, fibres, gradient.v);
        }
    }
}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let group = group_of(launch);
    if group >= params.groups {
        return;
    }
    multiply(launch.thread, group);
    store_loss(launch.thread, group);
}

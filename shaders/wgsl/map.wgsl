// Maps the companion `out` entry by entry, and sums over its fibres: the middle step of a pass too
// large to fuse. A multiplicative update takes its numerator from `x`, its DENOMINATOR from `y`.
{% include "tile" %}
{% include "maps" %}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let group = group_of(launch);
    if group >= params.groups {
        return;
    }
    let rows = blocks_for(params.out.rows);
    let row = group % rows;
    let start = group / rows * params.chunk;
    let end = min(start + params.chunk, params.blocks);
    for (var block = start + launch.thread; block < end; block += THREADS) {
        let fibres = locate(block);
        var h = load_out(row, fibres);
        if OPERATION == IDENTITY {
            h = load_x(row, fibres);
        } else if is_contrast() {
            h = contrast_block(h, fibres);
        } else if OPERATION != COORDINATE {
            var down = Block();
            if DENOMINATOR {
                down = load_y(row, fibres);
            }
            h = multiplicative_step(h, load_x(row, fibres), down, row, fibres);
        }
        // Coordinate descent has a kernel of its own, and comes here only to be counted.
        if OPERATION != COORDINATE {
            store_out(0, row, fibres, h);
        }
        if !is_contrast() {
            count_weights(h);
        }
    }
    if OPERATION != IDENTITY {
        let total = fold(sums, launch.thread, 1, 0);
        if launch.thread == 0 {
            partials[group] = total;
        }
    }
}

// Coordinate descent on some blocks of components of the weights `out`, toward the projection `x`,
// at any rank. Each thread takes one block of fibres.
{% include "tile" %}
{% include "maps" %}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let block = group_of(launch) * THREADS + launch.thread;
    if block >= params.blocks {
        return;
    }
    let fibres = locate(block);
    let end = min(params.first + params.chunk, params.coupling.rows);
    for (var row = params.first; row < end; row++) {
        var pull = Block();
        for (var k = 0u; k < params.coupling.columns; k++) {
            pull = multiply_add(matrix_block(params.coupling, row, k), load_out(k, fibres), pull);
        }
        let p = load_x(row, fibres);
        let descent = {{ columns("p[#] - l1_of(row) - pull[#]") }};
        let diagonal = matrix_block(params.coupling, row, row);
        store_out(0, row, fibres, coordinate_steps(load_out(row, fibres), descent, diagonal));
    }
}

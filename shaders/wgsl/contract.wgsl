// The contraction that keeps a component axis: each fibre of `x` times one column of `matrix`. The
// terms of `out` say which. A workgroup takes `chunk` blocks of fibres, and its threads share their rows.
{% include "tile" %}

// The most terms that a thread adds one after another.
const CHAIN = 64u;

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let group = group_of(launch);
    if group >= params.groups {
        return;
    }
    let width = params.chunk;
    let sharers = THREADS / width;
    let fibres = locate(group * width + launch.thread % width);
    let component = entry_of(params.out, fibres.batch * params.after + fibres.index);
    var sum = Block();
    for (var start = launch.thread / width; start < params.matrix.rows; start += CHAIN * sharers) {
        let end = min(start + CHAIN * sharers, params.matrix.rows);
        var part = Block();
        for (var row = start; row < end; row += sharers) {
            let x = load_x(row, fibres);
            let weights = {{ columns("small[4 * in_matrix(params.matrix, row, component[#] / 4) + component[#] % 4]") }};
            part = {{ columns("fma(x[#], weights[#], part[#])") }};
        }
        sum += part;
    }
    let total = row_sums(transpose(fold(sum, launch.thread, width, 0)));
    if launch.thread < width {
        store_out(0, 0, fibres, {{ columns("vec4f(total[#])") }});
    }
}

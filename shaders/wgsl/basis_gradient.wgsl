// `Σ u yᵀ`, and `Σ v yᵀ` if there is a DENOMINATOR, for the weights `y` and a mode of any length.
// Each workgroup sums ROWS blocks of rows of one of the two, over one chunk of the fibres.
{% from "outer" import outer %}
{% include "tile" %}
{% include "gradient" %}
{{ outer("cross") }}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let group = group_of(launch);
    if group >= params.groups {
        return;
    }
    let size = vec2u(params.matrix.columns, params.matrix.rows);
    let bands = (size.x + ROWS - 1) / ROWS;
    let part = group % gradient_parts();
    let row = group / gradient_parts() % bands * ROWS;
    let split = group / gradient_parts() / bands;

    let end = min((split + 1) * params.chunk, params.blocks);
    for (var start = split * params.chunk; start < end; start += WIDTH) {
        stage_y(thread, 0, start);
        stage_gradient(thread, row, start, part == 0, false);
        cross_add(thread, min(WIDTH, end - start), SECOND_PANEL);
        workgroupBarrier();
    }
    cross_store(thread, (split * gradient_parts() + part) * size.x * size.y, vec2u(row, 0), size);
}

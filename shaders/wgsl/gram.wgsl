// `Σ x yᵀ`. Each workgroup sums ROWS x RANK blocks of it over one chunk of the fibres.
{% from "outer" import outer %}
{% include "tile" %}
{% include "panels" %}
{{ outer("gram") }}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let group = group_of(launch);
    let size = vec2u(blocks_for(params.x.rows), blocks_for(params.y.rows));
    let parts = (size + vec2u(ROWS, RANK) - 1) / vec2u(ROWS, RANK);
    let corner = vec2u(group % parts.x, group / parts.x % parts.y) * vec2u(ROWS, RANK);
    let split = group / parts.x / parts.y;
    // Of a symmetric result, only the lower triangle is computed, and its diagonal needs one panel.
    let symmetric = params.symmetric != 0;
    if group >= params.groups || (symmetric && corner.y > corner.x) {
        return;
    }
    let diagonal = symmetric && corner.x == corner.y;

    let end = min((split + 1) * params.chunk, params.blocks);
    for (var start = split * params.chunk; start < end; start += WIDTH) {
        stage_x(thread, corner.x, start);
        if !diagonal {
            stage_y(thread, corner.y, start);
        }
        workgroupBarrier();
        gram_add(thread, min(WIDTH, end - start), select(SECOND_PANEL, 0, diagonal));
        workgroupBarrier();
    }
    gram_store(thread, split * size.x * size.y, corner, size);
}

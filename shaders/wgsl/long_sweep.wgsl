// A sweep with a contrast, for fibres that take up to {{ panels }} panels. Each panel is staged for the
// projection and again, from the cache, for `Σ x qᵀ`. Each workgroup takes one band of components.
{% from "outer" import outer %}
{% include "tile" %}
{% include "fused" %}
{% for panel in range(panels) %}
{{ outer("cross" ~ panel) }}
{% endfor %}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let group = group_of(launch);
    if group >= params.groups {
        return;
    }
    let size = vec2u(params.matrix.columns, params.matrix.rows);
    let panels = (size.x + ROWS - 1) / ROWS;
    // Workgroups that read the same part of `x` run together, and find it in the cache.
    let bands = (size.y + RANK - 1) / RANK;
    let first_row = group % bands * RANK;
    let split = group / bands;
    let end = min((split + 1) * params.chunk, params.blocks);
    for (var start = split * params.chunk; start < end; start += WIDTH) {
        // Backwards, so that the first panel is still there afterwards.
        var q = Block();
        for (var left = panels; left > 0; left--) {
            workgroupBarrier();
            stage_x(thread, (left - 1) * ROWS, start);
            workgroupBarrier();
            q = add_projection(q, thread, vec2u(first_row, (left - 1) * ROWS));
        }
        q = fold(q, thread, OWNERS, SCRATCH);
        if thread < OWNERS {
            q = contrast_block(q, locate(start + owned(thread).y));
        }
        publish(thread, q);

        for (var panel = 0u; panel < panels; panel++) {
            if panel > 0 {
                workgroupBarrier();
                stage_x(thread, panel * ROWS, start);
                workgroupBarrier();
            }
{% for panel in range(panels) %}
            cross{{ panel }}_add(thread, select(0, min(WIDTH, end - start), panel == {{ panel }}), SECOND_PANEL);
{% endfor %}
        }
    }

    let first = split * (size.x + 1) * size.y;
    store_sums(thread, first, first_row);
{% for panel in range(panels) %}
    cross{{ panel }}_store(thread, first + size.y, vec2u({{ panel }} * ROWS, first_row), size);
{% endfor %}
}

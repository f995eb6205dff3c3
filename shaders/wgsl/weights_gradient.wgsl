// `out = matrix · u`, and `matrix · v` if there is a DENOMINATOR, for the weights `y` and a mode of
// any length. Each workgroup takes one of the two, for a panel of fibres and a split of the mode.
{% include "tile" %}
{% include "gradient" %}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let group = group_of(launch);
    if group >= params.groups {
        return;
    }
    // Workgroups that read the same part of `x` run together, and find it in the cache.
    let panels = (params.blocks + WIDTH - 1) / WIDTH;
    let part = group % gradient_parts();
    let start = group / gradient_parts() % panels * WIDTH;
    let split = group / gradient_parts() / panels;

    stage_y(thread, 0, start);
    var sum = Block();
    let end = min((split + 1) * params.chunk, params.matrix.columns);
    for (var row = split * params.chunk; row < end; row += ROWS) {
        stage_gradient(thread, row, start, part == 0, params.measure != 0 && part == 0);
        sum = add_projection(sum, thread, vec2u(0, row));
    }
    sum = fold(sum, thread, OWNERS, 0);
    if thread < OWNERS {
        let own = owned(thread);
        store_out(split * gradient_parts() + part, own.x, locate(start + own.y), sum);
    }
    store_loss(thread, group);
}

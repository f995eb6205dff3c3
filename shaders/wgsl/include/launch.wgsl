// What every kernel shares: its size, its place in the grid and the choices fixed for a pipeline.

const THREADS: u32 = {{ threads }};

override WALK: u32;
override OPERATION: u32;
override DENOMINATOR: bool;
override X_ELEMENT: u32;
override X_ALIGNED: bool;
override X_TERMS: u32;
override Y_ELEMENT: u32;
override Y_ALIGNED: bool;
override Y_TERMS: u32;
override OUT_ALIGNED: bool;

{% for name, value in codes %}
const {{ name }}: u32 = {{ value }};
{% endfor %}

struct Launch {
    @builtin(local_invocation_index) thread: u32,
    @builtin(workgroup_id) place: vec3u,
    @builtin(num_workgroups) grid: vec3u,
{% if subgroups %}
    @builtin(subgroup_invocation_id) lane: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroups: u32,
{% endif %}
}

// Workgroups are numbered along a line, which is folded to respect the limit on an axis.
fn group_of(place: vec3u, grid: vec3u) -> u32 {
    return place.y * grid.x + place.x;
}

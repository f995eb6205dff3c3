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
}

// Workgroups are numbered along a line, which is folded to respect the limit on an axis.
fn group_of(launch: Launch) -> u32 {
    return launch.place.y * launch.grid.x + launch.place.x;
}
{% if subgroups %}

// The threads of a subgroup. They are taken to be neighbours, which WGSL does not promise, so only
// the tuner chooses such a kernel, after it has checked the result.
fn subgroup_size() -> u32 {
    return subgroupAdd(1u);
}
{% endif %}

// The two limits that passes are measured against: with no `rounds` a plain copy, and otherwise
// 64 multiply-adds a round that touch no memory.
{% include "launch" %}

struct Ceiling {
    vectors: u32,
    rounds: u32,
    spare_a: u32,
    spare_b: u32,
}

@group(0) @binding(0) var<uniform> params: Ceiling;
@group(0) @binding(1) var<storage> source: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> out: array<vec4f>;

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let at = group_of(launch) * THREADS + launch.thread;
    if at >= params.vectors {
        return;
    }
    let seed = source[at];
    if params.rounds == 0 {
        out[at] = seed;
        return;
    }
    var chains = mat4x4f(seed, seed + 1, seed + 2, seed + 3);
    for (var turn = 0u; turn < params.rounds; turn++) {
{% for _ in range(4) %}
        chains = {{ columns("fma(chains[#], seed.xxxx, seed.yyyy)") }};
{% endfor %}
    }
    out[at] = chains[0] + chains[1] + chains[2] + chains[3];
}

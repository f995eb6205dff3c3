// Adds `splits` arrays of `size` partial sums, in a fixed order and at twice f32's precision.
{% include "launch" %}
{% include "wide" %}

struct Reduction {
    size: u32,
    splits: u32,
    // How many threads share one sum: a power of two.
    sharers: u32,
    // With no `run`, sums are added to the pairs of floats from `base` on. Otherwise they are
    // rounded, and written from `base` on in runs that start `stride` apart.
    base: u32,
    run: u32,
    stride: u32,
    zero: u32,
    spare: u32,
}

@group(0) @binding(0) var<uniform> params: Reduction;
@group(0) @binding(1) var<storage> partials: array<f32>;
@group(0) @binding(6) var<storage, read_write> out: array<f32>;

var<workgroup> shares: array<vec2f, THREADS>;

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let width = THREADS / params.sharers;
    let entry = group_of(launch) * width + thread % width;
    var sum = vec2f();
    if entry < params.size {
        for (var split = thread / width; split < params.splits; split += params.sharers) {
            sum = wide_add(sum, vec2f(partials[split * params.size + entry], 0));
        }
    }
    for (var kept = THREADS / 2; kept >= width; kept /= 2) {
        if thread >= kept && thread < 2 * kept {
            shares[thread] = sum;
        }
        workgroupBarrier();
        if thread < kept {
            sum = wide_add(sum, shares[thread + kept]);
        }
    }
    if thread >= width || entry >= params.size {
        return;
    }
    if params.run == 0 {
        let at = params.base + 2 * entry;
        sum = wide_add(sum, vec2f(out[at], out[at + 1]));
        out[at] = sum.x;
        out[at + 1] = sum.y;
    } else {
        // The rounding error of an infinite sum is NaN.
        let finite = (bitcast<u32>(sum.x) & 0x7f800000) != 0x7f800000;
        out[params.base + entry / params.run * params.stride + entry % params.run] = sum.x + select(0, sum.y, finite);
    }
}

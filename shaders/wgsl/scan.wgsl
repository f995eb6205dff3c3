// The extremes, sum, sum of squares and NaN count of each chunk of a page's stored numbers.
{% from "stored" import stored %}
{% include "launch" %}
{% include "elements" %}
{% include "wide" %}

struct Scan {
    first: u32,
    end: u32,
    chunk: u32,
    // The summary that the first workgroup writes.
    base: u32,
    zero: u32,
    spare_a: u32,
    spare_b: u32,
    spare_c: u32,
}

// The extremes are bit patterns, ordered as their floats are.
struct Found {
    sum: vec2f,
    squares: vec2f,
    least: i32,
    greatest: i32,
    missing: u32,
    spare: u32,
}

@group(0) @binding(0) var<uniform> params: Scan;
{{ stored("x", 1) }}
@group(0) @binding(6) var<storage, read_write> out: array<Found>;

var<workgroup> shares: array<Found, THREADS>;

fn merge(a: Found, b: Found) -> Found {
    let sum = wide_add(a.sum, b.sum);
    let squares = wide_add(a.squares, b.squares);
    return Found(sum, squares, min(a.least, b.least), max(a.greatest, b.greatest), a.missing + b.missing, 0);
}

fn found_in(x: f32) -> Found {
    let bits = bitcast<i32>(x);
    let key = bits ^ ((bits >> 31) & 0x7fffffff);
    // Halves of 12 bits have exact products.
    let high = bitcast<f32>(bits & -4096);
    let low = opaque(x - high);
    let square = wide_add(vec2f(high * high, 0), vec2f(2 * high * low, low * low));
    return Found(vec2f(x, 0), square, key, key, 0, 0);
}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let thread = launch.thread;
    let group = group_of(launch);
    let start = params.first + group * params.chunk;
    if start >= params.end {
        return;
    }
    let end = min(start + params.chunk, params.end);
    var found = Found(vec2f(), vec2f(), 0x7fffffff, -0x7fffffff, 0, 0);
    for (var at = start + {{ lanes }} * thread; at < end; at += {{ lanes }} * THREADS) {
        let run = {{ "x_run(at)" if lanes == 4 else "x_gather(vec4u(at))" }};
        let missing = is_nan(run);
{% for lane in range(lanes) %}
        if at + {{ lane }} < end {
            if missing[{{ lane }}] { found.missing++; } else { found = merge(found, found_in(run[{{ lane }}])); }
        }
{% endfor %}
    }
    for (var kept = THREADS / 2; kept >= 1; kept /= 2) {
{% if subgroups %}
        if kept < subgroup_size() {
            let sums = subgroupShuffleXor(vec4f(found.sum, found.squares), kept);
            let rest = subgroupShuffleXor(vec3i(found.least, found.greatest, i32(found.missing)), kept);
            found = merge(found, Found(sums.xy, sums.zw, rest.x, rest.y, u32(rest.z), 0));
            continue;
        }
{% endif %}
        if thread >= kept && thread < 2 * kept {
            shares[thread] = found;
        }
        workgroupBarrier();
        if thread < kept {
            found = merge(found, shares[thread + kept]);
        }
    }
    if thread == 0 {
        out[params.base + group] = found;
    }
}

// Copies the part of a tile that lies in one page: from the page into the packed tile or, for f32
// only, back. Each thread takes one word of the packed tile.
{% include "launch" %}
{% include "elements" %}

struct Transfer {
    // The values of the packed tile to copy.
    first: u32,
    end: u32,
    // Value `i` lies at `base + i / run * stride + i % run` of the page, modulo 2³².
    base: u32,
    run: u32,
    stride: u32,
    to_page: u32,
    spare_a: u32,
    spare_b: u32,
}

@group(0) @binding(0) var<uniform> params: Transfer;
@group(0) @binding(1) var<storage> source: array<u32>;
@group(0) @binding(6) var<storage, read_write> out: array<u32>;

fn in_page(i: u32) -> u32 {
    return params.base + i / params.run * params.stride + i % params.run;
}

@compute @workgroup_size(THREADS)
fn main(launch: Launch) {
    let per_word = 4 / size_of(X_ELEMENT);
    let bits = 32 / per_word;
    let word = params.first / per_word + group_of(launch) * THREADS + launch.thread;
    if word >= (params.end + per_word - 1) / per_word {
        return;
    }
    if params.to_page != 0 {
        out[in_page(word)] = source[word];
    } else if per_word == 1 {
        out[word] = source[in_page(word)];
    } else {
        // A word at either end may hold values of another page.
        var packed_word = out[word];
        for (var i = max(word * per_word, params.first); i < min((word + 1) * per_word, params.end); i++) {
            let at = in_page(i);
            let number = source[at / per_word] >> (at % per_word * bits);
            packed_word = insertBits(packed_word, number, i % per_word * bits, bits);
        }
        out[word] = packed_word;
    }
}

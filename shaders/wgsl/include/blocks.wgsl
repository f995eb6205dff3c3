// All arithmetic is on 4 x 4 blocks held in registers. A block of a tensor has four rows of the
// unfolding, and one fibre in each column. Sizes and indices count blocks unless they say otherwise.

alias Block = mat4x4f;
alias Flags = vec4<bool>;

const LANES = vec4u(0, 1, 2, 3);

// `sum + a b`, in 64 fused multiply-adds.
fn multiply_add(a: Block, b: Block, sum: Block) -> Block {
    var result = sum;
{% for k in range(4) %}
    result = {{ columns("fma(a[K], vec4f(b[#][K]), result[#])" | replace("K", k | string)) }};
{% endfor %}
    return result;
}

// `block` with zeros outside the given rows and fibres.
fn masked(block: Block, rows: Flags, fibres: Flags) -> Block {
    return {{ columns("select(vec4f(), block[#], rows & Flags(fibres[#]))") }};
}

fn row_sums(block: Block) -> vec4f {
    return (block[0] + block[1]) + (block[2] + block[3]);
}

fn blocks_for(values: u32) -> u32 {
    return (values + 3) / 4;
}

// Workgroup memory, with a plane for each column so that neighbouring blocks share no bank.
var<workgroup> planes: array<array<vec4f, {{ shared_blocks }}>, 4>;

fn get_block(at: u32) -> Block {
    return {{ columns("planes[#][at]") }};
}

fn put_block(at: u32, block: Block) {
{% for column in range(4) %}
    planes[{{ column }}][at] = block[{{ column }}];
{% endfor %}
}

// Adds, pairwise, the blocks of all threads that are equal modulo `stride`, a power of two. The
// first `stride` threads get the sums. It overwrites `THREADS / 2` blocks from `scratch` on.
fn fold(block: Block, thread: u32, stride: u32, scratch: u32) -> Block {
    var sum = block;
    for (var kept = THREADS / 2; kept >= stride; kept /= 2) {
{% if subgroups %}
        if kept < subgroup_size() {
            sum += {{ columns("subgroupShuffleXor(sum[#], kept)") }};
            continue;
        }
{% endif %}
        workgroupBarrier();
        if thread >= kept && thread < 2 * kept {
            put_block(scratch + thread - kept, sum);
        }
        workgroupBarrier();
        if thread < kept {
            sum += get_block(scratch + thread);
        }
    }
    return sum;
}

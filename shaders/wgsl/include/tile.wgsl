// One tile of a pass: its inputs `x` and `y`, the tensor `out` that it may change, the small
// operands, and the partial sums that each workgroup leaves for reduce.wgsl.
{% from "stored" import stored %}
{% include "launch" %}
{% include "blocks" %}
{% include "elements" %}

// Entry `row` of fibre `(batch, index)` lies at `base + batch * batch_step + row * row_step + index`.
struct Operand {
    base: u32,
    batch_step: u32,
    row_step: u32,
    rows: u32,
    // The offset, its rounding error times the gain, and the gain, if they are UNIFORM.
    uniform_terms: vec3f,
    // Otherwise there are `count` of them, from this vector of `small` on.
    terms: u32,
    count: u32,
    // The terms of coordinate `c` are entry `(first + (c + phase) / period) % count`.
    first: u32,
    phase: u32,
    period: u32,
}

// Blocks in `small`, column by column.
struct Matrix {
    start: u32,
    rows: u32,
    columns: u32,
    spare: u32,
}

struct Params {
    x: Operand,
    y: Operand,
    out: Operand,
    matrix: Matrix,
    coupling: Matrix,
    batches: u32,
    after: u32,
    // The blocks of fibres in the tile.
    blocks: u32,
    groups: u32,
    // How far one workgroup goes along the summed side, or the blocks of rows to step.
    chunk: u32,
    first: u32,
    // The distance, in values, between two results in `out`.
    out_pitch: u32,
    // For each block of components, a vector of L1 and one of L2 coefficients in `small`.
    penalty: u32,
    rounds: u32,
    symmetric: u32,
    measure: u32,
    missing: u32,
}

@group(0) @binding(0) var<uniform> params: Params;
{{ stored("x", 1) }}
{{ stored("y", 3) }}
@group(0) @binding(5) var<storage> small: array<vec4f>;
@group(0) @binding(6) var<storage, read_write> out: array<f32>;
@group(0) @binding(7) var<storage, read_write> partials: array<Block>;

fn small_block(at: u32) -> Block {
    return {{ columns("small[4 * at + #]") }};
}

// Past an edge this repeats the last block, which then meets zeros or gives a result nobody keeps.
fn in_matrix(matrix: Matrix, row: u32, column: u32) -> u32 {
    return matrix.start + min(column, matrix.columns - 1) * matrix.rows + min(row, matrix.rows - 1);
}

fn matrix_block(matrix: Matrix, row: u32, column: u32) -> Block {
    return small_block(in_matrix(matrix, row, column));
}

// The four fibres of a block. Those past an edge are not `valid`, and have safe coordinates.
struct Fibres {
    batch: vec4u,
    index: vec4u,
    valid: Flags,
}

fn locate(block: u32) -> Fibres {
    var batch = 4 * block + LANES;
    var index = vec4u();
    if WALK == ALONG_FIBRES {
        // Each batch is padded to whole blocks, so that a row of a block is one run.
        let per_batch = blocks_for(params.after);
        batch = vec4u(block / per_batch);
        index = 4 * (block % per_batch) + LANES;
    } else if WALK == INTERLEAVED {
        index = batch % params.after;
        batch /= params.after;
    }
    let valid = (batch < vec4u(params.batches)) & (index < vec4u(params.after));
    return Fibres(min(batch, vec4u(params.batches - 1)), min(index, vec4u(params.after - 1)), valid);
}

fn rows_within(operand: Operand, row: u32) -> Flags {
    return 4 * row + LANES < vec4u(operand.rows);
}

fn safe_rows(operand: Operand, row: u32) -> vec4u {
    return min(4 * row + LANES, vec4u(operand.rows - 1));
}

fn fibre_starts(operand: Operand, fibres: Fibres) -> vec4u {
    return operand.base + fibres.batch * operand.batch_step + fibres.index;
}

fn entry_of(operand: Operand, coordinate: vec4u) -> vec4u {
    return (operand.first + (coordinate + operand.phase) / operand.period) % operand.count;
}

// Stored numbers to values. The offset goes first and in two parts, so that centring loses nothing.
fn decode(stored: Block, operand: Operand, kind: u32, rows: vec4u, fibres: Fibres) -> Block {
    if kind == UNIFORM {
        let terms = operand.uniform_terms;
        return {{ columns("fma(stored[#] - terms.x, terms.zzzz, terms.yyyy)") }};
    }
    var entry = rows;
    if kind != BY_ROW {
        let coordinate = select(fibres.index, fibres.batch, kind == BY_BATCH);
        entry = entry_of(operand, coordinate);
    }
    let terms = {{ columns("small[operand.terms + entry[#]]") }};
    if kind == BY_ROW {
        let by_row = transpose(terms);
        return {{ columns("fma(stored[#] - by_row[0], by_row[2], by_row[1])") }};
    }
    return {{ columns("fma(stored[#] - terms[#].x, terms[#].zzzz, terms[#].yyyy)") }};
}

{% for name in ["x", "y"] %}
// A block of values, with zeros past the edges.
fn load_{{ name }}(row: u32, fibres: Fibres) -> Block {
    let operand = params.{{ name }};
    let rows = safe_rows(operand, row);
    let starts = fibre_starts(operand, fibres);
    let steps = rows * operand.row_step;
    var block: Block;
    if WALK == ALONG_FIBRES {
        block = transpose({{ columns(name ~ "_run(starts.x + steps[#])") }});
    } else if WALK == ALONG_ROWS {
        block = {{ columns(name ~ "_run(starts[#] + rows.x)") }};
    } else {
        block = {{ columns(name ~ "_gather(starts[#] + steps)") }};
    }
    block = decode(block, operand, {{ name | upper }}_TERMS, rows, fibres);
    return masked(block, rows_within(operand, row), fibres.valid);
}

{% endfor %}
fn gather_out(at: vec4u) -> vec4f {
    return vec4f(out[at.x], out[at.y], out[at.z], out[at.w]);
}

// The places of the run at `start + step`, both multiples of four. Compilers merge the accesses if
// they can see that, which they do not through a mask. So `out` needs no second binding as vectors.
fn aligned_run(start: u32, step: u32) -> vec4u {
    return 4 * (start / 4 + step / 4) + LANES;
}

fn load_out(row: u32, fibres: Fibres) -> Block {
    let starts = fibre_starts(params.out, fibres);
    let steps = safe_rows(params.out, row) * params.out.row_step;
    var block: Block;
    if !OUT_ALIGNED {
        block = {{ columns("gather_out(starts[#] + steps)") }};
    } else if WALK == ALONG_FIBRES {
        block = transpose({{ columns("gather_out(aligned_run(starts.x, steps[#]))") }});
    } else {
        block = {{ columns("gather_out(aligned_run(starts[#], steps.x))") }};
    }
    return masked(block, rows_within(params.out, row), fibres.valid);
}

fn store_run(start: u32, step: u32, run: vec4f) {
    let at = aligned_run(start, step);
{% for lane in range(4) %}
    out[at[{{ lane }}]] = run[{{ lane }}];
{% endfor %}
}

// Writes the part of a block that lies within result number `result`.
fn store_out(result: u32, row: u32, fibres: Fibres, block: Block) {
    let starts = fibre_starts(params.out, fibres) + result * params.out_pitch;
    let steps = (4 * row + LANES) * params.out.row_step;
    let rows = rows_within(params.out, row);
    if !OUT_ALIGNED {
{% for i in range(4) %}
{% for f in range(4) %}
        if rows[{{ i }}] & fibres.valid[{{ f }}] { out[starts[{{ f }}] + steps[{{ i }}]] = block[{{ f }}][{{ i }}]; }
{% endfor %}
{% endfor %}
    } else if WALK == ALONG_FIBRES {
{% for i in range(4) %}
        if rows[{{ i }}] & fibres.valid.x { store_run(starts.x, steps[{{ i }}], transpose(block)[{{ i }}]); }
{% endfor %}
    } else {
{% for f in range(4) %}
        if rows.x & fibres.valid[{{ f }}] { store_run(starts[{{ f }}], steps.x, block[{{ f }}]); }
{% endfor %}
    }
}

// The (row, fibre) of item `item` in a grid of blocks. Neighbouring items are neighbours in memory.
fn spread(item: u32, rows: u32, width: u32) -> vec2u {
    if WALK == ALONG_FIBRES {
        return vec2u(item / width, item % width);
    }
    return vec2u(item % rows, item / rows);
}

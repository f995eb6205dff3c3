// What a pass makes of a block of components, and what it adds up about them.

const FLOOR = {{ floor }}f;

// For this thread's components: three sums that depend on the map, then a share of the loss.
var<private> sums: Block;

fn is_contrast() -> bool {
    return OPERATION == LOG_COSH || OPERATION == GAUSSIAN || OPERATION == KURTOSIS;
}

// G'(p) for one fibre. Adds G, G'' and G'' p² to the sums.
fn contrast(p: vec4f, valid: bool) -> vec4f {
    let square = p * p;
    var value = 0.25 * square * square;
    var slope = square * p;
    var curvature = 3 * square;
    if OPERATION == LOG_COSH {
        // The built-in tanh and cosh overflow on some drivers.
        let decay = exp(-2 * min(abs(p), vec4f(40)));
        value = vec4f();
        if params.measure != 0 {
            value = abs(p) + log(0.5 + 0.5 * decay);
        }
        slope = sign(p) * (1 - decay) / (1 + decay);
        curvature = 4 * decay / ((1 + decay) * (1 + decay));
    } else if OPERATION == GAUSSIAN {
        let bell = exp(-0.5 * square);
        value = -bell;
        slope = p * bell;
        curvature = (1 - square) * bell;
    }
    if valid {
        sums += Block(value, curvature, curvature * square, vec4f());
    }
    return slope;
}

fn contrast_block(p: Block, fibres: Fibres) -> Block {
    return {{ columns("contrast(p[#], fibres.valid[#])") }};
}

fn l1_of(row: u32) -> vec4f {
    return small[params.penalty + 2 * min(row, blocks_for(params.out.rows) - 1)];
}

fn l2_of(row: u32) -> vec4f {
    return small[params.penalty + 2 * min(row, blocks_for(params.out.rows) - 1) + 1];
}

fn rescale(h: vec4f, up: vec4f, down: vec4f, row: u32) -> vec4f {
    let divisor = max(vec4f(FLOOR), down + l1_of(row) + l2_of(row) * h);
    if OPERATION == ITAKURA_SAITO {
        return max(vec4f(FLOOR), h * sqrt(up) * inverseSqrt(divisor));
    }
    return max(vec4f(FLOOR), h * up / divisor);
}

// The multiplicative update of block `row` of the weights.
fn multiplicative_step(h: Block, up: Block, down: Block, row: u32, fibres: Fibres) -> Block {
    let next = {{ columns("rescale(h[#], up[#], down[#], row)") }};
    return masked(next, rows_within(params.out, row), fibres.valid);
}

// Steps the four components of `h` in turn. `descent` is the negative gradient at `h`, and
// `coupling` the diagonal block of the Gram matrix, padded with the identity.
fn coordinate_steps(h: Block, descent: Block, coupling: Block) -> Block {
    var rows = transpose(h);
    var left = transpose(descent);
{% for k in range(4) %}
    {
        let next = max(vec4f(), rows[{{ k }}] + left[{{ k }}] / coupling[{{ k }}][{{ k }}]);
{% for later in range(k + 1, 4) %}
        left[{{ later }}] -= coupling[{{ k }}][{{ later }}] * (next - rows[{{ k }}]);
{% endfor %}
        rows[{{ k }}] = next;
    }
{% endfor %}
    return transpose(rows);
}

// Adds h and h² to the sums.
fn count_weights(h: Block) {
    sums[0] += row_sums(h);
    sums[1] += row_sums({{ columns("h[#] * h[#]") }});
}

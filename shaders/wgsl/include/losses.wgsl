// β-divergences of values from their model, and the two parts of their gradient.

// `u = x m^(β-2)` and `v = m^(β-1)`, with zeros where there is no value.
struct Gradient {
    u: Block,
    v: Block,
}

var<private> loss: vec4f;

fn divergence(x: vec4f, m: vec4f) -> vec4f {
    let gap = x - m;
    if OPERATION == FROBENIUS {
        return 0.5 * gap * gap;
    }
    // Near a fit the terms cancel, so there log(x / m) = 2 s + tail is expanded in `s`.
    let s = gap / (x + m);
    let t = s * s;
    let tail = s * t * (2.0 / 3 + t * (2.0 / 5 + t * (2.0 / 7 + t * (2.0 / 9))));
    let close = t < vec4f(0.04);
    let logarithm = log(max(x / m, vec4f(2e-38)));
    if OPERATION == KULLBACK_LEIBLER {
        return select(x * logarithm - gap, gap * s + x * tail, close);
    }
    return select(gap / m - logarithm, gap / m * s - tail, close);
}

fn compare_fibre(x: vec4f, model: vec4f, within: Flags, measure: bool) -> mat2x4f {
    let present = within & !(is_nan(x) & Flags(params.missing != 0));
    var m = model;
    var u = x;
    var v = model;
    if OPERATION != FROBENIUS {
        m = max(model, vec4f(FLOOR));
        let inverse = 1 / m;
        v = select(inverse, vec4f(1), OPERATION == KULLBACK_LEIBLER);
        u = x * inverse * v;
    }
    if measure {
        loss += select(vec4f(), divergence(x, m), present);
    }
    return mat2x4f(select(vec4f(), u, present), select(vec4f(), v, present));
}

// Sets a block of values against its model, and adds to the loss if asked to `measure`.
fn compare_block(x: Block, model: Block, rows: Flags, fibres: Fibres, measure: bool) -> Gradient {
{% for f in range(4) %}
    let parts{{ f }} = compare_fibre(x[{{ f }}], model[{{ f }}], rows & Flags(fibres.valid[{{ f }}]), measure);
{% endfor %}
    return Gradient({{ columns("parts#[0]") }}, {{ columns("parts#[1]") }});
}

// The loss of all threads for the first one, and zero for the others. It overwrites the panels.
fn workgroup_loss(thread: u32) -> vec4f {
    let total = fold(Block(vec4f(), vec4f(), vec4f(), loss), thread, 1, 0);
    return select(vec4f(), total[3], thread == 0);
}

// Leaves the workgroup's loss as its partial sum, if the pass measures it.
fn store_loss(thread: u32, group: u32) {
    if params.measure != 0 {
        let total = workgroup_loss(thread);
        if thread == 0 {
            partials[group] = Block(vec4f(), vec4f(), vec4f(), total);
        }
    }
}

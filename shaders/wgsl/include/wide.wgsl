// Sums kept as two floats, the rounded sum and what rounding lost, for about 48 bits in all.

// Compilers simplify the error terms to zero, unless they cannot see through each step.
fn opaque(x: f32) -> f32 {
    return bitcast<f32>(bitcast<u32>(x) ^ params.zero);
}

fn wide_add(a: vec2f, b: vec2f) -> vec2f {
    let sum = opaque(a.x + b.x);
    let from_b = opaque(sum - a.x);
    let from_a = opaque(sum - from_b);
    let lost = opaque(a.x - from_a) + opaque(b.x - from_b);
    return vec2f(sum, a.y + b.y + lost);
}

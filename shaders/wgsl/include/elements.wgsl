// Numbers travel at their stored width, and become f32 here.

fn size_of(element: u32) -> u32 {
    return select(select(2u, 1u, element == U8), 4u, element == F32);
}

// The 32 bits that start `skip` bits into `low`.
fn funnel(low: u32, high: u32, skip: u32) -> u32 {
    return (low >> skip) | ((high << 1) << (31 - skip));
}

// The four floats that start `skip` floats into `low`. Drivers do not merge loads at an unknown
// alignment, so this takes two vectors and selects from them.
fn shifted(low: vec4f, high: vec4f, skip: u32) -> vec4f {
    let first = select(low, vec4f(low.zw, high.xy), skip >= 2);
    return select(first, vec4f(first.yzw, select(high.x, high.z, skip >= 2)), skip % 2 == 1);
}

// The numbers in the low bits of `bits`.
fn widen(bits: vec4u, element: u32) -> vec4f {
    if element == U8 {
        return vec4f(bits & vec4u(0xff));
    } else if element == U16 {
        return vec4f(bits & vec4u(0xffff));
    } else if element == I16 {
        return vec4f(bitcast<vec4i>(bits << vec4u(16)) >> vec4u(16));
    } else if element == F16 {
        return vec4f(unpack2x16float(bits.x).x, unpack2x16float(bits.y).x, unpack2x16float(bits.z).x, unpack2x16float(bits.w).x);
    } else if element == BF16 {
        return bitcast<vec4f>(bits << vec4u(16));
    }
    return bitcast<vec4f>(bits);
}

// Drivers fold `x != x` to false.
fn is_nan(x: vec4f) -> vec4<bool> {
    return (bitcast<vec4u>(x) & vec4u(0x7fffffff)) > vec4u(0x7f800000);
}

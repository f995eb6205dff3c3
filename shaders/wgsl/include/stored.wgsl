{# Reads the stored numbers of the input `name`, which takes two bindings from `binding` on. #}
{% macro stored(name, binding) %}
{% set ELEMENT = name | upper ~ "_ELEMENT" %}
@group(0) @binding({{ binding }}) var<storage> {{ name }}_words: array<u32>;
@group(0) @binding({{ binding + 1 }}) var<storage> {{ name }}_vectors: array<vec4f>;

// Four neighbours from any position. Every buffer has room for this to run past its last value.
fn {{ name }}_run(at: u32) -> vec4f {
    if {{ name | upper }}_ALIGNED {
        return {{ name }}_vectors[at / 4];
    }
    if {{ ELEMENT }} == F32 {
{% if lanes == 1 %}
        return {{ name }}_gather(at + vec4u(0, 1, 2, 3));
{% else %}
        return shifted({{ name }}_vectors[at / 4], {{ name }}_vectors[at / 4 + 1], at % 4);
{% endif %}
    }
    let size = size_of({{ ELEMENT }});
    let word = at / (4 / size);
    let skip = at % (4 / size) * size * 8;
    let a = {{ name }}_words[word];
    let b = {{ name }}_words[word + 1];
    if size == 1 {
        return widen(vec4u(funnel(a, b, skip)) >> vec4u(0, 8, 16, 24), {{ ELEMENT }});
    }
    let pairs = vec2u(funnel(a, b, skip), funnel(b, {{ name }}_words[word + 2], skip));
    return widen(pairs.xxyy >> vec4u(0, 16, 0, 16), {{ ELEMENT }});
}

fn {{ name }}_gather(at: vec4u) -> vec4f {
    let size = size_of({{ ELEMENT }});
    let word = at / (4 / size);
    let words = vec4u({{ name }}_words[word.x], {{ name }}_words[word.y], {{ name }}_words[word.z], {{ name }}_words[word.w]);
    return widen(words >> (at % (4 / size) * size * 8), {{ ELEMENT }});
}
{% endmacro %}

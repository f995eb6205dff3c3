{# Sums over fibres of (first panel) (second panel)ᵀ, under `name`. Each thread keeps `tall` x `wide`
   blocks in registers. Where that leaves threads over, slices of them take the fibres in turn. #}
{% macro outer(name) %}
{% set down = rows // tall %}
{% set across = rank // wide %}
{% for i in range(tall) %}
{% for j in range(wide) %}
var<private> {{ name }}_{{ i }}{{ j }}: Block;
{% endfor %}
{% endfor %}

// Takes in the first `count` blocks of fibres. The right-hand panel starts at `right`.
fn {{ name }}_add(thread: u32, count: u32, right: u32) {
    const SLICES = THREADS / {{ down * across }};
    let row = thread % {{ down }};
    let column = thread / {{ down }} % {{ across }};
    for (var fibre = thread / {{ down * across }} % SLICES; fibre < count; fibre += SLICES) {
{% for i in range(tall) %}
        let a{{ i }} = get_block(in_first(row + {{ i * down }}, fibre));
{% endfor %}
{% for j in range(wide) %}
        let b{{ j }} = transpose(get_block(right + fibre * (RANK + 1) + column + {{ j * across }}));
{% for i in range(tall) %}
        {{ name }}_{{ i }}{{ j }} = multiply_add(a{{ i }}, b{{ j }}, {{ name }}_{{ i }}{{ j }});
{% endfor %}
{% endfor %}
    }
}

// Writes the sums at `corner` of a matrix of `size` blocks, stored by columns from `start` on.
fn {{ name }}_store(thread: u32, start: u32, corner: vec2u, size: vec2u) {
    let own = corner + vec2u(thread % {{ down }}, thread / {{ down }});
{% for i in range(tall) %}
{% for j in range(wide) %}
    {
        let sum = fold({{ name }}_{{ i }}{{ j }}, thread, {{ down * across }}, 0);
        let at = own + vec2u({{ i * down }}, {{ j * across }});
        if thread < {{ down * across }} && all(at < size) {
            partials[start + at.y * size.x + at.x] = sum;
        }
    }
{% endfor %}
{% endfor %}
}
{% endmacro %}

"""Logarithms in half octaves, and the little arithmetic that an update does on them."""

from fdgen.codegen.hardware.logic import Expr, concat, literal
from fdgen.codegen.hardware.sketch import Sketch, sign

_GROUP = 8
LEVEL_BITS = 9  # two's complement, with room for any sum of levels that an update makes


def level_of(sketch: Sketch, role: str, total: Expr) -> Expr:
    """Two clocks later: the leading one is found within each group of bits, and then among the groups."""
    groups, place_bits = [], _GROUP.bit_length() - 1
    for number, low in enumerate(range(0, total.width, _GROUP)):
        places = range(min(low + _GROUP, total.width) - 1, max(low, 1) - 1, -1)
        cases = [
            (total.part(n), concat(literal(_GROUP + n - low, place_bits + 1), total.part(n - 1)))
            for n in places
        ]
        leading = sketch.choice(f"{role}_leading{number}", cases, literal(0, place_bits + 2), "encoder")
        found = sketch.register(f"{role}_group{number}", leading)
        groups.append(
            (sign(found), concat(literal(number, LEVEL_BITS - place_bits - 1), found.part(0, place_bits + 1)))
        )
    return sketch.register(
        f"{role}_level", sketch.choice(f"{role}_leading", groups[::-1], literal(0, LEVEL_BITS))
    )


def extreme(sketch: Sketch, role: str, a: Expr, b: Expr, greater: bool = False) -> Expr:
    """The lesser or the greater of two two's complement values whose difference fits their width, a clock later."""
    is_less = sign(sketch.wire(f"{role}_difference", a - b, "adder"))
    return sketch.register(
        role, sketch.choice(f"{role}_chosen", [(is_less, b if greater else a)], a if greater else b)
    )

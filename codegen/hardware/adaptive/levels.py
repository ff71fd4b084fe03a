"""Logarithms in half octaves, and the little arithmetic that an update does on them."""

from fdgen.codegen.hardware.logic import Expr, concat, literal
from fdgen.codegen.hardware.sketch import Sketch, sign

LEVEL_BITS = 9  # two's complement, with room for any sum of levels that an update makes


def level_of(sketch: Sketch, role: str, total: Expr) -> Expr:
    """A clock later."""
    cases = [
        (total.part(place), concat(literal(place, LEVEL_BITS - 1), total.part(place - 1)))
        for place in reversed(range(1, total.width))
    ]
    return sketch.register(
        f"{role}_level", sketch.choice(f"{role}_leading", cases, literal(0, LEVEL_BITS), "encoder")
    )


def extreme(sketch: Sketch, role: str, a: Expr, b: Expr, greater: bool = False) -> Expr:
    """The lesser or the greater of two two's complement values whose difference fits their width, a clock later."""
    is_less = sign(sketch.wire(f"{role}_difference", a - b, "adder"))
    return sketch.register(
        role, sketch.choice(f"{role}_chosen", [(is_less, b if greater else a)], a if greater else b)
    )

"""Writing control logic by hand: a block whose cells are named as they are added."""

from fdgen.codegen.hardware.cells import RESET, Block, Cell, Choice, Multiplexer, Register, Rom, Wire
from fdgen.codegen.hardware.logic import ALWAYS, Expr, concat, literal, net, repeat, sign_extended


class Sketch:
    """Each method adds a cell and returns its net. `enable` is that of the registers that name no other."""

    def __init__(self, prefix: str, note: str, layer: str | None = None, enable: Expr = ALWAYS) -> None:
        self.prefix, self.enable, self.block = prefix, enable, Block([note], [], layer)

    def net(self, role: str, width: int = 1) -> Expr:
        """For a cell that is read before it is added."""
        return net(f"{self.prefix}_{role}", width)

    def add(self, cell: Cell) -> Expr:
        self.block.cells.append(cell)
        return cell.net

    def wire(self, role: str, value: Expr, priced_as: str = "") -> Expr:
        return self.add(Wire(self.net(role, value.width), value, priced_as))

    def choice(
        self, role: str, cases: list[tuple[Expr, Expr]], otherwise: Expr, priced_as: str = "mux"
    ) -> Expr:
        return self.add(Choice(self.net(role, otherwise.width), cases, otherwise, priced_as))

    def pick(self, role: str, selector: Expr, inputs: list[Expr]) -> Expr:
        """inputs[selector], by as many of the selector's low bits as that takes."""
        if len(inputs) == 1:
            return inputs[0]
        selector = selector.part(0, (len(inputs) - 1).bit_length())
        return self.add(Multiplexer(self.net(role, inputs[0].width), selector, inputs))

    def rom(self, role: str, width: int, address: Expr, entries: list[int]) -> Expr:
        """Addresses past the entries give zero."""
        if not any(entries):
            return literal(0, width)
        return self.add(
            Rom(self.net(role, width), address, entries + [0] * ((1 << address.width) - len(entries)))
        )

    def register(
        self,
        role: str,
        value: Expr,
        when: Expr | None = None,
        reset: Expr | None = None,
        rest: int = 0,
        priced_as: str = "register",
    ) -> Expr:
        """It loads at an enabled clock at which `when` holds."""
        enable = self.enable if when is None else when if self.enable == ALWAYS else self.enable & when
        target = self.net(role, value.width)
        return self.add(Register(target, value, enable, reset, rest % (1 << value.width), None, priced_as))

    def product(self, role: str, left: Expr, right: Expr, width: int) -> Expr:
        """Of two's complement nets, a clock later."""
        return self.register(role, Expr("signed_mul", width, (left, right)), priced_as="")

    def counter(self, role: str, width: int, when: Expr | None = None, reset: Expr = RESET) -> Expr:
        following = self.wire(f"{role}_next", self.net(role, width) + literal(1, width), "adder")
        return self.register(role, following, when, reset)

    def delays(
        self, role: str, flag: Expr, count: int, reset: Expr | None = RESET, rest: int = 0
    ) -> list[Expr]:
        """The flag 0, 1, ... and `count` enabled clocks ago."""
        if not count:
            return [flag]
        line = self.net(role, count)
        self.register(role, concat(*[line.part(0, count - 1)] if count > 1 else (), flag), None, reset, -rest)
        return [flag, *map(line.part, range(count))]


def sign(value: Expr) -> Expr:
    return value.part(value.high)


def signed(value: Expr, width: int) -> Expr:
    """A two's complement net or constant, at a greater width."""
    if value.op == "constant":
        return literal(value.number - (value.number >> value.width - 1 << value.width), width)
    return sign_extended(value, value.width, width)


def magnitude(value: Expr) -> Expr:
    """Of a two's complement net, in one's complement."""
    return value.part(0, value.width - 1) ^ repeat(sign(value), value.width - 1)

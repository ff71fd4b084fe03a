"""The circuit behind a core's AXI4-Lite port: its own registers, and a window onto the kernel's port.

It takes one write and one read at a time. Every output comes from a register.
"""

from fdgen.codegen.core.description import Core
from fdgen.codegen.core.register_map import Entry
from fdgen.codegen.hardware.cells import CLOCK, RESET, Block, Cell, Choice, Port, Register, Wire
from fdgen.codegen.hardware.logic import (
    ALWAYS,
    Expr,
    combine,
    concat,
    less,
    literal,
    net,
    repeat,
    sign_extended,
    widened,
)

_DATA = net("write_data", 32)
_TAKING = net("write_taken")  # the clock in which a write is accepted; its address and data are in registers
_WHOLE = net("write_whole")
_FETCHING = net("read_taken")  # the clock after a read is accepted


def _flag(name: str, sets: Expr, clears: Expr) -> Register:
    return Register(net(name), sets | (net(name) & ~clears), ALWAYS, RESET)


class RegisterFile:
    """`signals` are the ports that join it to the rest of the wrapper."""

    def __init__(self, core: Core) -> None:
        self.core, self.signals = core, list[Port]()
        self._bus = {port.net.name.removeprefix("s_axi_"): port.net for port in core.bus_ports}
        self._cfg = {port.net.name.removeprefix("cfg_"): port.net for port in core.cfg_ports}
        self._write_address = net("write_address", core.address_bits)
        self._read_address = net("read_address", core.address_bits)
        self._values: dict[str, Expr] = {}  # what each register reads as
        self._stores: list[Expr] = []  # for each that can be written, the clock at which it is
        registers = [self._entry(entry) for entry in core.entries]
        self.sections = [
            ("Registers", [block for block in registers if block.cells]),
            ("AXI4-Lite", [self._writes(), self._reads(), *([self._window()] if self._cfg else ())]),
        ]

    @property
    def ports(self) -> list[Port]:
        master = (Port(port.net, not port.is_input) for port in self.core.cfg_ports)
        return [Port(CLOCK, True), Port(RESET, True), *self.core.bus_ports, *master, *self.signals]

    def _signal(self, name: str, width: int, is_input: bool) -> Expr:
        self.signals.append(Port(net(name, width), is_input))
        return net(name, width)

    def _entry(self, entry: Entry) -> Block:
        name, width = entry.name.lower(), entry.width
        held, stores, written = net(f"{name}_held", width), net(f"{name}_stores"), _DATA.part(0, width)
        cells: list[Cell] = []
        if entry.kind not in ("constant", "input"):
            chosen = _TAKING & _WHOLE & self._names(self._write_address, entry)
            cells.append(
                Register(stores, chosen & self._fits(entry) if entry.limit else chosen, ALWAYS, RESET)
            )
            self._stores.append(stores)
        match entry.kind:
            case "constant":
                value = literal(self.core.constants[entry.name], 32)
            case "input":
                value = self._signal(name, width, True)
            case "sticky":
                events, value = self._signal(f"{name}_events", width, True), held
                cells.append(
                    Register(held, events | (held & ~(written & repeat(stores, width))), ALWAYS, RESET)
                )
            case "setting":
                following, value = net(f"{name}_following", width), held
                cells += [
                    Choice(following, [(RESET, self._signal(f"{name}_at_reset", width, True))], written),
                    Register(held, following, stores | RESET),
                    Wire(self._signal(name, width, False), held),
                ]
            case "command":
                value = self._signal(f"{name}_busy", 1, True)
                cells += [
                    Wire(self._signal(name, width, False), written),
                    Wire(self._signal(f"{name}_starts", 1, False), stores),
                ]
        self._values[entry.name] = sign_extended(value, width, 32) if entry.is_signed else widened(value, 32)
        return Block([f"{entry.name}. {entry.note}."], cells)

    def _fits(self, entry: Entry) -> Expr:
        (width,) = (other.width for other in self.core.entries if other.name == entry.limit)
        limit = net(entry.limit.lower(), width)
        if entry.is_signed:
            return ~less(widened(limit, 32, shift=1), _DATA + widened(limit, 32))
        return ~less(limit, _DATA)

    def _names(self, address: Expr, entry: Entry) -> Expr:
        return address.part(2, address.width - 2).equals(entry.offset // 4)

    def _in_window(self, address: Expr) -> Expr:
        low = self.core.cfg_address_bits
        return address.part(low, address.width - low).equals(self.core.window >> low)

    def _writes(self) -> Block:
        bus, cfg = self._bus, self._cfg
        busy, starts, ends = net("writing"), net("write_starts"), net("write_ends")
        own, response = net("write_own"), net("write_response", 2)
        refusal = concat(~combine("or", self._stores), literal(0, 1))
        done = own | cfg["bvalid"] if cfg else own
        note = (
            "Writes. One is taken a clock after its address and data are both valid. It is answered with SLVERR, "
            "and changes nothing, if it is not a whole word, has no register or passes that register's limit."
        )
        cells: list[Cell] = [
            Wire(starts, bus["awvalid"] & bus["wvalid"] & ~busy),
            Wire(ends, net("write_answered") & bus["bready"]),
            _flag(busy.name, starts, ends),
            Register(_TAKING, starts, ALWAYS, RESET),
            Register(own, _TAKING & ~self._in_window(self._write_address) if cfg else _TAKING, ALWAYS, RESET),
            _flag("write_answered", done, ends),
            Register(self._write_address, bus["awaddr"], starts),
            Register(_DATA, bus["wdata"], starts),
            Register(_WHOLE, bus["wstrb"].equals(0b1111), starts),
            Register(response, _either(own, refusal, cfg.get("bresp")), done),
            Wire(bus["awready"], _TAKING & ~RESET),
            Wire(bus["wready"], _TAKING & ~RESET),
            Wire(bus["bvalid"], net("write_answered") & ~RESET),
            Wire(bus["bresp"], response),
        ]
        return Block([note], cells)

    def _reads(self) -> Block:
        bus, cfg, address = self._bus, self._cfg, self._read_address
        busy, starts, ends = net("reading"), net("read_starts"), net("read_ends")
        own, picked = net("read_own"), net("read_picked", 32)
        data, response = net("read_data", 32), net("read_response", 2)
        done = own | cfg["rvalid"] if cfg else own
        terms = (self._values[e.name] & repeat(self._names(address, e), 32) for e in self.core.entries)
        cells: list[Cell] = [
            Wire(starts, bus["arvalid"] & ~busy),
            Wire(ends, net("read_answered") & bus["rready"]),
            Wire(own, _FETCHING & ~self._in_window(address) if cfg else _FETCHING),
            Wire(picked, combine("or", terms)),
            _flag(busy.name, starts, ends),
            Register(_FETCHING, starts, ALWAYS, RESET),
            _flag("read_answered", done, ends),
            Register(address, bus["araddr"], starts),
            Register(data, _either(own, picked, cfg.get("rdata")), done),
            Register(response, _either(own, literal(0, 2), cfg.get("rresp")), done),
            Wire(bus["arready"], ~busy & ~RESET),
            Wire(bus["rvalid"], net("read_answered") & ~RESET),
            Wire(bus["rdata"], data),
            Wire(bus["rresp"], response),
        ]
        return Block(["Reads. An address that has no register reads as zero."], cells)

    def _window(self) -> Block:
        cfg, bits = self._cfg, self.core.cfg_address_bits
        writes, reads = _TAKING & self._in_window(self._write_address), _FETCHING & ~net("read_own")
        cells: list[Cell] = []
        for channel, starts in (("aw", writes), ("w", writes), ("ar", reads)):
            offering = _flag(f"offering_{channel}", starts, cfg[f"{channel}ready"])
            cells += [offering, Wire(cfg[f"{channel}valid"], offering.net)]
        cells += [
            Wire(cfg["awaddr"], self._write_address.part(0, bits)),
            Wire(cfg["wdata"], _DATA),
            Wire(cfg["wstrb"], repeat(_WHOLE, 4)),
            Wire(cfg["araddr"], self._read_address.part(0, bits)),
            Wire(cfg["bready"], ALWAYS),
            Wire(cfg["rready"], ALWAYS),
        ]
        return Block([f"From {self.core.window:#x} up, the kernel answers."], cells)


def _either(is_own: Expr, own: Expr, kernels: Expr | None) -> Expr:
    if kernels is None:
        return own
    others = kernels & repeat(~is_own, own.width)
    return others if own.is_zero else (own & repeat(is_own, own.width)) | others

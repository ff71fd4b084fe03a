"""The AXI4-Lite port, and the two ways in which coefficients reach the banks: through it, or for HLS from an array."""

from fdgen.codegen.hardware.banks import BUSY, DATA, STORES, SWAPS, Banks
from fdgen.codegen.hardware.cells import RESET, Block, Cell, Port, Register, Wire
from fdgen.codegen.hardware.logic import ALWAYS, Expr, literal, net, repeat, widened
from fdgen.codegen.registers import COEFFICIENTS, CONTROL, COUNT, LAYOUT

CONSTANTS = {"LAYOUT": "layout_checksum", "COUNT": "coefficient_count"}  # the nets behind these registers


def lite_ports(index_bits: int) -> list[Port]:
    return lite_slave("cfg", index_bits + 2)


def lite_slave(bus: str, address_bits: int) -> list[Port]:
    channels = {
        "aw": {"addr": address_bits},
        "w": {"data": 32, "strb": 4},
        "b": {"resp": 2},
        "ar": {"addr": address_bits},
        "r": {"data": 32, "resp": 2},
    }
    ports = []
    for channel, fields in channels.items():
        inward = channel not in ("b", "r")
        ports += [Port(net(f"{bus}_{channel}{name}", bits), inward) for name, bits in fields.items()]
        ports += [Port(net(f"{bus}_{channel}valid"), inward), Port(net(f"{bus}_{channel}ready"), not inward)]
    return ports


class LitePort:
    """The handshakes of the port `cfg`, around the cells that give its registers their meaning."""

    def __init__(self, index_bits: int) -> None:
        self._cfg = {port.net.name.removeprefix("cfg_"): port.net for port in lite_ports(index_bits)}
        self.write_index, self.read_index = net("write_index", index_bits), net("read_index", index_bits)
        self.data, self.is_writing = DATA, net("write_accepted")  # a whole word, at this clock
        self.takes_read = ~net("read_answered")  # when what `read_index` names must be registered

    def writes(self, cells: list[Cell], is_taken: Expr, refusals: str = "") -> Block:
        cfg, ready, answered, refused = (
            self._cfg,
            net("write_ready"),
            net("write_answered"),
            net("write_refused"),
        )
        note = (
            "AXI4-Lite writes. One is taken a clock after its address and data are both valid. It is answered with "
            f"SLVERR if it is not a whole word{refusals} or has no register."
        )
        handshake: list[Cell] = [
            Register(ready, cfg["awvalid"] & cfg["wvalid"] & ~ready & ~answered, ALWAYS, RESET),
            Register(answered, ready | (answered & ~cfg["bready"]), ALWAYS, RESET),
            Register(refused, ~is_taken, ready),
            Wire(self.write_index, cfg["awaddr"].part(2, self.write_index.width)),
            Wire(self.data, cfg["wdata"]),
            Wire(self.is_writing, ready & cfg["wstrb"].equals(0b1111) & ~RESET),
            Wire(cfg["awready"], ready),
            Wire(cfg["wready"], ready),
            Wire(cfg["bvalid"], answered & ~RESET),
            Wire(cfg["bresp"], widened(refused, 2, shift=1)),
        ]
        return Block([note], [*handshake, *cells])

    def reads(self, cells: list[Cell], value: Expr) -> Block:
        cfg, answered = self._cfg, ~self.takes_read
        handshake: list[Cell] = [
            Wire(self.read_index, cfg["araddr"].part(2, self.read_index.width)),
            Register(answered, (answered & ~cfg["rready"]) | (~answered & cfg["arvalid"]), ALWAYS, RESET),
            Wire(cfg["arready"], ~answered & ~RESET),
            Wire(cfg["rvalid"], answered & ~RESET),
            Wire(cfg["rresp"], literal(0, 2)),
        ]
        note = "AXI4-Lite reads. Any other address reads as zero."
        return Block([note], [*handshake, *cells, Wire(cfg["rdata"], value)])


def lite_port(banks: Banks) -> list[Block]:
    registers, port, controls = banks.registers, LitePort(banks.registers.index_bits), net("controls")
    writing: list[Cell] = [
        Wire(controls, port.is_writing & ~BUSY & banks.index.equals(CONTROL)),
        Wire(SWAPS, controls & DATA.part(0)),
        Wire(STORES, port.is_writing & ~BUSY & banks.is_within(0, registers.count)),
    ]
    busy, is_layout, is_count = net("read_busy"), net("read_layout"), net("read_count")
    layout, count = net(CONSTANTS["LAYOUT"], 32), net(CONSTANTS["COUNT"], 32)
    reading: list[Cell] = [
        Wire(layout, literal(registers.layout, 32)),
        Wire(count, literal(registers.count, 32)),
        Register(busy, port.read_index.equals(CONTROL) & BUSY, port.takes_read),
        Register(is_layout, port.read_index.equals(LAYOUT), port.takes_read),
        Register(is_count, port.read_index.equals(COUNT), port.takes_read),
    ]
    value = (layout & repeat(is_layout, 32)) | (count & repeat(is_count, 32)) | widened(busy, 32)
    refusals = ", comes while samples still use the spare bank,"
    return [port.writes(writing, controls | STORES, refusals), port.reads(reading, value)]


def array_copier(banks: Banks) -> Block:
    """It reads `image` and `request`, and drives `served`. An HLS tool makes the bus for such arguments itself."""
    width, count = banks.index.width, banks.registers.count
    place, served, request = net("copied", width), net("served"), net("request")
    note = "Once no sample uses the spare bank, each call copies a word of the image into it. The last one swaps."
    cells: list[Cell] = [
        Wire(STORES, (request ^ served) & ~BUSY),
        Wire(SWAPS, STORES & place.equals(count - 1)),
        Wire(banks.index, place + literal(COEFFICIENTS, width)),
        Wire(DATA, Expr("read", 32, (place,), name="image")),
        Register(place, place + literal(1, width), STORES, SWAPS),
        Register(served, request, SWAPS),
    ]
    return Block([note], cells)

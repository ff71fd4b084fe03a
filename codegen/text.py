"""Rendering templates, and keeping users' text harmless in them."""

import re
import sys
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from importlib import resources
from importlib.util import cache_from_source
from pathlib import Path
from pickle import UnpicklingError
from typing import Any

import jinja2
from jinja2.bccache import Bucket

from fdgen.analyzer.errors import InputError

MAX_NAME = 48
TIE = "\N{NO-BREAK SPACE}"  # a space at which no line is broken
_COLUMNS = 116
# Keywords of C, C++ and (System)Verilog, and names that their libraries or the generated code take.
_RESERVED = frozenset(
    """
    abs accept_on ac_channel ac_int alias alignas alignof always always_comb always_ff always_latch and and_eq
    ap_int ap_uint asm assert assign assume auto automatic before begin bind bins binsof bit bitand bitor bool
    break buf bufif0 bufif1 byte case casex casez catch cell chandle char checker class clk clocking cmos compl
    concept config const const_cast constexpr constraint context continue cover covergroup coverpoint cross
    deassign decltype default defparam delete design disable dist div do double dynamic_cast edge else end
    endcase endchecker endclass endclocking endconfig endfunction endgenerate endgroup endinterface endmodule
    endpackage endprimitive endprogram endproperty endsequence endspecify endtable endtask enum event
    eventually exit exp expect explicit export extends extern false final first_match float for force foreach
    forever fork forkjoin free friend function generate genvar global goto highz0 highz1 hls if iff ifnone
    ignore_bins illegal_bins implements implies import incdir include index initial inline inout input inside
    instance int integer interconnect interface intersect join join_any join_none large let liblist library
    linux local localparam log logic long longint macromodule mailbox main matches medium modport module
    mutable namespace nand negedge nettype new nexttime nmos noexcept nor noshowcancelled not not_eq notif0
    notif1 null nullptr operator or or_eq output package packed parameter pmos posedge primitive priority
    private process program property protected public pull0 pull1 pulldown pullup pulsestyle_ondetect
    pulsestyle_onevent pure rand randc randcase randsequence rcmos real realtime ref reg register
    reinterpret_cast reject_on release repeat requires restrict return rnmos rpmos rst rtran rtranif0 rtranif1
    s_always s_eventually s_nexttime s_until s_until_with scalared semaphore sequence short shortint shortreal
    showcancelled signed sizeof small soft solve specify specparam static static_assert static_cast std string
    strong strong0 strong1 struct super supply0 supply1 switch sync_accept_on sync_reject_on table tagged task
    template this thread_local throughout throw time timeprecision timeunit tran tranif0 tranif1 tri tri0 tri1
    triand trior trireg true try type typedef typeid typename typeof union unique unique0 unix unsigned until
    until_with untyped use using uwire var vectored virtual void volatile wait wait_order wand wchar_t weak
    weak0 weak1 while wildcard wire with within wor xnor xor xor_eq
    """.split()  # noqa: SIM905 - a list would take a line a word
)


def identifier(text: str, fallback: str) -> str:
    """The nearest name that C, C++, Verilog, Tcl and make all take."""
    name = re.sub(r"[^a-z0-9]+", "_", text.lower())[:MAX_NAME].strip("_")
    if not name[:1].isalpha() or name in _RESERVED:
        name = f"{fallback}_{name}"[:MAX_NAME].rstrip("_")
    return name


def checked_name(name: str) -> str:
    if identifier(name, "kernel") != name.lower():
        raise InputError(
            f"{name!r} cannot name a C function and a Verilog module; try --name {identifier(name, 'kernel')}"
        )
    return name


def distinct_identifiers(texts: Iterable[str], fallback: str) -> list[str]:
    names: list[str] = []
    for text in texts:
        name = identifier(text, fallback)
        while name in names:
            name = f"{name}_{len(names)}"
        names.append(name)
    return names


def comment(text: str) -> str:
    """Text that cannot end a comment, continue its line or be read as a tool directive."""
    return "'" + re.sub(r"[^A-Za-z0-9_.,:+= -]", "_", text)[:80] + "'"


def wrapped(values: Iterable[object], indent: int = 4) -> str:
    """A comma-separated list, filled to the line width."""
    return ("\n" + " " * indent).join(rows((f"{value}," for value in values), width=108 - indent))


def rows(items: Iterable[object], separator: str = "", width: int = 104) -> list[str]:
    """As many whole items to a line as fit."""
    return _filled(f"{separator} ".join(str(item).replace(" ", TIE) for item in items), width)


def commented(paragraphs: Iterable[str], marker: str) -> list[str]:
    return [f"{marker} {line}".rstrip() for text in paragraphs for line in _filled(text, 104) or [""]]


def indented(lines: Iterable[str]) -> list[str]:
    return [f"    {line}" for line in lines]


def laid_out(lines: Iterable[str], indent: int = 4) -> str:
    """Lines of code, indented, and broken if too long unless they hold a comment. Directives stay at the margin."""
    result = []
    for line in lines:
        text = " " * indent + line if line and not line.startswith("#") else line
        if len(text) <= _COLUMNS or line.startswith(("#", "--")) or "//" in line:
            result.append(text.replace(TIE, " "))
        else:
            result += _filled(text, _COLUMNS, " " * (len(text) - len(text.lstrip()) + 4))
    return "\n".join(result)


def _filled(text: str, width: int, hanging: str = "") -> list[str]:
    lines = textwrap.wrap(
        text, width, subsequent_indent=hanging, break_long_words=False, break_on_hyphens=False
    )
    return [line.replace(TIE, " ") for line in lines]


class _CompiledTemplates(jinja2.FileSystemBytecodeCache):
    """They are kept where Python keeps its own bytecode, and only when it would."""

    def __init__(self) -> None:
        super().__init__(str(Path(cache_from_source(__file__)).parent))
        # What a template compiles to also depends on Jinja, and on the options and filters in this file.
        self._origin = jinja2.__version__ + Path(__file__).read_text("utf-8")

    def get_source_checksum(self, source: str) -> str:
        return super().get_source_checksum(self._origin + source)

    def load_bytecode(self, bucket: Bucket) -> None:
        with suppress(OSError, EOFError, UnpicklingError):
            super().load_bytecode(bucket)

    def dump_bytecode(self, bucket: Bucket) -> None:
        if not sys.dont_write_bytecode:
            with suppress(OSError):
                super().dump_bytecode(bucket)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FunctionLoader(
            lambda name: (resources.files("fdgen.templates") / name).read_text("utf-8")
        ),
        bytecode_cache=_CompiledTemplates(),
        undefined=jinja2.StrictUndefined,
        autoescape=jinja2.select_autoescape(["html.j2"], default_for_string=False),
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters |= {
        "comment": comment,
        "commented": commented,
        "connected": lambda name: f".{name}({name})",
        "laid_out": laid_out,
        "rows": rows,
        "wrapped": wrapped,
        "prefixed": lambda text, prefix: prefix + text,
    }
    return environment


def render(template: str, **values: Any) -> str:
    return _environment().get_template(f"{template}.j2").render(values)

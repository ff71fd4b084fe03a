"""The Verilog and the VHDL are one circuit: users' names are harmless in both, and both benches see faults."""

import re
import subprocess
from dataclasses import replace

import numpy as np
import pytest
from folders import assert_bit_exact, write_kernel
from random_graphs import made_loadable, random_inputs

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.graph import Dot, FixedGraph, Product, Requant
from fdgen.analyzer.fixed.wiring import Port
from fdgen.codegen.digests import without_comments
from fdgen.codegen.interface import Interface
from fdgen.codegen.settings import Settings
from fdgen.codegen.text import checked_name
from fdgen.codegen.verify import verify_kernels
from fdgen.codegen.vhdl import emit_vhdl

FOLDED = {"loadable": ("all",), "multipliers": 2}
BOTH = ["verilog", "vhdl"]


def chain(layers=("hidden", "last"), ports=("x", "y")):
    """Layers of two neurons, each reading the one before. The first also reads it 40 samples ago."""
    requant = Requant(*np.array([[9, -70], [4, 5], [-2048, 0], [2047, 1000]]))
    ops = [
        Dot(
            layer,
            np.array([(2 * n, 0, 0), (2 * n + 1, 1 if n else 40, 2)]),
            np.array([[3, -11], [1, 7]]),
            requant,
        )
        for n, layer in enumerate(layers)
    ]
    last = 2 * len(layers)
    return FixedGraph((Port(ports[0], (0, 1)),), tuple(ops), (Port(ports[1], (last, last + 1)),))


def folder_for(path, graph, **options):
    graph = made_loadable(graph, 0) if "loadable" in options else graph
    return write_kernel(path, graph, random_inputs(graph, 100), **options)


def test_a_neuron_stands_under_its_formula(tmp_path):
    folder_for(tmp_path, chain())
    for file in ("k.v", "k.vhd", "k_hls.cpp"):
        text = (tmp_path / file).read_text()
        assert "hidden_n0 = clamp((3*x_n0 - 11*(x_n1[-40] >> 2) + 9) >> 4, -2048, 2047)" in text
        assert "From -2048 to 2047, held in 12 bits with 2048 added" in text
        _, block, _ = re.split(r"hidden_n1 = clamp|last_n0 = clamp", text)
        assert "hidden_n1_sum" in block and "hidden_n0_sum" not in block


@pytest.mark.parametrize("family", BOTH)
def test_layers_and_ports_may_have_any_name(family, tmp_path, icarus, short_runs):
    layers = ("signal", "Signal", "a__b_", "_", "signal_n0", "multiplier0", "end process; -- \n é")
    graph = chain(layers, ("In", "in"))
    assert_bit_exact(tmp_path, folder_for(tmp_path, graph, **FOLDED), family)


def test_no_name_turns_a_comment_into_code_or_a_directive(tmp_path, needs, short_runs):
    needs("verilator")
    graph = chain(("verilator", "long" * 12))
    operands = np.array([(4, 10, 1), (5, 20, 1)])
    square = Product("synopsys translate_off", operands, Requant(*np.array([[0], [8], [-999], [999]])))
    design = folder_for(tmp_path, FixedGraph(graph.inputs, (*graph.ops, square), (Port("y", (6,)),)))
    subprocess.run(["verilator", "--lint-only", "-Wall", "k.v"], cwd=tmp_path, check=True)
    assert_bit_exact(tmp_path, design, "vhdl")


@pytest.mark.parametrize("family", BOTH)
@pytest.mark.parametrize("options", [{"max_dsps": 2}, {"multipliers": 4}, {**FOLDED, "multipliers": 4}])
def test_granted_dsps_and_a_phase_of_one_bit(family, options, tmp_path, icarus, short_runs):
    assert_bit_exact(tmp_path, folder_for(tmp_path, chain(), **options), family)


def test_the_entity_may_be_named_like_anything_in_its_code(tmp_path, needs):
    needs("ghdl")
    graph = made_loadable(chain(), 0)
    circuit = Settings(**FOLDED).hardware(graph)

    def files(name):
        circuit.io = replace(Interface.of("k", graph), name=name)
        return emit_vhdl(circuit)

    code = without_comments(files("k")["k.vhd"], "k.vhd")
    names = {word for word in re.findall(r"\b[a-z]\w*", code) if not re.search(r"\d|^cfg_", word)}
    accepted = []
    for name in sorted(names | {"Buffer", "PORT", "open"}):
        try:
            accepted.append(checked_name(name))
        except InputError:
            continue
        (tmp_path / f"{name}.vhd").write_text(files(name)[f"{name}.vhd"])
    assert {"entity", "resize", "phase"} <= set(accepted)
    for name in ("work", "ieee", "signal"):
        for file, text in files(name).items():
            (tmp_path / file).write_text(text)
    sources = sorted(file.name for file in tmp_path.iterdir())  # each kernel comes before its bench
    done = subprocess.run(["ghdl", "-a", "--std=08", *sources], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


@pytest.mark.parametrize("family", BOTH)
@pytest.mark.parametrize(
    ("pattern", "replacement", "fault"),
    [
        (r"(y_tvalid <?= pending)[^;]*", r"\1", "offered an output in reset"),
        (r"(last_phase <?= phase \S+ \d\W?d\W?)2", r"\g<1>1", "first differs|latency"),
        (r"(advance <?= last_phase)[^;]*", r"\1", "first differs"),
        (r"(multiplier1_bank <?= )[^;]*", r"\1active", "first differs"),
        (r"(x_n1_z1 <= \d+\W?d\W?)\d+", r"\g<1>0", "first differs"),
        (r"(coefficient_count <?= 32\W?d\W?)", r"\g<1>1", "wrong count"),
    ],
)
def test_the_bench_sees_a_fault(family, pattern, replacement, fault, tmp_path, icarus, needs, short_runs):
    needs("ghdl")
    design = folder_for(tmp_path, chain(), **FOLDED)
    file = tmp_path / ("k.v" if family == "verilog" else "k.vhd")
    text, count = re.subn(pattern, replacement, file.read_text())
    assert count == 1
    file.write_text(text)
    check = verify_kernels(tmp_path, design, [family], None)["k"][family]
    assert check.status == "failed" and re.search(fault, check.detail)


@pytest.mark.parametrize(("target", "resets"), [("fpga", False), ("asic", True)])
def test_only_an_asic_resets_the_active_bank(target, resets, tmp_path):
    folder_for(tmp_path, chain(), target=target, **FOLDED)
    assert ("if (rst) active <= 1'd0;" in (tmp_path / "k.v").read_text()) == resets

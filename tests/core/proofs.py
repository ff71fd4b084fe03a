"""Unbounded proofs, by SymbiYosys and ABC's PDR, that a kernel or a core keeps AXI's handshake rules."""

import json
import re
import subprocess
from pathlib import Path

RULES = Path(__file__).with_name("handshake_rules.sv")
SCRIPT = """
[options]
mode prove
aigsmt none
timeout 300
[engines]
abc pdr
[script]
read_verilog k.v k_axi.v
{preparation}
read_verilog -formal -sv handshake_rules.sv proof.sv
prep -flatten -top proof
# A multiplexer may give anything past its last input.
techmap t:$shiftx
setundef -anyseq
[files]
k.v
k_axi.v
proof.sv
{rules}
"""


def _ports(folder, top):
    script = f"read_verilog k.v k_axi.v; hierarchy -top {top}; proc; write_json ports.json"
    subprocess.run(["yosys", "-q", "-p", script], cwd=folder, check=True)
    ports = json.loads((folder / "ports.json").read_text())["modules"][top]["ports"]
    return {name: (len(port["bits"]), port["direction"] == "input") for name, port in ports.items()}


def _rules(ports, is_core, clocks):
    """Instances of the rules, for every channel."""
    channels = [name.removesuffix("valid") for name in ports if name.endswith("valid")]
    for c in channels:
        fields = ("data", "last", "user", "addr", "prot", "strb", "resp")
        payload = [c + field for field in fields if c + field in ports]
        width, ours = sum(ports[name][0] for name in payload), int(not ports[f"{c}valid"][1])
        yield f"channel_rules #({width}, {ours}) {c}_rules (clk, rst, {c}valid, {c}ready, {{{', '.join(payload)}}});"
    for bus in (c.removesuffix("aw") for c in channels if c.endswith("_aw")):
        writing = f"{bus}awvalid && {bus}wvalid"
        for c, asking, answer in (("aw", writing, "b"), ("w", writing, "b"), ("ar", f"{bus}arvalid", "r")):
            signals = (
                f"{asking}, {bus}{c}valid && {bus}{c}ready, 1'b0, {bus}{answer}valid, {bus}{answer}ready"
            )
            yield f"answer_rules #(1, 8) {c}_answers (clk, rst, {signals});"
    if not clocks:
        return
    streams = [c for c in channels if c.endswith("_t")]
    (*partners, first), (last,) = (
        [c for c in streams if ports[f"{c}valid"][1] == side] for side in (True, False)
    )
    asking, enters = " && ".join(f"{c}valid" for c in (first, *partners)), f"{first}valid && {first}ready"
    # A kernel drains by itself. A core may hold an rx that still waits for its tx.
    excused = f"!{partners[0]}valid" if is_core and partners else "1'b0"
    yield f"answer_rules #(14, {clocks}) results (clk, rst, {asking}, {enters}, {excused}, {last}valid, {last}ready);"


def is_proven(folder, top, clocks, preparation=""):
    """`top` is k or k_axi, and starts in reset. With `clocks`, each beat must have one result within so many."""
    ports, is_core = _ports(folder, top), top == "k_axi"
    inputs = ", ".join(f"input [{bits - 1}:0] {name}" for name, (bits, is_input) in ports.items() if is_input)
    lines = [
        f"module proof ({inputs});",
        *(f"wire [{bits - 1}:0] {name};" for name, (bits, is_input) in ports.items() if not is_input),
        "wire clk = aclk, rst = !aresetn;" * is_core,
        f"{top} proven ({', '.join(f'.{name}({name})' for name in ports)});",
        "initial assume (rst);",
        *_rules(ports, is_core, clocks),
        "endmodule",
    ]
    (folder / "proof.sv").write_text("\n".join(lines))
    (folder / "proof.sby").write_text(SCRIPT.format(preparation=preparation, rules=RULES))
    words = ["yowasp-sby", "--yosys", "yosys", "--abc", "yosys-abc", "--witness", "true", "-f", "proof.sby"]
    printed = subprocess.run(words, cwd=folder, capture_output=True, text=True).stdout
    verdict = re.search(r"DONE \((PASS|FAIL)", printed)
    assert verdict, printed[-2000:]
    return verdict[1] == "PASS"

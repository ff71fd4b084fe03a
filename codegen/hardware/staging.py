"""Giving each word of a netlist its pipeline stage: first as early as it can be, then where registers are fewest."""

import networkx as nx

from fdgen.codegen.hardware.netlist import Netlist, Word
from fdgen.codegen.hardware.retiming import Unit, retime


def assign_stages(netlist: Netlist, limit: float, retimes: bool) -> tuple[dict[Word, int], float]:
    """The stages, with at most `limit` adders in a row outside loops, and the depth reached."""
    units = _units(netlist)
    stage = _earliest(units, limit)
    _postpone(stage, units, netlist)
    if retimes:
        stage = retime(units, stage, _depths(stage, netlist), limit, netlist)
    return stage, max(_depths(stage, netlist).values())


def _units(netlist: Netlist) -> list[Unit]:
    """Each after those that it reads."""
    graph = nx.DiGraph()
    graph.add_nodes_from(word.batch or word for word in netlist.words)
    graph.add_edges_from(dict.fromkeys((a.batch or a, b.batch or b) for a, b in netlist.dependencies.edges))
    loops = nx.condensation(graph)
    units = {n: Unit([], len(loops.nodes[n]["members"]) > 1) for n in nx.topological_sort(loops)}
    for word in netlist.words:
        units[loops.graph["mapping"][word.batch or word]].words.append(word)
    return list(units.values())


def _depths(stage: dict[Word, int], netlist: Netlist) -> dict[Word, float]:
    depth: dict[Word, float] = {}
    for word in netlist.words:
        depth[word] = _ready(word, stage[word], stage, depth) + word.levels
    return depth


def _ready(word: Word, at: int, stage: dict[Word, int], depth: dict[Word, float]) -> float:
    """The depth of the logic before a word, if it is made in that stage."""
    return max(
        (depth[a.word] for a in word.args if a.word and not a.delay and stage.get(a.word) == at), default=0
    )


def _earliest(units: list[Unit], limit: float) -> dict[Word, int]:
    stage: dict[Word, int] = {}
    depth: dict[Word, float] = {}
    ends: set[Word] = set()  # that a register must follow
    for unit in units:
        words = unit.words
        at = max((stage.get(arg.word, 0) for word in words for arg in word.args if arg.word), default=0)
        waited = max(_ready(word, at, stage, depth) for word in words)
        follows_end = any(
            a.word in ends and not a.delay and stage[a.word] == at for word in words for a in word.args
        )
        if waited and _starts_stage(unit, 0 if follows_end else limit - waited):
            at += 1
        elif follows_end:
            ends.update(words)  # only another name for it
        if not unit.is_loop and words[0].ends_stage:
            ends.update(words)
        for word in (word for word in words if word.reads_registers):
            at = max(at, 1, *(stage[arg.word] + 1 for arg in word.args if arg.word and not arg.delay))
        at += words[0].lag
        for word in words:
            stage[word], depth[word] = at, _ready(word, at, stage, depth) + word.levels
    return stage


def _starts_stage(unit: Unit, room: float) -> bool:
    """Whether it cannot follow other logic that leaves this much depth."""
    return unit.is_loop or any(
        word.op == "rom" or (not word.reads_registers and word.levels > max(room, 0)) for word in unit.words
    )


def _postpone(stage: dict[Word, int], units: list[Unit], netlist: Netlist) -> None:
    """The words that belong with their readers, and all that adaptation feeds, which gives new taps longer."""
    adapted = {word for word in netlist.words if word.op in ("filter", "offset")}
    for word in netlist.words if adapted else ():
        adapted.update([word] * any(arg.word in adapted for arg in word.args))
    for (word, *others), is_loop in reversed(units):
        if others or is_loop:
            continue
        needed = min(
            (stage[reader] - reader.lag for reader in netlist.dependencies.successors(word)), default=0
        )
        if word.is_row or word.op in ("filter", "offset"):
            stage[word] = max(stage[word], needed)
        elif word.role == "feed" or word in adapted:
            stage[word] = max(stage[word], needed - 1)

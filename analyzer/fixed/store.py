"""A fixed graph as JSON values."""

from dataclasses import asdict, fields
from typing import Any

import numpy as np

from fdgen.analyzer.fixed.adaptation import Adaptation
from fdgen.analyzer.fixed.graph import Argmax, Dot, FixedGraph, Loadable, Product, Requant, Table
from fdgen.analyzer.fixed.wiring import Port

_OPS = {"dot": Dot, "product": Product, "argmax": Argmax}
_PARTS = {"requant": Requant, "table": Table, "loadable": Loadable, "adaptation": Adaptation}
_DTYPES = {
    "mask": bool,
    "level_ends": bool,
    "operand_steps": float,
    "unit": float,
    "origin": float,
}  # all others are integers


def to_json(graph: FixedGraph) -> dict[str, Any]:
    return {
        "inputs": [asdict(port) for port in graph.inputs],
        "outputs": [asdict(port) for port in graph.outputs],
        "ops": [{"op": type(op).__name__.lower(), **_plain(op)} for op in graph.ops],
    }


def from_json(data: dict[str, Any]) -> FixedGraph:
    inputs, outputs = (
        tuple(Port(str(p["name"]), tuple(map(int, p["signals"])), float(p["scale"])) for p in data[side])
        for side in ("inputs", "outputs")
    )
    return FixedGraph(inputs, tuple(_typed(_OPS[op["op"]], op) for op in data["ops"]), outputs)


def _plain(record: Any) -> dict[str, Any]:
    values = {field.name: getattr(record, field.name) for field in fields(record)}
    return {
        name: _plain(value) if name in _PARTS else value.tolist() if isinstance(value, np.ndarray) else value
        for name, value in values.items()
        if value is not None
    }


def _typed(kind: Any, data: dict[str, Any]) -> Any:
    values = {
        name: _typed(_PARTS[name], value)
        if name in _PARTS
        else np.array(value, _DTYPES.get(name, np.int64))
        if isinstance(value, list)
        else value
        for name, value in data.items()
        if name != "op"
    }
    if "operands" in values:
        values["operands"] = values["operands"].reshape(-1, 3)
    return kind(**values)

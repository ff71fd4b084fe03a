"""Naming, in one message, everything in an ONNX model that fdgen cannot lower."""

import inspect
from collections import defaultdict
from collections.abc import Iterator
from functools import cache
from typing import Any, Literal, get_args, get_origin

import onnx
from onnx import helper

from fdgen.analyzer.errors import InputError
from fdgen.analyzer.onnx import noise
from fdgen.analyzer.onnx.files import STANDARD_DOMAINS, all_nodes, opset, to_array
from fdgen.analyzer.onnx.names import layer_name
from fdgen.analyzer.onnx.ops import LOWERINGS
from fdgen.analyzer.reading.damage import printable

OPS = LOWERINGS | noise.LOWERINGS
OLDEST_OPSET = 13
_NAMED_LAYERS = 4  # at most, for each problem


def check_supported(model: onnx.ModelProto) -> None:
    newest = onnx.defs.onnx_opset_version()
    if not OLDEST_OPSET <= opset(model) <= newest:
        raise InputError(
            f"the model has opset {opset(model)}, and fdgen reads {OLDEST_OPSET} to {newest} with this onnx package; "
            "export it again with opset_version=18, or for tf2onnx --opset 18"
        )
    functions = {(function.domain, function.name) for function in model.functions}
    layers: dict[str, dict[str, None]] = defaultdict(dict)
    for node in all_nodes(model):
        for problem in () if (node.domain, node.op_type) in functions else _problems(node):
            layers[problem][layer_name(node)] = None
    if layers:
        listing = "; ".join(
            f"{problem} ({', '.join(map(repr, [*names][:_NAMED_LAYERS]))}{', ...' * (len(names) > _NAMED_LAYERS)})"
            for problem, names in layers.items()
        )
        raise InputError(
            f"unsupported: {printable(listing)}; export the model without these, in float32 and after model.eval()"
        )


def attribute_value(attribute: onnx.AttributeProto) -> Any:
    value = helper.get_attribute_value(attribute)
    if isinstance(value, onnx.TensorProto):
        return to_array(value)
    if isinstance(value, list):
        return [item.decode() if isinstance(item, bytes) else item for item in value]
    return value.decode() if isinstance(value, bytes) else value


def _problems(node: onnx.NodeProto) -> Iterator[str]:
    kind = node.op_type
    if node.domain not in STANDARD_DOMAINS or kind not in OPS:
        yield f"{node.domain}.{kind}".lstrip(".")
        return
    for attribute in node.attribute:
        choices = _attributes(kind).get(attribute.name)
        if choices is None:
            yield f"attribute {attribute.name} of {kind}"
        elif choices and not attribute.ref_attr_name and (value := attribute_value(attribute)) not in choices:
            yield f"{attribute.name}={value} of {kind}"


@cache
def _attributes(kind: str) -> dict[str, tuple[Any, ...]]:
    """Those that the lowering takes, each with its possible values if it has only some."""
    return {
        p.name: get_args(p.annotation) if get_origin(p.annotation) is Literal else ()
        for p in inspect.signature(OPS[kind]).parameters.values()
        if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)
    }

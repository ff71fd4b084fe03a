"""Layer names for ONNX nodes: the PyTorch module or Keras layer that a node came from, where the file tells."""

import re
from collections import ChainMap
from collections.abc import Iterator

import onnx

from fdgen.analyzer.canceller.model import FILTER_LAYER, LINEAR_LAYER
from fdgen.analyzer.graph.nodes import Node

_SCOPES = "pkg.torch.onnx.name_scopes"  # as in "['', 'encoder', 'encoder.0', 'linear']"


class Layers(ChainMap[str, Node]):
    """It lists the first map's names, and answers to those of the others too."""

    def __iter__(self) -> Iterator[str]:
        return iter(self.maps[0])

    def __len__(self) -> int:
        return len(self.maps[0])


def module_paths(node: onnx.NodeProto) -> list[str]:
    """The modules that hold the node, outermost first."""
    scopes = next((entry.value for entry in node.metadata_props if entry.key == _SCOPES), None)
    if scopes is not None:
        return re.findall(r"'([^']+)'", scopes.replace("'', ", ""))[:-1]
    if not node.name.startswith("/"):  # tf2onnx: model/layer/op
        return node.name.split("/")[1:-1][:1]
    paths: list[str] = []
    for part in node.name.split("/")[1:-1]:  # TorchScript: /encoder/net/net.0/Gemm is in encoder.net.0
        outer = paths[-1].split(".") if paths else []
        repeats = outer[-1:] == part.split(".")[:1] and "." in part
        paths.append(".".join([*outer[: len(outer) - repeats], part]))
    return paths


def layer_name(node: onnx.NodeProto) -> str:
    """A module that has the name of a canceller's own filter goes by the name of its node."""
    paths = module_paths(node)
    if paths and paths[-1] not in (LINEAR_LAYER, FILTER_LAYER):
        return paths[-1]
    name = node.name or f"{node.op_type}_{node.output[0]}"
    return f"{name}_node" if name in (LINEAR_LAYER, FILTER_LAYER) else name

"""Cutting an autoencoder at its channel."""

from collections.abc import Sequence

from fdgen.analyzer.codec.bitwise import interpreted
from fdgen.analyzer.codec.codebook import Codec
from fdgen.analyzer.codec.receiver import Receiver
from fdgen.analyzer.codec.sources import Source, message_count, spellings
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.graph.build import Builder
from fdgen.analyzer.graph.network import Network
from fdgen.analyzer.graph.nodes import Graph, Node, ancestors


def find_codec(network: Network, channel: str | None = None, bitwise: bool | None = None) -> Codec | None:
    """The model as a codec, or None if it shows no channel.

    `channel` names the layer to cut at, and `bitwise` says whether it carries bits.
    """
    graph = network.graph
    sent = _sent_into(graph)
    if channel is None:
        return next(
            filter(None, (_cut(network, signal, sent, bitwise) for signal in dict.fromkeys(sent.values()))),
            None,
        )
    if channel not in network.layer_outputs:
        raise InputError(
            f"there is no layer {channel!r}; give --channel one of: {', '.join(network.layer_outputs)}"
        )
    node = network.layer_outputs[channel]
    if codec := _cut(network, sent.get(node, node), sent, bitwise):
        return codec
    check_indices(network)
    raise InputError(
        f"layer {channel!r} is no channel: all must pass through it, from bits or from one-hot or Embedding messages "
        "to outputs with a score for each bit or message; give --channel another layer"
    )


def check_indices(network: Network) -> None:
    """For a model that is no codec, refuse it by the cause if that is an Embedding of a whole vector."""
    for node in network.graph.nodes:
        if node.op == "lookup" and (count := node.operands[0].size) > 1:
            raise InputError(
                f"Embedding {node.layer!r} looks up {count} indices at once, as it does with a one-hot input, but a "
                "codec's message is one index; give it an input of shape (1,), or use a Dense layer on the one-hot "
                "vector. For a model that is no codec, give --inputs X.npy"
            )


def _sent_into(graph: Graph) -> dict[Node, Node]:
    """For each node that adds noise, what it adds it to. Noise may also come as an input of the model."""
    sent, learned, varying = {}, set[Node](), set(graph.inputs)
    for node in graph.nodes:
        if node.op in ("matmul", "lookup") or not learned.isdisjoint(node.operands):
            learned.add(node)
        if not varying.isdisjoint(node.operands):
            varying.add(node)
        if node.op == "activation" and node.attrs["name"] == "noise" and node in learned:
            sent[node] = node.operands[0]
        for signal, noise in (node.operands, node.operands[::-1]) if node.op == "add" else ():
            is_raw = signal in learned and noise in varying and noise not in learned
            if is_raw and set(_inputs([noise])).isdisjoint(_inputs([signal])):
                sent[node] = signal
    return sent


def _cut(network: Network, sent: Node, channels: dict[Node, Node], bitwise: bool | None) -> Codec | None:
    graph = network.graph
    messages = tuple(node for node in graph.inputs if node in _inputs([sent]))
    if graph.states or not all(
        any(out.size == message_count(node) or spellings(node, out.size) for node in messages)
        for out in graph.outputs
    ):
        return None
    b = Builder()
    grid = b.input("grid", sent.shape, sent.is_complex)
    outputs = b.inline(graph, {node: grid for node in graph.nodes if channels.get(node, node) is sent})
    if _inputs(outputs) != [grid]:
        return None
    receivers = (Receiver(name, b.graph([grid], [out])) for name, out in zip(network.output_names, outputs))
    codec = interpreted(
        Codec(Graph(messages, (sent,)), tuple(map(Source, messages)), tuple(receivers)), bitwise
    )
    is_whole = all(codec.counts) and all(codec.candidates(receiver) for receiver in codec.receivers)
    return codec if is_whole else None


def _inputs(roots: Sequence[Node]) -> list[Node]:
    return [node for node in ancestors(roots) if node.op == "input"]

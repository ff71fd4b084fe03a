"""The page of a search."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from fdgen.analyzer.canceller.charts import spectra_chart
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.trials.trial import running_residual
from fdgen.analyzer.cost.count import count
from fdgen.analyzer.graph.nodes import Graph, Node, Tally
from fdgen.analyzer.tasks.charts import GREY, Axis, Chart, Point, Series, colour
from fdgen.codegen.hardware.estimate import summary
from fdgen.codegen.settings import Settings
from fdgen.explorer.candidates import Candidate, Figures
from fdgen.explorer.tracking import adaptive_settings
from fdgen.reports.layers import Arrow, Box, dataflow, word_lengths
from fdgen.reports.page import render_page

_SHOWN_DB = 8.0  # below the ask; the table has the rest of the front


def explore_page(
    result: Mapping[str, Any], chosen: Candidate, priced: Sequence[Figures], capture: Capture
) -> str:
    """`result` is that of `explore`, and `priced` all that it chose among."""
    graph, quantised = chosen.canceller.graph, chosen.quantised if "luts" in result else None
    settings = adaptive_settings() if result["adapt"] else Settings()
    fixed = quantised and {
        "words": word_lengths(quantised.graph),
        "hardware": summary(settings.hardware(quantised.graph), settings.device),
        "search": _area_chart(result, priced),
    }
    return render_page(
        "explore",
        f"{Path(result['output']).stem}: the cheapest canceller found for {result['min_db']:g} dB",
        result=result,
        names=[Path(point["output"]).name for point in result["front"]],
        front=_front_chart(result),
        spectra=_spectra_chart(chosen, capture),
        flow=dataflow(quantised.graph) if quantised else _float_dataflow(graph),
        cost=count(graph),
        fixed=fixed,
    )


def _front_chart(result: Mapping[str, Any]) -> Chart:
    is_fixed, ask = "luts" in result, result["min_db"]
    cost = "luts" if is_fixed else "executed_flops"

    def points(models: Sequence[Mapping[str, Any]], part: str, named: bool = False) -> list[Point]:
        shown = (one for one in models if one["cancellation_db"] >= ask - _SHOWN_DB or one is result)
        return [Point(one[cost], one[part], one["model"] * named) for one in shown]

    paper = points(result["paper_designs" if is_fixed else "paper_models"], "cancellation_db", named=True)
    series = [
        Series("front, held-out part", points(result["front"], "cancellation_db"), marker="dot"),
        Series("front, training part", points(result["front"], "training_db"), "dashed", colour=colour(0)),
        Series("chosen", points([result], "cancellation_db"), None, "ring", colour(4)),
        *[Series("the paper's models", paper, None, "dot", colour(1))] * bool(paper),
    ]
    costs = [point.x for one in series for point in one.points]
    for label, level, shade in ("asked for", ask, colour(2)), ("noise floor", result["noise_floor_db"], GREY):
        if level is not None:
            series.append(
                Series(label, [Point(min(costs), level), Point(max(costs), level)], "dashed", None, shade)
            )
    caption = (
        f"Models within {_SHOWN_DB:g} dB of the ask or above it. The paper's are fitted to this capture "
        "and validated in the same way, and shown on the held-out part."
    )
    across = Axis("Estimated LUTs" if is_fixed else "FLOPs executed, a sample", log=True)
    return Chart(caption, across, Axis("Cancellation (dB)"), series)


def _area_chart(result: Mapping[str, Any], priced: Sequence[Figures]) -> Chart:
    """Designs of the chosen float model, which differ only in their words."""
    points = [
        Point(one.cost, result["float_training_db"] - one.training_db)
        for one in priced
        if (one.model, one.executed_flops) == (result["model"], result["executed_flops"])
    ]
    chosen = Point(result["luts"], result["float_training_db"] - result["training_db"])
    near = [point for point in points if point.y <= 4 * abs(chosen.y) + 0.5]
    series = [Series("design kept", near, None, "dot"), Series("chosen", [chosen], None, "ring", colour(4))]
    caption = "The chosen float model at other word lengths."
    return Chart(caption, Axis("Estimated LUTs"), Axis("Loss on the training part (dB)"), series)


def _spectra_chart(chosen: Candidate, capture: Capture) -> Chart:
    canceller = chosen.canceller
    signals = canceller.received(capture.rx), canceller.predict(capture.tx, capture.rx)
    fixed = running_residual(chosen.quantised.graph, capture.tx, capture.rx) if chosen.quantised else None
    return spectra_chart(canceller.split(capture).test, *signals, fixed, capture.noise, capture.sample_rate)


def _float_dataflow(graph: Graph) -> tuple[list[Box], list[Arrow]]:
    """A box for each input and each layer that computes. An arrow counts real values."""
    cost = count(graph)
    boxes = {node.layer: Box(node.layer, "input", True) for node in graph.inputs}
    for name, layer in cost.layers.items():
        boxes[name] = Box(name, f"{layer.executed.flops:,} FLOPs, {layer.parameters:,} parameters", False)
    # What each node holds of the values that layers have computed, and from how many samples back.
    holds: dict[Node, dict[Node, int]] = {}
    flows: dict[tuple[str, str], dict[Node, int]] = defaultdict(dict)
    for node in graph.nodes:
        held: dict[Node, int] = {}
        for source, back in (item for x in node.operands for item in holds[x].items()):
            held[source] = max(held.get(source, 0), back + max(node.attrs.get("delays", [0])))
        moves = (
            node.op in ("constant", "gather", "window", "real", "imag", "complex")
            or node.tally == Tally.FOLDED
        )
        holds[node] = held if moves or node.layer not in boxes else {node: 0}
        for source, back in held.items() if node in holds[node] else ():
            if source.layer != node.layer:
                flow = flows[source.layer, node.layer]
                flow[source] = max(flow.get(source, 0), back)
    ends: dict[str, float] = {
        node.layer: place for place, node in enumerate(graph.nodes) if node in holds[node]
    }
    ends[graph.inputs[1].layer] = len(graph.nodes) - 1.5  # rx is read last
    order = sorted(ends, key=ends.__getitem__)
    arrows = [
        Arrow(order.index(source), order.index(target), sum(x.real_size for x in flow), max(flow.values()))
        for (source, target), flow in flows.items()
    ]
    return [boxes[name] for name in order], arrows

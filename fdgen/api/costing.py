"""`fdgen cost`"""

from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from fdgen.analyzer.canceller.adapting.sizes import update_counts
from fdgen.analyzer.canceller.fitting.guesses import USUAL_SETS
from fdgen.analyzer.canceller.model import FILTER_LAYER, LINEAR_LAYER, MAX_LINEAR_TAPS, Canceller, Layout
from fdgen.analyzer.codec.codebook import TRANSMITTER, Codec
from fdgen.analyzer.codec.model import find_codec
from fdgen.analyzer.cost.count import FOUR_MULTIPLIES, THREE_MULTIPLIES, Cost, Counts, count
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish, atomic_file
from fdgen.analyzer.graph.nodes import Graph
from fdgen.analyzer.graph.sequence import one_step
from fdgen.analyzer.tasks.model import Model
from fdgen.api import Result
from fdgen.api.models import LiveModel, load
from fdgen.api.spec_weights import spec_network
from fdgen.reference_models.ctc.design import CtcDesign
from fdgen.reference_models.specs import DEFAULT_TAPS, Spec, is_spec, parse_spec, untrained

_PRODUCTS = {"3+5": THREE_MULTIPLIES, "4+2": FOUR_MULTIPLIES}
_FOLDING_OPTIONS = {"multipliers", "clock", "sample_rate"}


def cost(
    model: Pathish | Model | LiveModel,
    *,
    taps: int | None = None,
    linear_taps: int | None = None,
    complex_multiply: str = "3+5",
    symbolic: bool = False,
    graph: Pathish | None = None,
    channel: str | None = None,
    layers: Mapping[str, str] | None = None,
    weights_file: Pathish | None = None,
    **hardware: Any,
) -> Result:
    """Operations a sample, per layer and in total, for a model file or a spec such as "cvnn:7".

    `linear_taps` adds a linear filter to a bare network. `graph` names a .dot or .graphml file to write.
    With `adapt`, `adaptation` is what the update adds.
    With options of `generate`, such as `capture`, the model is also quantised and its hardware estimated.
    """
    if complex_multiply not in _PRODUCTS:
        raise InputError(
            f"a complex multiply is priced at {' or '.join(_PRODUCTS)}, not {complex_multiply!r}"
        )
    product, result = _PRODUCTS[complex_multiply], Result(notes=[])
    # These alone ask how far the products fold, which their count answers without weights or a capture.
    folding, adapts = {}, bool(hardware.pop("adapt", False))
    if hardware.keys() <= _FOLDING_OPTIONS and hardware.keys() - {"clock"}:
        folding, hardware = hardware, {}
    if isinstance(model, str) and is_spec(model) and weights_file is not None and not symbolic:
        spec, network = spec_network(model, Path(weights_file), layers or {}, taps)
        model, linear_taps, taps = (
            Model(str(spec), network),
            spec.taps if linear_taps is None else linear_taps,
            None,
        )
    if hardware and isinstance(model, str) and (is_spec(model) or model == "ctc"):
        raise InputError(f"hardware cost depends on the weights; run fdgen train {model} and cost that file")
    if isinstance(model, str) and is_spec(model):
        spec = parse_spec(model, DEFAULT_TAPS if taps is None else taps)
        if linear_taps is not None or channel or layers or weights_file:
            raise InputError("those options go with a file; a spec has its linear filter, of length --taps")
        name, flow = str(spec), untrained(spec).graph
        result |= _closed_forms(spec, product) if symbolic else {}
    else:
        if symbolic or taps is not None:
            raise InputError("--symbolic and --taps go with a canceller spec such as ffnn:18")
        loaded = Model("ctc", CtcDesign().untrained()) if model == "ctc" else model
        loaded = loaded if isinstance(loaded, Model) else load(loaded, layers, weights_file)
        name, flow = loaded.name, loaded.graph if linear_taps is None else _with_filter(loaded, linear_taps)
        if codec := loaded.network and find_codec(loaded.network, channel):
            result["devices"] = _devices(codec, product)
            if "clock" in folding and model != "ctc":  # a trained codec needs no capture for its area
                folding, hardware = {}, folding
        if hardware:
            shared = {
                key: value
                for key, value in (("linear_taps", linear_taps), ("channel", channel))
                if value is not None
            }
            from fdgen.api.hardware_cost import hardware_cost

            figures, whole = hardware_cost(loaded, hardware | shared | ({"adapt": True} if adapts else {}))
            result |= figures
            flow = whole or flow
        elif linear_taps is None and not (loaded.canceller or codec):
            result.notes.append(
                "This file holds no linear filter. If it is a canceller, --linear-taps L adds one."
            )
    if graph is not None:
        _export(flow, Path(graph))
    counted = count(flow, product)
    if adapts:
        result["adaptation"] = _update(flow, result.notes)
    if folding:
        result |= _folding(
            counted.executed.multiplications + result.get("adaptation", {}).get("multiplications", 0),
            result.notes,
            **folding,
        )
        result.notes.append(
            "For the area too, cost a trained model with --capture, or a codec with --target."
        )
    return Result(model=name, **summary(counted), **result)


def summary(counted: Cost) -> dict[str, Any]:
    def row(paper: Counts, executed: Counts, parameters: int) -> dict[str, Any]:
        totals = {"flops": paper.flops, "executed_flops": executed.flops, **asdict(paper)}
        return totals | {"parameters": parameters, "executed": asdict(executed)}

    return row(counted.paper, counted.executed, counted.parameters) | {
        "critical_path": counted.critical_path,
        "critical_layers": list(counted.critical_layers),
        "layers": [{"name": name, **row(**vars(layer))} for name, layer in counted.layers.items()],
    }


def _update(flow: Graph, notes: list[str]) -> dict[str, int]:
    """Of the filter that would adapt, apart from the canceller's own cost."""
    if [node.attrs["name"] for node in flow.inputs] != ["tx", "rx"]:
        raise InputError("--adapt goes with a whole canceller; add --linear-taps L or --capture to a network")
    filters = (
        n for n in flow.nodes if n.op == "matmul" and n.is_complex and n.layer in (LINEAR_LAYER, FILTER_LAYER)
    )
    taps = next((node.operands[0].size for node in filters), DEFAULT_TAPS)
    counts = update_counts(taps)
    notes.append(
        f"Adapting {taps} taps and the DC offset adds {counts.multiplications} multiplications and "
        f"{counts.additions} additions a sample, {counts.flops} FLOPs. Most additions only add or subtract an input."
    )
    return {"taps": taps, "flops": counts.flops, **asdict(counts)}


def _with_filter(model: Model, taps: int) -> Graph:
    if model.canceller:
        raise InputError(f"{model.name} is a whole canceller already; leave out --linear-taps")
    if not 0 <= taps <= MAX_LINEAR_TAPS:
        raise InputError(f"--linear-taps must be from 0 to {MAX_LINEAR_TAPS}, not {taps}")
    network = one_step(model.graph)
    plain = Layout("complex" if network.inputs[0].is_complex else "blocks")
    # An odd number of values holds envelope features too. Which they are has no bearing on the paper's count.
    usual = (Layout(plain.parts, features=names) for names in USUAL_SETS)
    layout = next((one for one in usual if one.fits(network)), plain)
    return Canceller(network, layout, np.zeros(taps, complex) if taps else None).graph


def _devices(codec: Codec, product: Counts) -> dict[str, dict[str, Any]]:
    """Each device of a codec: as written, and as compiled."""
    from fdgen.analyzer.codec.transmitter import compiled_transmitter
    from fdgen.analyzer.cost.compiled import count_compiled
    from fdgen.analyzer.quantise.flatten import flatten

    forms = [
        (TRANSMITTER, codec.written, compiled_transmitter(codec)),
        *((r.name, r.written, r.decider) for r in codec.receivers),
    ]
    devices = {}
    for name, written, compiled in forms:
        counts, stored = count_compiled(flatten(compiled, [name]))
        devices[name] = summary(count(written, product)) | {
            "compiled": {"flops": counts.flops, **asdict(counts), "rom_values": stored}
        }
    return devices


def _folding(multiplications: int, notes: list[str], **options: Any) -> dict[str, Any]:
    """The interval on each power of two of multipliers, and on the numbers asked for or needed, with nothing pruned."""
    from fdgen.codegen.settings import Settings

    settings, figures = Settings(depth=1, **options), {}
    counts = {settings.multipliers or 1, *(1 << n for n in range(multiplications.bit_length()))}
    if clocks := settings.clocks_a_sample:
        needed = max(1, -(-multiplications // clocks))
        figures = {"clocks_a_sample": clocks, "multipliers_needed": needed}
        counts.add(needed)
        too_few = f" --multipliers {settings.multipliers} is too few." * (
            needed > (settings.multipliers or needed)
        )
        notes.append(
            f"At {clocks:,} clock(s) a sample, {needed:,} multiplier(s) keep up with nothing pruned.{too_few}"
        )
    rows = [{"multipliers": n, "interval": max(1, -(-multiplications // n))} for n in sorted(counts)]
    return {**figures, "folding": rows}


def _closed_forms(spec: Spec, product: Counts) -> dict[str, dict[str, str]]:
    import sympy

    from fdgen.analyzer.cost.symbolic import closed_forms

    if len(set(spec.sizes)) > 1:
        raise InputError("--symbolic has one width W; give every hidden layer the same width")

    def measure(sizes: Mapping[str, int]) -> dict[str, int]:
        totals = summary(count(untrained(spec.resized(**sizes)).graph, product))
        return {key: n for key, n in totals.items() if isinstance(n, int) and key != "critical_path"}

    forms = closed_forms(measure, {"linear": "L", "poly": "LP", "hammerstein": "LP"}.get(spec.family, "LW"))
    styles = {"symbolic": str, "latex": sympy.latex}
    return {platform: {key: show(form) for key, form in forms.items()} for platform, show in styles.items()}


def _export(flow: Graph, path: Path) -> None:
    from fdgen.analyzer.graph.export import MARK, to_dot, to_graphml

    writers = {".dot": to_dot, ".gv": to_dot, ".graphml": to_graphml}
    if path.suffix not in writers:
        raise InputError(f"--graph writes {', '.join(writers)} files, not {path.name}")
    with atomic_file(path, lambda old: MARK.encode() in old.read_bytes()[:2000]) as staged:
        staged.write_text(writers[path.suffix](flow), "utf-8")

"""`fdgen run`"""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array, ratio_db
from fdgen.analyzer.canceller.adapting.timeline import Timeline
from fdgen.analyzer.captures import stream_capture, write_stream
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.files import Pathish
from fdgen.analyzer.fixed.saturation import Monitor, at_full_scale
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.api import Result
from fdgen.api.folders import current_image, stored_task
from fdgen.codegen.c.kernel import Kernel
from fdgen.codegen.folder import image_name, read_folder

_BLOCK = 1 << 16
_WINDOWS = 20  # at most, over time
_MOST_CLIPPED = 0.01  # of the input words; more means that the capture is on another scale


def run(
    folder: Pathish,
    capture: Pathish | None = None,
    output: Pathish = "residual.npy",
    *,
    tx: str | None = None,
    rx: str | None = None,
    counts: bool = False,
    delay_offset: int = 0,
) -> Result:
    """Stream a capture through a canceller's C kernel, and write the residual to a .npy, .cf32 or .sc16 file.

    The capture is in the units of the one that the kernel was made from, or with `counts` in the kernel's own
    16-bit words. The residual is in the same units, except that .sc16 always holds the words.
    `saturation` counts the values that saturated at each input and in each layer, and `clipped` is their sum.
    `gaps` counts the places where the capture lacks samples. The figure in dB skips the samples that fill the
    delay line, at the start and after each gap. `delay_offset` is that of `Kernel.set_delay`, and lengthens that line.
    For a kernel that adapts, `frozen_db` is what it would give frozen, and `over_time` has both for each window.
    """
    design = read_folder(Path(folder))
    if not stored_task(design).takes_capture:
        raise InputError(f"{folder} holds no canceller; run other kernels from Python with fdgen.Kernel")
    kernel = Kernel(folder)
    if kernel.interface.registers:
        kernel.load(Path(folder) / image_name(kernel.interface.name))
    if delay_offset:
        kernel.set_delay(delay_offset)
    scales = [1.0 if counts else stream.scale for stream in kernel.interface.inputs]
    totals: Any = Counter()
    # The kernel itself counts nothing, so that it stays fast. A second one gives the sums that may saturate.
    (graph,) = current_image(Path(folder), design).design.kernels.values()
    monitor, saturation = Monitor.of(graph), Counter[str]()
    sums = monitor and Kernel.of(monitor.graph, abs(int(delay_offset)))
    if sums and delay_offset:
        sums.set_delay(delay_offset)
    frozen, timeline = kernel.fork() if graph.adaptation else None, Timeline(_WINDOWS)
    if frozen:
        frozen.freeze()
    memory = graph.memory + abs(delay_offset)
    source = None if capture is None else Path(capture)

    def residuals() -> Iterator[Array]:
        unfilled = memory  # samples to come whose delay lines reach back before the start, or across a gap
        for *block, lead_in in stream_capture(source, tx, rx, _BLOCK, memory):
            if lead_in is not None:
                totals["gaps"], unfilled = totals["gaps"] + 1, memory
                sent = to_words(lead_in, scales[0])
                for one in (kernel, sums, frozen) if len(lead_in) else ():
                    if one:
                        one.process(sent, 0 * sent)
            words = [to_words(signal, scale) for signal, scale in zip(block, scales)]
            residual = to_complex(np.asarray(kernel.process(*words)), scales[1])
            clipped = at_full_scale(graph, *words)
            saturation.update(clipped)
            if monitor and sums:
                saturation.update(monitor.count(np.asarray(sums.process(*words))))
            heard, left = block[1][unfilled:], residual[unfilled:]
            if frozen:
                still = to_complex(np.asarray(frozen.process(*words)), scales[1])[unfilled:]
                timeline.add(*(np.pad(x, (len(residual) - len(x), 0)) for x in (heard, still, left)))
                totals.update(frozen=np.vdot(still, still).real)
            unfilled = max(unfilled - len(residual), 0)
            totals.update(clipped=clipped.total(), words=4 * len(residual), scored=len(left), sum=heard.sum())
            totals.update(received=np.vdot(heard, heard).real, left=np.vdot(left, left).real)
            yield residual * scales[1] if Path(output).suffix.lower() == ".sc16" else residual
        if totals["clipped"] > _MOST_CLIPPED * totals["words"]:
            raise InputError(
                f"{totals['clipped'] / totals['words']:.0%} of the capture clips at the kernel's input; "
                "add --counts if it is in 16-bit words, or generate the kernel from a capture on this scale"
            )

    samples = write_stream(Path(output), residuals())
    received = totals["received"] - abs(totals["sum"]) ** 2 / max(totals["scored"], 1)
    return Result(
        samples=samples,
        gaps=totals["gaps"],
        cancellation_db=ratio_db(received, totals["left"]),
        clipped=saturation.total(),
        saturation=dict(saturation),
        output=str(output),
        path=kernel.path,
        **(
            {"frozen_db": ratio_db(received, totals["frozen"]), "over_time": timeline.rows()}
            if frozen
            else {}
        ),
    )

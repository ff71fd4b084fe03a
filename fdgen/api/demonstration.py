"""`fdgen demo`"""

import io
import logging
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from fdgen.analyzer.canceller.fitting.linear import best_delay
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.store import is_model_file
from fdgen.analyzer.canceller.structured.hammerstein import fit_hammerstein
from fdgen.analyzer.files import Pathish, atomic_file, check_replaceable
from fdgen.analyzer.threads import one_thread
from fdgen.api import Result
from fdgen.api.costing import cost
from fdgen.api.generating import generate
from fdgen.api.models import save_canceller
from fdgen.api.running import run
from fdgen.api.verifying import verify
from fdgen.reference_models.demo import train_small_network
from fdgen.reference_models.testbed import Reflector, Testbed, simulate

_TAPS, _MOVING_SAMPLES = 13, 12 * 8192
_MOVING = Testbed(reflectors=(Reflector(),), change_at=_MOVING_SAMPLES // 2)
log = logging.getLogger("fdgen")


@one_thread()
def demo(output: Pathish = "fdgen-demo", *, target: str = "fpga") -> Result:
    """The whole job on a simulated radio, and then a canceller that follows its channel.

    Leaves capture.npz, model.h5 and the folder `kernel` in `output`, and the same for the second in `adaptive`.
    """
    first, second = Path(output), Path(output, "adaptive")
    for folder in first, second:
        check_replaceable(folder / "model.h5", is_model_file)
    log.info("Simulating a full-duplex radio and training a small network on it")
    capture = simulate()
    capture_file = _saved(capture, first / "capture.npz")
    save_canceller(first / "model.h5", train_small_network(capture))
    generated = generate(first / "model.h5", capture_file, first / "kernel", name="demo", target=target)
    verified = verify(first / "kernel")
    log.info("Making a canceller that adapts, and running it past a moving reflector and a new channel")
    save_canceller(second / "model.h5", fit_hammerstein(capture, 5, _TAPS, best_delay(capture, _TAPS)))
    generate(second / "model.h5", capture_file, second / "kernel", name="demo", target="cpu", adapt=True)
    moving = _saved(simulate(_MOVING, _MOVING_SAMPLES, seed=1), second / "moving.npz")
    with TemporaryDirectory(prefix="fdgen-") as scratch:
        ran = run(second / "kernel", moving, Path(scratch, "residual.npy"))
    del ran["output"]
    verified.update(cost=cost(first / "model.h5"), generate=generated, adaptive=ran)
    return verified


def _saved(capture: Capture, path: Path) -> Path:
    archive = io.BytesIO()
    np.savez(archive, tx=capture.tx, rx=capture.rx, noise=np.asarray(capture.noise))
    with atomic_file(path, lambda old: old.read_bytes() == archive.getvalue()) as staged:
        staged.write_bytes(archive.getvalue())
    return path

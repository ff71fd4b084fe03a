import numpy as np
import pytest

import fdgen
from fdgen.reference_models.testbed import Testbed, simulate


@pytest.fixture(scope="session")
def still_radio(tmp_path_factory):
    """A radio with 49 dB to its noise floor, and a capture file from it."""
    testbed, path = (
        Testbed(noise_floor_db=49, channel_seed=31),
        tmp_path_factory.mktemp("still") / "capture.npz",
    )
    capture = simulate(testbed, 12000, seed=31)
    np.savez(path, tx=capture.tx, rx=capture.rx)
    return testbed, path


@pytest.fixture(scope="session")
def adaptive_folder(still_radio):
    """hammerstein:5 for that radio, and what `generate` returned."""
    capture = still_radio[1]
    model, folder = capture.with_name("model.h5"), capture.with_name("kernel")
    fdgen.train("hammerstein:5", capture, model)
    return folder, fdgen.generate(model, capture, folder, name="k", adapt=True, target="cpu")

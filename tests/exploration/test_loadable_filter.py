"""`--loadable linear` on a model whose echo filter is inside its network."""

from dataclasses import replace

import numpy as np
import pytest

import fdgen
from fdgen.analyzer.canceller.model import Canceller, Layout
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.structured.basis import Tap, filter_network, tx_input
from fdgen.api.models import save_canceller


@pytest.mark.parametrize("is_nested", [False, True])
def test_a_sparse_filter_follows_the_channels_phase(is_nested, tmp_path):
    """Each output reads one part of the signal, as for an echo with real taps; or one reads both."""
    rng = np.random.default_rng(0)
    tx, noise = rng.normal(0, 0.2, (2, 4096, 2)) @ [1, 1j]
    taps = [[Tap(part, delay) for delay in (0, 2)] for part in tx_input()]
    weights = [np.array([0.5, -0.2])] * 2
    if is_nested:
        taps[0], weights[0] = taps[0] + taps[1], np.array([0.5, -0.2, 0.01, 0.02])
    canceller = Canceller(filter_network(taps, weights, 0j), Layout("complex"), delay=3)
    capture = Capture(tx, 0.005 * noise - canceller.predict(tx, 0 * tx))
    save_canceller(tmp_path / "found.h5", canceller)
    made = fdgen.generate(tmp_path / "found.h5", capture, tmp_path / "out", loadable="linear", target="cpu")
    assert made.float_db == pytest.approx(canceller.score(capture)[1]) and made.loss_db <= 0.1
    updated = fdgen.update(tmp_path / "out", replace(capture, rx=capture.rx * np.exp(0.7j)))
    assert updated.before_db < 5 and updated.fixed_db > made.float_db - 0.3
    assert fdgen.update(tmp_path / "out", capture, model=tmp_path / "found.h5").fixed_db > made.float_db - 0.3

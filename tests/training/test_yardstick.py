"""`generate` refuses a canceller that a plain filter clearly beats, and no other."""

from dataclasses import replace

import numpy as np
import pytest

from fdgen.analyzer.canceller.fitting.linear import best_delay, fit_linear
from fdgen.analyzer.canceller.fitting.yardstick import check_suits
from fdgen.analyzer.canceller.recordings.joining import joined
from fdgen.analyzer.canceller.structured.basis import Tap, tx_input
from fdgen.analyzer.errors import UnreachableError
from fdgen.api.models import save_canceller
from fdgen.explorer.fits import Fits
from fdgen.explorer.selection import select
from fdgen.explorer.sparse import PRICES, Filters, Window
from fdgen.explorer.validation import Data
from fdgen.reference_models.polynomial import fit_polynomial
from fdgen.reference_models.testbed import Testbed, simulate


@pytest.fixture
def remarks(monkeypatch):
    said = []
    monkeypatch.setattr("fdgen.analyzer.canceller.fitting.yardstick.log.warning", said.append)
    return said


def turned(capture, degrees):
    mean = capture.rx.mean()
    return replace(capture, rx=mean + (capture.rx - mean) * np.exp(1j * np.radians(degrees)))


def test_generate_stops_with_the_cause_and_a_remedy_that_works(run_fdgen, short_capture, tmp_path):
    save_canceller(tmp_path / "model.h5", fit_linear(short_capture, 13, 5))
    np.savez(tmp_path / "later.npz", tx=short_capture.tx, rx=turned(short_capture, 11.4).rx)
    command = "generate", tmp_path / "model.h5", "--capture", tmp_path / "later.npz", "-o", tmp_path / "out"
    status, _, err = run_fdgen(*command)
    assert status == 1 and len(err.splitlines()) == 1 and not (tmp_path / "out").exists()
    assert all(words in err for words in ("gives 14.0 dB", "phase", "--refit"))
    assert run_fdgen(*command, "--refit", "--target", "cpu")[0] == 0


def test_a_delay_that_misses_the_echo(short_capture):
    with pytest.raises(UnreachableError, match=r"delay of 12 misses the echo; give --delay 5"):
        check_suits(fit_linear(short_capture, 13, 12), short_capture, is_stored=False)


def test_each_recording_is_judged(short_capture):
    both = joined([short_capture, turned(simulate(samples=16384, seed=1), 6)], ["a", "b"])
    with pytest.raises(UnreachableError, match="on capture 2"):
        check_suits(fit_polynomial(short_capture, 3, 13, 5), both, is_stored=True)


def test_sound_cancellers_draw_no_remark(short_capture, remarks):
    tx = tx_input()
    filters = Filters(Window(Data.of(short_capture), 13, 5), [Tap(x, age) for x in tx for age in range(13)])
    supports = select(filters.regression(PRICES["flops"]), 16, 1.0)
    fits = Fits(filters, supports, tx)
    sparse = [fits.following(fits.fit(support))(0.0) for support in supports]
    short = fit_linear(short_capture, 2, best_delay(short_capture, 2))
    fresh = simulate(samples=4096, seed=1)
    assert sum(cheap.score(fresh)[0] < 28 for cheap in sparse) >= 3
    for cheap in *sparse, short:
        check_suits(cheap, fresh, is_stored=True)
    check_suits(fit_linear(short_capture, 13, 5), turned(fresh, 0.5), is_stored=True)
    assert not remarks


def test_slight_drift_on_a_very_linear_radio_is_only_noted(remarks):
    capture = simulate(Testbed(iq_gain_db=0, iq_phase_degrees=0, saturation_db=100), 4096)
    check_suits(fit_linear(capture, 13, 5), turned(capture, 1), is_stored=True)
    assert "a plain filter of 13 taps" in remarks[0]

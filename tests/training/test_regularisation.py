"""The shared least-squares mechanism, and what it does for captures that leave most of the band empty."""

import tracemalloc

import numpy as np
import pytest

import fdgen
from fdgen.analyzer.arrays import power, windows
from fdgen.analyzer.canceller.fitting.arrange import Overrides, arrange
from fdgen.analyzer.canceller.fitting.linear import fit_linear
from fdgen.analyzer.canceller.fitting.ridge import NormalEquations, tapped_equations
from fdgen.analyzer.canceller.protocol import Capture
from fdgen.analyzer.canceller.structured.basis import Tap, tx_input
from fdgen.analyzer.canceller.trials.stimuli import white
from fdgen.analyzer.tasks.protocol import Probe
from fdgen.api.folders import stored_task
from fdgen.api.generating import prepare
from fdgen.explorer.fits import Fits
from fdgen.explorer.sparse import Filters, Window
from fdgen.explorer.validation import Data
from fdgen.reference_models.polynomial import fit_polynomial
from fdgen.reference_models.testbed import simulate
from fdgen.reference_models.training.drift import following_drift


def oversampled(seed, noise=0.003, saturation=50.0, memory=0.0, samples=8192):
    """A fifth of the band, and nothing outside it but tx's rounding to single precision."""
    rng = np.random.default_rng(seed)
    tx = np.fft.ifft(white(samples, rng) * (np.abs(np.fft.fftfreq(samples)) < 0.1))
    tx = (tx / tx.std()).astype(np.complex64).astype(complex)
    channel = np.r_[np.zeros(6), [1, 0.3, 0.1] * np.exp(2j * np.pi * rng.random(3))]
    drive = (1 - memory) * np.abs(tx) ** 2 + memory * np.abs(np.roll(tx, 3)) ** 2
    echo = np.convolve(tx / np.sqrt(1 + drive / saturation), channel)[:samples]
    return Capture(tx, echo + noise * white(samples, rng))


def explored(capture):
    tx = tx_input()
    filters = Filters(Window(Data.of(capture), 13, 0), [Tap(part, age) for part in tx for age in range(13)])
    support = (tuple(range(26)),) * 2
    fits = Fits(filters, [support], tx)
    return fits.following(fits.fit(support))(1.0)


FITS = {
    "linear": lambda capture: fit_linear(capture, 13, 0),
    "polynomial": lambda capture: fit_polynomial(capture, 5, 13, 0),
    "drift": lambda capture: following_drift(fit_linear(capture, 13, 0), capture),
    "arranged": lambda capture: arrange(
        fit_polynomial(capture, 3, 13, 0).network, capture, Overrides(delay=0)
    ),
    "explored": explored,
}


@pytest.mark.parametrize("taps", [1, 5])
def test_block_sums_equal_those_of_the_whole_matrix(taps):
    rng = np.random.default_rng(0)
    streams, rows = white(90000, rng).reshape(-1, 3), np.r_[7:100, 103, 110:9000, 26000:30000]
    target, weights = white(len(rows), rng), 1.0 + np.arange(len(rows)) // 1000
    basis = np.column_stack([windows(streams, taps)[rows].reshape(len(rows), -1), np.ones(len(rows))])
    expected = NormalEquations.of(basis * np.sqrt(weights)[:, None], target * np.sqrt(weights))
    found = tapped_equations(streams.__getitem__, taps, rows, target, weights)
    for name in "gram", "moments", "energy":
        np.testing.assert_allclose(getattr(found, name), getattr(expected, name), atol=1e-8)


@pytest.mark.parametrize("name", FITS)
@pytest.mark.parametrize("noise", [0, 0.003])
def test_no_fit_has_a_huge_gain_outside_the_band(name, noise):
    capture = oversampled(1, noise)
    canceller, wide = FITS[name](capture), white(4000, np.random.default_rng(0))
    assert canceller.score(capture)[1] > 33
    assert power(canceller.predict(wide, 0 * wide)) < 4 * power(capture.rx)


def test_a_short_capture_gets_more_ridge_and_predicts_better():
    short, fresh = simulate(samples=600), simulate(seed=1)
    plain, ridged = (fit_polynomial(short, 7, 13, 5, choice).score(fresh)[0] for choice in (False, True))
    assert ridged > plain + 3


@pytest.mark.parametrize("radio", [{}, {"noise": 0, "saturation": 6.0, "memory": 0.2}])
def test_an_oversampled_capture_generates(radio, tmp_path):
    capture = oversampled(2, **radio)
    fdgen.train("poly:5", capture, tmp_path / "model.h5")
    assert (
        stored_task(prepare(tmp_path / "model.h5", capture, target="cpu").design)
        .measure(Probe())
        .test.loss_db
        <= 0.1
    )


def test_order_nine_generates_for_a_cpu(testbed_file, tmp_path):
    fdgen.train("poly:9", testbed_file, tmp_path / "model.h5")
    assert (
        stored_task(prepare(tmp_path / "model.h5", testbed_file, target="cpu").design)
        .measure(Probe())
        .test.loss_db
        <= 0.1
    )


def test_a_fit_never_holds_its_columns():
    capture = oversampled(0, samples=200_000)
    capture.split()
    tracemalloc.start()
    fit_polynomial(capture, 5, 13, 0)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 8 * capture.tx.nbytes  # the columns would take 156 times

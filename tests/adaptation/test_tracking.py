"""What an adaptive kernel does on the air, through its C."""

from dataclasses import replace

import numpy as np
import pytest

import fdgen
from fdgen.analyzer.arrays import power, ratio_db
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.words import to_complex, to_words
from fdgen.reference_models.testbed import Reflector, far_end, simulate

SAMPLES = 100_000
MOVING = {"reflectors": (Reflector(),), "far_end_db": -39}


@pytest.fixture(scope="module")
def compiled(adaptive_folder, needs):
    needs("cc")
    return fdgen.Kernel(adaptive_folder[0])


class Air:
    def __init__(self, kernel, testbed):
        self.kernel, self.testbed, self.seed = kernel, testbed, 100
        self.noise = testbed.rx_amplitude**2 / 10 ** (testbed.noise_floor_db / 10)

    def send(self, tx, rx):
        scales = [stream.scale for stream in self.kernel.interface.inputs]
        return to_complex(self.kernel.process(*map(to_words, (tx, rx), scales)), scales[1])

    def excess_db(self, start=30, samples=SAMPLES, **scene):
        """Of the residual less the wanted signal, over the noise."""
        testbed, self.seed = replace(self.testbed, **scene), self.seed + 1
        capture = simulate(testbed, samples, self.seed)
        left = self.send(capture.tx, capture.rx) - far_end(testbed, samples, self.seed)
        return ratio_db(power(left[start:]), self.noise)


@pytest.fixture
def air(compiled, still_radio):
    compiled.reset()
    return Air(compiled, still_radio[0])


@pytest.mark.parametrize(
    ("scene", "start", "most_db"),
    [
        ({}, 30, 0.3),
        ({"far_end_db": -29}, 30, 1.0),
        ({"far_end_db": 0}, 30, 3.0),
        (MOVING, 20_000, 2.5),
        (MOVING | {"bandwidth": 18e6}, 20_000, 3.0),
        ({"change_at": 60_000}, 80_000, 2.0),
        ({"change_at": 60_000, "bandwidth": 18e6}, 80_000, 2.0),
    ],
    ids=["still", "wanted", "far end", "Doppler", "Doppler, wide", "change", "change, wide"],
)
def test_it_stays_near_the_floor(air, scene, start, most_db):
    assert air.excess_db(start, **scene) < most_db


def test_frozen_it_does_not_follow(air):
    air.kernel.freeze()
    taps = air.kernel.taps
    assert air.excess_db(20_000, **MOVING) > 25
    np.testing.assert_array_equal(air.kernel.taps, taps)
    air.kernel.freeze(False)
    assert air.excess_db(20_000, **MOVING) < 2.5


def test_silence_under_a_far_end_moves_nothing(air):
    air.excess_db()
    wanted = far_end(replace(air.testbed, far_end_db=0), SAMPLES) + air.testbed.dc_offset
    air.send(0 * wanted[:300], 0 * wanted[:300] + air.testbed.dc_offset)
    taps = air.kernel.taps
    air.send(0 * wanted, wanted)
    np.testing.assert_array_equal(air.kernel.taps, taps)
    assert air.excess_db(samples=3000) < 1


@pytest.mark.parametrize("garbage", ["noise", "rails", "no echo"])
def test_it_recovers_from_garbage(air, garbage):
    rng, capture = np.random.default_rng(0), simulate(air.testbed, 30_000)
    noise = rng.uniform(-20, 20, (2, 60_000)).view(complex)
    air.send(
        *{"noise": noise, "rails": (capture.tx, 1e3 * capture.rx), "no echo": (capture.tx, 0 * capture.rx)}[
            garbage
        ]
    )
    assert air.excess_db(60_000) < 1.5


@pytest.mark.parametrize(
    "scene", [{"bandwidth": 4e4}, {"bandwidth": 1e6, "centre_frequency": -7e6}], ids=["tones", "narrow"]
)
def test_it_does_not_wander_on_few_frequencies(air, scene):
    capture = simulate(replace(air.testbed, **scene), 100 * 1152)
    for _ in range(20):
        air.send(capture.tx, capture.rx)
    assert air.excess_db(samples=2000) < 6


def test_a_wanted_signal_of_constant_amplitude(air):
    """The sign of such a residual says little of a small error."""
    capture = simulate(replace(air.testbed, reflectors=(Reflector(),)), SAMPLES)
    symbols = np.repeat(np.random.default_rng(1).integers(4, size=SAMPLES // 4), 4)
    wanted = np.sqrt(10 * air.noise) * np.exp(2j * np.pi * (symbols / 4 + 1e-5 * np.arange(SAMPLES)))
    assert ratio_db(power((air.send(capture.tx, capture.rx + wanted) - wanted)[20_000:]), air.noise) < 5


def test_restore_and_a_fixed_step(air):
    kernel = air.kernel
    taps, first = kernel.taps, kernel.step
    assert air.excess_db(30_000, 40_000, change_at=0) < 1 and np.abs(kernel.taps - taps).max() > 1000
    kernel.restore()
    kernel.set_step(1)
    assert air.excess_db(300, 10_000, change_at=0) > 40
    assert kernel.step == 1 and np.abs(kernel.taps - taps).max() < 2
    kernel.set_step(None)
    assert kernel.step >= first
    with pytest.raises(InputError, match="octave from 1 to 31"):
        kernel.set_step(32)

"""A simulated full-duplex radio: OFDM, IQ mixer, power amplifier, echo channel and receiver noise."""

from dataclasses import dataclass, replace

import numpy as np

from fdgen.analyzer.arrays import Array, delayed, power
from fdgen.analyzer.canceller.protocol import Capture

SAMPLE_RATE = 20e6
_FFT_SIZE, _PREFIX = 1024, 128
_SAMPLES = 20480
_PATHS = 4
_PULSE_REACH = 4  # samples that each path spreads to either side


@dataclass(frozen=True)
class Reflector:
    """A moving object, whose echo turns in phase."""

    level_db: float = -20.0
    doppler: float = 50.0  # Hz
    delay: float = 2.4  # samples after the strongest path, from 0 to 3


@dataclass(frozen=True)
class Testbed:
    """The radio and its signal. Amplifier figures refer to a transmit signal of unit power."""

    __test__ = False  # pytest would collect it by name

    iq_gain_db: float = 0.15  # of the Q branch over the I branch
    iq_phase_degrees: float = 0.9
    saturation_db: float = 17.5  # the amplifier's saturated power over its mean power
    am_pm_degrees: float = 15.0  # its phase shift at saturation
    amplifier_memory: float = 0.0  # share of the previous sample in the power that compresses it, 0 to 1
    even_order: float = 0.0  # weight of x^2 and |x|^2 in its output; 0.01 is about -37 dB
    channel_seed: int = 0  # changes the echo's paths and nothing else
    delay: int = 11  # samples by which the strongest path follows tx; may be negative
    dc_offset: complex = -0.03 + 0.01j
    noise_floor_db: float = 48.0  # echo power over noise power
    tx_amplitude: float = 1.0  # RMS
    rx_amplitude: float = 0.17  # RMS of the echo
    # These three change what the radio sends. The figures above are for their defaults, and its gain stays.
    bandwidth: float = 10e6  # Hz
    centre_frequency: float = 0.0  # Hz
    drive_db: float = 0.0
    # These change with time. Levels are relative to the echo at the default drive.
    reflectors: tuple[Reflector, ...] = ()
    change_at: int | None = None  # the sample from which the echo takes other paths altogether
    far_end_db: float | None = None  # a wanted signal from another radio: OFDM in the same band


def simulate(testbed: Testbed = Testbed(), samples: int = _SAMPLES, seed: int = 0) -> Capture:
    """A capture from this radio. `seed` draws the data and the noise."""
    data_rng, noise_rng = np.random.default_rng(seed).spawn(2)
    tx, echo = _transmission(testbed, samples, data_rng)
    usual = replace(testbed, bandwidth=Testbed.bandwidth, centre_frequency=0.0, drive_db=0.0)
    usual = replace(usual, reflectors=(), change_at=None)
    level = np.sqrt(power(_transmission(usual, _SAMPLES, np.random.default_rng(0).spawn(1)[0])[1]))
    noise_amplitude = testbed.rx_amplitude * 10 ** (-testbed.noise_floor_db / 20)
    heard, idle = noise_amplitude * _gaussian(noise_rng, 2 * samples).reshape(2, samples)
    rx = testbed.rx_amplitude * (echo / level) + testbed.dc_offset + heard + far_end(testbed, samples, seed)
    return Capture(testbed.tx_amplitude * tx, rx, noise=idle, sample_rate=SAMPLE_RATE)


def far_end(testbed: Testbed, samples: int = _SAMPLES, seed: int = 0) -> Array:
    """The wanted signal in the rx of that capture. Subtract it from a residual before scoring."""
    if testbed.far_end_db is None:
        return np.zeros(samples, complex)
    rng = np.random.default_rng(seed).spawn(3)[2]
    late, phase = int(rng.integers(_FFT_SIZE)), np.exp(2j * np.pi * rng.random())
    return (
        _ofdm(samples + late, testbed, rng)[late:]
        * phase
        * testbed.rx_amplitude
        * 10 ** (testbed.far_end_db / 20)
    )


def _transmission(testbed: Testbed, samples: int, rng: np.random.Generator) -> tuple[Array, Array]:
    """tx and its echo. The radio is already transmitting when they start, and still is when they end."""
    margin = abs(testbed.delay) + _PATHS + 2 * _PULSE_REACH
    kept = slice(margin, margin + samples)
    tx = _ofdm(samples + 2 * margin, testbed, rng) * 10 ** (testbed.drive_db / 20)
    sent, channel = _amplifier(_mixer(tx, testbed), testbed), _channel(testbed.channel_seed)

    def through(response: Array) -> Array:
        return delayed(np.convolve(sent, response), testbed.delay - _PULSE_REACH)[kept]

    echo = through(channel)
    level = power(echo)

    def at_echo_level(response: Array) -> Array:
        heard = through(response)
        return heard * np.sqrt(level / power(heard))

    if testbed.change_at is not None:
        echo[testbed.change_at :] = at_echo_level(_channel([testbed.channel_seed, 1]))[testbed.change_at :]
    for reflector in testbed.reflectors:
        turning = np.exp(2j * np.pi * reflector.doppler / SAMPLE_RATE * np.arange(samples))
        echo += (
            at_echo_level(_pulses(np.array([reflector.delay]))[:, 0])
            * turning
            * 10 ** (reflector.level_db / 20)
        )
    return tx[kept], echo


def _ofdm(samples: int, testbed: Testbed, rng: np.random.Generator) -> Array:
    """QPSK at unit power, with a cyclic prefix and an empty centre carrier."""
    symbols, spacing = -(-samples // (_FFT_SIZE + _PREFIX)), SAMPLE_RATE / _FFT_SIZE
    half = int(np.clip(round(testbed.bandwidth / spacing / 2), 1, _FFT_SIZE // 2 - 1))
    carriers = (np.r_[-half:0, 1 : half + 1] + round(testbed.centre_frequency / spacing)) % _FFT_SIZE
    grid = np.zeros((symbols, _FFT_SIZE), complex)
    grid[:, carriers] = np.exp(0.5j * np.pi * (rng.integers(4, size=(symbols, 2 * half)) + 0.5))
    body = np.fft.ifft(grid) * _FFT_SIZE / np.sqrt(2 * half)
    return np.hstack([body[:, -_PREFIX:], body]).ravel()[:samples]


def _mixer(x: Array, testbed: Testbed) -> Array:
    skew = 10 ** (testbed.iq_gain_db / 20) * np.exp(1j * np.radians(testbed.iq_phase_degrees))
    return x.real + 1j * skew * x.imag


def _amplifier(x: Array, testbed: Testbed) -> Array:
    """Rapp's soft limiter of smoothness 1, with a phase shift that grows as the gain falls."""
    drive = np.abs(x) ** 2 / 10 ** (testbed.saturation_db / 10)
    drive += testbed.amplifier_memory * (delayed(drive, 1) - drive)
    phase = np.radians(testbed.am_pm_degrees) * drive / (1 + drive)
    return x * np.exp(1j * phase) / np.sqrt(1 + drive) + testbed.even_order * (x**2 + np.abs(x) ** 2 - 1)


def _channel(seed: int | list[int]) -> Array:
    """A direct leak at index _PULSE_REACH and weaker reflections at fractional delays after it."""
    rng = np.random.default_rng(seed)
    arrivals = np.r_[0, np.arange(1, _PATHS) + rng.uniform(-0.5, 0.5, _PATHS - 1)]
    gains = 0.4 ** np.arange(_PATHS) * np.exp(2j * np.pi * rng.random(_PATHS))
    return _pulses(arrivals) @ gains


def _pulses(arrivals: Array) -> Array:
    """A column for each path."""
    offsets = np.arange(-_PULSE_REACH, _PATHS + _PULSE_REACH)[:, None] - arrivals
    taper = np.cos(0.5 * np.pi * np.clip(offsets / _PULSE_REACH, -1, 1)) ** 2
    return np.sinc(offsets) * taper


def _gaussian(rng: np.random.Generator, samples: int) -> Array:
    return rng.normal(scale=np.sqrt(0.5), size=2 * samples).view(complex)

"""What `generate` finds out about a canceller. Each field is a key of its result and of the folder's settings."""

from dataclasses import dataclass, field

from fdgen.analyzer.canceller.envelope import BELOW_DB, FAR_END_DB, OTHER_SIGNALS, Envelope
from fdgen.analyzer.canceller.features import PLAIN
from fdgen.analyzer.canceller.layout import Parts
from fdgen.analyzer.canceller.trials.sweeps import Curves


@dataclass(frozen=True)
class Arrangement:
    """What surrounds the network."""

    delay: int
    lag: int  # by how many samples the residual is late
    taps: int
    linear_taps: int
    dc_offset: list[float]  # I and Q
    layout: Parts
    newest_first: bool
    heads: int  # the network's outputs; 0 without a network
    input_scale: float
    output_scale: float
    capture_rate: float | None  # samples a second
    linear_db: float  # the cancellation of a filter alone
    tx_scale: float  # counts a unit
    rx_scale: float
    features: list[str] = field(default_factory=lambda: list(PLAIN))  # what the network takes for each tap
    feature_means: list[float] = field(default_factory=list)  # both empty unless they are standardised
    feature_deviations: list[float] = field(default_factory=list)

    def lines(self) -> list[str]:
        late = f" (rx comes first, so the residual is {self.lag} samples late)" if self.lag else ""
        heads = "one output" if self.heads == 1 else "two heads"
        return [
            f"Bulk delay     {self.delay} samples{late}",
            f"DC offset      {complex(*self.dc_offset):.6g}",
            f"Linear filter  {self._filter}",
            *[f"Network        {self._order}, {heads}; {self._factors}"] * bool(self.heads),
            *(f"{title:<15}{text}" for title, text in self._inputs),
            f"Counts a unit  {self._counts}",
        ]

    def facts(self) -> list[tuple[str, str]]:
        late = f"; the residual is {self.lag} samples late" if self.lag else ""
        return [
            ("Bulk delay", f"{self.delay} samples{late}"),
            ("DC offset", f"{self.dc_offset[0]:.6g} {self.dc_offset[1]:+.6g}j"),
            ("Linear filter", self._filter),
            ("Network", f"{self.taps} taps, {self._order}; {self._factors}" if self.heads else "none"),
            *self._inputs,
            ("Counts a unit", self._counts),
        ]

    @property
    def _inputs(self) -> list[tuple[str, str]]:
        """As the options take them."""
        facts = [("Features", ",".join(self.features))] * (tuple(self.features) != PLAIN)
        for title, values in (("Means", self.feature_means), ("Deviations", self.feature_deviations)):
            facts += [(title, ",".join(f"{value:.6g}" for value in values))] * bool(values)
        return facts

    @property
    def _filter(self) -> str:
        return f"{self.linear_taps} taps; a filter alone gives {self.linear_db:.2f} dB"

    @property
    def _order(self) -> str:
        return f"{self.layout}, {'newest' if self.newest_first else 'oldest'} first"

    @property
    def _factors(self) -> str:
        return f"input x {self.input_scale:.6g}, output x {self.output_scale:.6g}"

    @property
    def _counts(self) -> str:
        return f"tx {self.tx_scale:g}, rx and residual {self.rx_scale:g}"


@dataclass(frozen=True)
class Promise:
    """What the kernel promises, and what it lost on signals that the search did not see. Format 1 has none."""

    tx_level: float  # counts RMS
    drive_margin: float
    far_end_db: float | None  # the room in rx for a far-end signal, relative to the echo
    fresh_loss_db: float  # on new draws of the capture's waveform
    envelope_loss_db: float  # on the worst signal of the envelope
    promise: list[str]
    loss_by_drive: Curves
    loss_by_frequency: Curves

    def lines(self, envelope: Envelope, budget: float) -> list[str]:
        lines = [f"Fresh draws    loss {self.fresh_loss_db:.3f} dB of {budget:g}"]
        if envelope.is_band:
            lines += [
                f"Other signals  loss {self.envelope_loss_db:.3f} dB of {OTHER_SIGNALS * budget:g} at worst: "
                f"any spectrum, from -{BELOW_DB:g} to +{self.drive_margin:g} dB of drive",
                "For a radio that only ever sends this waveform, --envelope capture gives a smaller kernel.",
            ]
        else:
            lines.append("Other signals  nothing is promised under --envelope capture")
        lacks_room = self.far_end_db is None or self.far_end_db < FAR_END_DB
        return lines + self.promise[-1:] * lacks_room


@dataclass(frozen=True)
class Adapting:
    adapts: str  # what does, and what stays frozen


@dataclass(frozen=True)
class Remarks:
    notes: list[str] = field(default_factory=list)  # on the capture, and on retraining

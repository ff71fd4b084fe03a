"""A codec's loss, in dB of SNR at equal block or bit error rate (BLER, BER): how it is judged and reported."""

from dataclasses import asdict, dataclass
from typing import Any

from fdgen.analyzer.codec.conditions import Condition
from fdgen.analyzer.codec.link import Comparison, bler_interval
from fdgen.analyzer.tasks.measurement import Measurement, Retraining
from fdgen.analyzer.tasks.reporting import Block, Table

_LINKS = "float", "fixed"


@dataclass(frozen=True)
class ReceiverLoss:
    name: str
    white: Comparison  # in white noise
    conditions: list[tuple[Condition, Comparison]]
    retraining: Retraining | None
    is_bitwise: bool  # its comparisons then count bits
    blocks: int  # in white noise
    llr_loss_db: float | None  # in the worst condition, if it gives log-likelihood ratios

    @property
    def rate(self) -> str:
        return "BER" if self.is_bitwise else "BLER"

    @property
    def worst(self) -> tuple[Condition, Comparison]:
        return max(self.conditions, key=lambda pair: pair[1].loss_db)

    def results(self) -> dict[str, Any]:
        white = self.white
        figures = self._results(white)
        for link, bler, errors in zip(_LINKS, white.blers, (white.exact, white.fixed)):
            figures[f"{link}_interval"] = bler_interval(bler * self.blocks, self.blocks)
            if self.is_bitwise:
                figures[f"{link}_ber_interval"] = bler_interval(errors, white.blocks)
        if self.llr_loss_db is not None:
            figures["llr_loss_db"] = self.llr_loss_db
        if self.retraining:
            figures |= asdict(self.retraining)
        if self.conditions:
            figures["conditions"] = [asdict(c) | self._results(counted) for c, counted in self.conditions]
            figures["worst"] = max(figures["conditions"], key=lambda one: one["loss_db"])
        return figures

    def white_row(self) -> list[str]:
        white = self.white
        rates = (
            _ranged(errors / white.blocks, bler_interval(errors, white.blocks), ".2e")
            for errors in (white.exact, white.fixed)
        )
        return [self.name, *rates, _ranged(white.loss_db, white.loss_interval, ".3f")]

    def worst_row(self, with_rates: bool) -> list[str]:
        condition, counted = self.worst
        where = f"{condition.snr_db:g} dB", f"{condition.level_db:+g} dB", f"{condition.leak:g}"
        rates = [f"{errors / counted.blocks:.2e}" for errors in (counted.exact, counted.fixed) if with_rates]
        return [self.name, *where, *rates, _ranged(counted.loss_db, counted.loss_interval, ".3f")]

    def _results(self, counted: Comparison) -> dict[str, Any]:
        figures: dict[str, Any] = {f"{link}_bler": bler for link, bler in zip(_LINKS, counted.blers)}
        if self.is_bitwise:
            figures |= {
                "float_ber": counted.exact / counted.blocks,
                "fixed_ber": counted.fixed / counted.blocks,
            }
        return figures | {"loss_db": counted.loss_db, "loss_interval": counted.loss_interval}


@dataclass(frozen=True)
class CodecLoss(Measurement):
    """The totals are those of the worst receiver."""

    failure = "the loss exceeds the budget, or the transmitter its power"

    receivers: list[ReceiverLoss]
    snr_db: float
    blocks: int
    holds: str | None  # the conditions in words; None if the design lists none
    power: float  # the transmitter's, over the float model's
    keeps_power: bool

    @property
    def loss_db(self) -> float:
        return max(one.white.loss_db for one in self.receivers)

    @property
    def worst_loss_db(self) -> float:
        return max(one.worst[1].loss_db for one in self.receivers) if self.holds else self.loss_db

    @property
    def least_loss_db(self) -> float:
        in_conditions = [counted for one in self.receivers for _, counted in one.conditions]
        counts = [*(one.white for one in self.receivers), *in_conditions]
        return max([*(counted.loss_interval[0] for counted in counts), *self._llr_losses.values()])

    @property
    def is_within_budget(self) -> bool:
        return super().is_within_budget and self.keeps_power

    def results(self) -> dict[str, Any]:
        return {
            "loss_db": self.loss_db,
            **(asdict(self.retraining) if self.retraining else {}),
            **({"worst_loss_db": self.worst_loss_db, "holds": self.holds} if self.holds else {}),
            "receivers": {one.name: one.results() for one in self.receivers},
            "snr_db": self.snr_db,
            "blocks": self.blocks,
            "float_db": self.snr_db - self.loss_db,
            "fixed_db": self.snr_db,
            "least_loss_db": self.least_loss_db,
            "power": self.power,
            "keeps_power": self.keeps_power,
        }

    def lines(self) -> list[Block]:
        loss = f"loss, dB of {self.budget:g}"
        blocks: list[Block] = [f"{self._noise}:", self._white_table(loss)]
        if self.holds:
            rows = [one.worst_row(with_rates=False) for one in self.receivers]
            blocks += [f"{self._conditions}:", Table(["receiver", "SNR", "level", "leak", loss], rows)]
        return [
            *blocks,
            *self._llr_lines,
            f"The transmitter's mean power is {self.power:.2%} of the float model's.",
        ]

    def paragraphs(self) -> list[Block]:
        blocks: list[Block] = [
            f"{self._noise}. The loss is SNR at equal {self._unit} error rate. "
            f"The transmitter's mean power is {100 * self.power:.2f} % of the float model's.",
            self._white_table("loss (dB)"),
        ]
        if self.holds:
            header = ["receiver", "SNR", "level", "leak", *self._rates, "loss (dB)"]
            rows = [one.worst_row(with_rates=True) for one in self.receivers]
            blocks += [f"{self._conditions}, by importance sampling:", Table(header, rows)]
        return [*blocks, *self._llr_lines]

    def headline(self) -> list[tuple[str, str]]:
        return [self._against_budget("loss", self.worst_loss_db)]

    @property
    def _unit(self) -> str:
        return " or ".join(sorted({"bit" if one.is_bitwise else "block" for one in self.receivers}))

    @property
    def _rates(self) -> list[str]:
        rate = " or ".join(sorted({one.rate for one in self.receivers}))
        return [f"{link} {rate}" for link in _LINKS]

    @property
    def _llr_losses(self) -> dict[str, float]:
        return {one.name: one.llr_loss_db for one in self.receivers if one.llr_loss_db is not None}

    @property
    def _llr_lines(self) -> list[str]:
        return [
            f"Taken as noise, the errors in the LLRs of {name} cost at most {loss:.3f} dB of {self.budget:g}."
            for name, loss in self._llr_losses.items()
        ]

    @property
    def _noise(self) -> str:
        return f"In white noise at {self.snr_db:g} dB, over {self.blocks:,} blocks of shared noise, with 95 % intervals"

    @property
    def _conditions(self) -> str:
        return f"The budget applies {self.holds}. The worst of those conditions"

    def _white_table(self, loss: str) -> Table:
        return Table(["receiver", *self._rates, loss], [one.white_row() for one in self.receivers])


def _ranged(value: float, interval: tuple[float, float], form: str) -> str:
    return f"{value:{form}} ({interval[0]:{form}} to {interval[1]:{form}})"

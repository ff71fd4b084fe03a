"""Cancellation over time, frozen beside adapting."""

import numpy as np

from fdgen.analyzer.arrays import Array, ratio_db
from fdgen.analyzer.tasks.charts import Axis, Chart, Point, Series

_FIRST_WINDOW = 256  # samples


class Timeline:
    """Takes a stream in pieces of any length. Its windows double whenever there would be more than `most`."""

    def __init__(self, most: int) -> None:
        self._most, self._window, self._samples = most, _FIRST_WINDOW, 0
        self._sums = np.zeros((0, 5), complex)  # samples; rx; and the energy of rx and of both residuals

    def add(self, rx: Array, frozen: Array, adapting: Array) -> None:
        start, self._samples = self._samples, self._samples + len(rx)
        while self._samples > self._most * self._window:
            even = np.pad(self._sums, ((0, len(self._sums) % 2), (0, 0)))
            self._sums, self._window = even[0::2] + even[1::2], 2 * self._window
        if len(rx):
            cuts = np.union1d(0, np.arange(-start % self._window, len(rx), self._window))
            terms = np.ones(len(rx)), rx, *(x.real**2 + x.imag**2 for x in (rx, frozen, adapting))
            self._sums = np.pad(
                self._sums, ((0, -(-self._samples // self._window) - len(self._sums)), (0, 0))
            )
            self._sums[start // self._window :] += np.transpose([np.add.reduceat(x, cuts) for x in terms])

    def rows(self) -> list[dict[str, float]]:
        """For each window: its first sample, and the dB by which each residual lies below rx less its mean."""
        rows = []
        for number, (count, total, energy, frozen, adapting) in enumerate(self._sums):
            received = energy.real - abs(total) ** 2 / count.real
            if number == 0 or 2 * count.real >= self._window:
                figures = ratio_db(received, frozen.real), ratio_db(received, adapting.real)
                rows.append(
                    dict(zip(("start", "frozen_db", "adapting_db"), (number * self._window, *figures)))
                )
        return rows

    def chart(self, caption: str) -> Chart:
        series = [
            Series(label, [Point(row["start"], row[f"{label}_db"]) for row in self.rows()], line)
            for label, line in (("adapting", "solid"), ("frozen", "dashed"))
        ]
        return Chart(
            f"{caption} Each point is {self._window:,} samples.",
            Axis("Sample"),
            Axis("Cancellation (dB)"),
            series,
        )

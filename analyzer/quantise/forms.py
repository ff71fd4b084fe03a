"""Linear forms over signals, and the stages that turn forms into new signals.

A form is a sparse matrix with a row per value. Column 0 is the constant term; each other column stands for
one signal at one delay.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace
from itertools import pairwise
from typing import Any, TypeAlias

import numpy as np
import scipy  # which loads `sparse` on first use, so that `verify` starts without it

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.quantise.real import Affine, Multiply, Stage

Form: TypeAlias = Any  # a scipy.sparse.csr_array
MAX_COLUMNS = 1 << 16
_STAGE_ROWS = 128  # keeps the weights of a convolution, which are mostly absent, small


def constant_form(values: Array) -> Form:
    rows = np.flatnonzero(values)
    return scipy.sparse.csr_array((values[rows], (rows, 0 * rows)), shape=(len(values), MAX_COLUMNS))


def is_constant(form: Form) -> bool:
    return not form.indices[form.data != 0].any()


def to_parts(form: Form) -> Form:
    """Complex rows as interleaved real and imaginary rows."""
    order = np.arange(2 * form.shape[0]).reshape(2, -1).T.ravel()
    return scipy.sparse.vstack([form.real, form.imag], "csr")[order]


def from_parts(parts: Form) -> Form:
    return parts[0::2] + 1j * parts[1::2]


def _rows(form: Form) -> list[tuple[Array, Array]]:
    """The columns and factors of each row, without stored zeros."""
    form = form.astype(float, copy=True)
    form.eliminate_zeros()
    form.sort_indices()
    return [(form.indices[a:b], form.data[a:b]) for a, b in pairwise(form.indptr)]


def _single_terms(columns: Iterable[int], factors: Iterable[float]) -> Form:
    data = np.array(list(factors), float)
    form = scipy.sparse.csr_array(
        (data, list(columns), np.arange(len(data) + 1)), shape=(len(data), MAX_COLUMNS)
    )
    form.eliminate_zeros()
    return form


class Signals:
    """The stages made so far. Equal values, even up to a factor, are computed once."""

    def __init__(self, spares_multipliers: bool, output_filters: frozenset[str]) -> None:
        self._spares_multipliers, self._output_filters = spares_multipliers, output_filters
        self._stages: list[Stage] = []
        self._count = 0
        self._taps: list[tuple[int, int]] = [(0, 0)]  # (signal, delay) of each column
        self._columns: dict[tuple[int, int], int] = {}
        self._known: dict[object, int] = {}
        self._loops: dict[int, int] = {}  # a negative stand-in -> the signal that feeds back
        self._unclaimed: set[int] = set()  # signals whose stage can make them at any step

    def stages(self) -> tuple[Stage, ...]:
        def closed(operands: Array) -> Array:
            rows = [(self._loops.get(signal, signal), delay, 0) for signal, delay, _ in operands.tolist()]
            return np.array(rows, int).reshape(-1, 3)

        return tuple(replace(stage, operands=closed(stage.operands)) for stage in self._stages)

    def add_inputs(self, count: int) -> range:
        self._count += count
        return range(self._count - count, self._count)

    def add(self, stage: Stage) -> range:
        self._stages.append(stage)
        numbers = self.add_inputs(stage.width)
        if not isinstance(stage, Multiply):
            self._unclaimed.update(numbers)
        return numbers

    def form(self, numbers: Iterable[int], delay: int = 0) -> Form:
        columns = [self._column(signal, delay) for signal in numbers]
        return _single_terms(columns, [1.0] * len(columns))

    def open_loop(self, count: int) -> Form:
        """Last sample's value of signals that are not made yet."""
        stand_ins = [-1 - len(self._loops) - i for i in range(count)]
        self._loops |= dict.fromkeys(stand_ins, 0)
        return self.form(stand_ins, delay=1)

    def close_loop(self, opened: Form, numbers: Iterable[int]) -> None:
        for (columns, _), signal in zip(_rows(opened), numbers):
            self._loops[self._taps[columns[0]][0]] = signal

    def delayed(self, form: Form, delay: int | Array) -> Form:
        """Each row that many samples later."""
        if not np.any(delay):
            return form
        form = form.copy()
        form.eliminate_zeros()
        delays = np.repeat(np.broadcast_to(delay, form.shape[0]), np.diff(form.indptr)).tolist()
        columns = [
            c and self._column(self._taps[c][0], self._taps[c][1] + d) for c, d in zip(form.indices, delays)
        ]
        return scipy.sparse.csr_array((form.data, columns, form.indptr), shape=form.shape)

    def terms(self, form: Form) -> tuple[Array, Array, Array]:
        """Operands, dense weights and bias."""
        columns = np.unique(form.indices[(form.indices > 0) & (form.data != 0)])
        dense = form[:, [0, *columns]].toarray()
        return self._operands(columns), dense[:, 1:], dense[:, 0]

    def affine(self, form: Form, layer: str, **details: Any) -> list[int]:
        """New signals that hold the rows of a real form, after any activation."""
        numbers: list[int] = []
        for start in range(0, form.shape[0], _STAGE_ROWS):
            numbers += self.add(
                Affine(
                    layer,
                    *self.terms(form[start : start + _STAGE_ROWS]),
                    spares_multipliers=self._spares_multipliers,
                    is_output_filter=layer in self._output_filters,
                    **details,
                )
            )
        return numbers

    def whole(self, form: Form, layer: str) -> list[int]:
        """Signals equal to the rows, whose step the caller is free to dictate."""
        taps = [self._taps[c[0]] if len(c) == 1 and c[0] and f[0] == 1 else (-1, 0) for c, f in _rows(form)]
        numbers = [signal for signal, _ in taps]
        if any(delay for _, delay in taps) or not self._unclaimed.issuperset(numbers):
            numbers = self.affine(form, layer)
        self._unclaimed.difference_update(numbers)
        return numbers

    def simple(self, form: Form, layer: str) -> Form:
        """The same values, each as one operand times a factor. A sum at several delays is made once."""
        lags = np.array([self._common_delay(columns) for columns, _ in _rows(form)])
        return self.delayed(self._simple(self.delayed(form, -lags), layer), lags)

    @staticmethod
    def distinct(form: Form) -> tuple[Form, int]:
        """Which of the distinct rows each row is, and how many terms it would take to make those."""
        keys = [
            (form.indices[a:b].tobytes(), form.data[a:b].tobytes(), b - a) for a, b in pairwise(form.indptr)
        ]
        numbers = {key: number for number, key in enumerate(dict.fromkeys(keys))}
        return _single_terms([numbers[key] for key in keys], [1.0] * len(keys)), sum(
            key[2] for key in numbers
        )

    def _common_delay(self, columns: Array) -> int:
        """Zero for a row with a constant or with feedback, neither of which can move in time."""
        taps = [self._taps[column] for column in columns]
        return min((delay * (signal >= 0) for signal, delay in taps), default=0)

    def _simple(self, form: Form, layer: str) -> Form:
        rows = _rows(form)
        leads = [factors[np.abs(factors).argmax()] if len(factors) else 0.0 for _, factors in rows]
        keys = [(c.tobytes(), (f / lead).tobytes()) for (c, f), lead in zip(rows, leads)]
        for key, (columns, _) in zip(keys, rows):
            if len(columns) == 0 or (len(columns) == 1 and columns[0]):
                self._known[key] = int(columns.sum())
        if new := {key: row for row, key in enumerate(keys) if key not in self._known}:
            picked = list(new.values())
            normalised = scipy.sparse.diags_array(1 / np.array(leads)[picked], format="csr") @ form[picked]
            self._known.update(zip(new, (self._column(s, 0) for s in self.affine(normalised, layer))))
        return _single_terms([self._known[key] for key in keys], leads)

    def products(self, left: Form, right: Form, stage: Callable[[Array], Stage]) -> Form:
        """Row by row products of two simple forms."""
        pairs = list(zip(_rows(left), _rows(right)))
        keys = [tuple(sorted([*a, *b])) for (a, _), (b, _) in pairs]
        if new := [key for key in dict.fromkeys(keys) if len(key) == 2 and key not in self._known]:
            numbers = self.add(stage(self._operands(np.array(new).T.ravel())))
            self._known.update(zip(new, (self._column(signal, 0) for signal in numbers)))
        factors = [f.sum() * g.sum() for (_, f), (_, g) in pairs]
        return _single_terms([self._known.get(key, 0) for key in keys], factors)

    def _operands(self, columns: Array) -> Array:
        return np.array([(*self._taps[column], 0) for column in columns], int).reshape(-1, 3)

    def _column(self, signal: int, delay: int) -> int:
        if (signal, delay) not in self._columns:
            if len(self._taps) == MAX_COLUMNS:
                raise InputError(
                    f"the model computes more than {MAX_COLUMNS:,} values a sample, the limit for kernels; "
                    "use a smaller model"
                )
            self._columns[signal, delay] = len(self._taps)
            self._taps.append((signal, delay))
        return self._columns[signal, delay]

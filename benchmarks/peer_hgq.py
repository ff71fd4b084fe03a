"""HGQ2 with alkaid: retraining with a learnt width for every weight and signal, as its users do.

The network and the linear filter start from the float model, and train on rx while the price of a bit operation
rises. A checkpoint counts if it keeps the budget on the training part and on the test part, as fdgen's design must.
Each run offers its cheapest, and alkaid's estimate picks among those. As HGQ2 has it by default, signals wrap around.
"""

from itertools import product

import hgq
import keras
import numpy as np
from alkaid.converter import trace_model
from alkaid.trace import FVArray, trace
from hgq.config import QuantizerConfigScope
from hgq.layers import QDense
from hgq.utils.sugar import BetaScheduler, FreeEBOPs

from fdgen.analyzer.arrays import power, ratio_db
from fdgen.analyzer.fixed.wiring import SIGNAL, read

EPOCHS, BATCH, CYCLE = 1500, 512, 50  # the learning rate restarts every cycle, whose end is a checkpoint
RUNS = list(product((1e-3, 2e-3), ("RND", "TRN")))  # the learning rate, and how signals are rounded
PRICES = 2e-5, 1.4e-4  # at the start and the end, in shares of the float model's residual
START_FRACTION_BITS = 8


class Retrained:
    """For a real graph of one hidden ReLU layer, and a sum of that, tx and rx."""

    def __init__(self, graph, tx, rx, parts, budget):
        rows = parts.train
        self.graph, (self.hidden, self.last) = graph, graph.ops
        self.from_rx = np.isin(self.last.operands[:, SIGNAL], graph.inputs[1].signals)
        exact = graph.run(_parts(tx, rx), float)[graph.output_signals]
        # Powers of two that bring the inputs and the residual near one.
        self.gain = 2.0 ** -np.round(np.log2(np.sqrt(power(tx) / 2)))
        self.output_gain = 2.0 ** -np.round(np.log2(2 * exact[:, rows].std()))
        x, y = self._samples(tx, rx)
        # As in fdgen's retraining, the offset and the linear channel, which drift, stay as the float model has them.
        basis = np.column_stack([x, np.ones(len(x))])[rows]
        steady = basis @ np.linalg.lstsq(basis, exact.T[rows] * self.output_gain)[0]
        aim = y.copy()
        aim[rows] += steady
        left, kept = (exact.T * self.output_gain) ** 2, []

        def checkpoint(epoch, logs):
            if (epoch + 1) % CYCLE == 0:
                training = self.model.get_weights()
                hgq.utils.trace_minmax(self.model, x[rows], batch_size=len(rows))  # the ranges to deploy
                errors = (np.asarray(self.model(x)) - y) ** 2
                losses = [ratio_db(errors[part].mean(), left[part].mean()) for part in (rows, parts.test)]
                if max(losses) <= budget:
                    kept.append((logs["ebops"], self.model.get_weights()))
                self.model.set_weights(training)

        prices = np.geomspace(*PRICES, EPOCHS) * left[rows].mean()
        best = []
        for seed, (rate, rounding) in enumerate(RUNS):
            keras.utils.set_random_seed(seed)
            self.model = self._model(rounding)
            self._train(x[rows], aim[rows], rate, prices, checkpoint)
            if kept:
                self.model.set_weights(min(kept, key=lambda entry: entry[0])[1])
                best.append((self.logic().cost, self.model))
                kept.clear()
        self.model = min(best, key=lambda entry: entry[0])[1]

    def _train(self, x, y, rate, prices, checkpoint):
        steps = len(x) // BATCH
        rate = keras.optimizers.schedules.CosineDecayRestarts(rate, CYCLE * steps, t_mul=1.0, alpha=1e-3)
        self.model.compile(keras.optimizers.Adam(rate), "mse", jit_compile=True, steps_per_execution=steps)
        callbacks = [
            BetaScheduler(prices.__getitem__),
            FreeEBOPs(),
            keras.callbacks.LambdaCallback(on_epoch_end=checkpoint),
        ]
        self.model.fit(x[: steps * BATCH], y[: steps * BATCH], BATCH, EPOCHS, verbose=0, callbacks=callbacks)

    def cancel(self, tx, rx):
        x, y = self._samples(tx, rx)
        return (np.asarray(self.model(x), float) - y) @ np.array([1, 1j]) / self.output_gain

    def logic(self):
        """In alkaid, with the subtraction from rx in the format of fdgen's port."""
        inputs, estimate = trace_model(self.model)
        fraction = int(np.log2(self.graph.outputs[0].scale / self.output_gain))
        rx = FVArray.from_kif(*(np.full(2, bits) for bits in (1, 15 - fraction, fraction)))
        return trace(np.concatenate([inputs, rx]), (rx + estimate).quantize(1, 15 - fraction, fraction))

    def _samples(self, tx, rx):
        """The windows of tx, and minus rx."""
        signals = _parts(tx, rx)
        received = self.last.weights[:, self.from_rx] @ read(signals, self.last.operands[self.from_rx])
        x, y = read(signals, self.hidden.operands).T * self.gain, -received.T * self.output_gain
        return x.astype(np.float32), y.astype(np.float32)

    def _model(self, rounding):
        hidden, last = self.hidden, self.last
        column = {tuple(operand): number for number, operand in enumerate(last.operands.tolist())}
        taps = last.weights[:, [column[tuple(operand)] for operand in hidden.operands.tolist()]]
        heads = last.weights[:, [column[signal, 0, 0] for signal in range(*self.graph.starts[:2])]]
        values = [
            (hidden.weights.T / self.gain, hidden.bias),
            (heads.T * self.output_gain, last.bias * self.output_gain),
            (taps.T * self.output_gain / self.gain, None),
        ]
        x, layers = keras.Input((len(hidden.operands),)), []
        for number, (kernel, bias) in enumerate(values):
            top = int(np.ceil(np.log2(np.abs(kernel).max())))
            with (
                QuantizerConfigScope(
                    place=("weight", "bias"),
                    i0=top,
                    b0=top + START_FRACTION_BITS,
                    bc=hgq.constraints.MinMax(0, 16),
                ),
                QuantizerConfigScope(place="datalane", f0=START_FRACTION_BITS, round_mode=rounding),
            ):
                layers.append(QDense(kernel.shape[1], None if number else "relu", bias is not None))
        model = keras.Model(x, layers[1](layers[0](x)) + layers[2](x))
        for layer, (kernel, bias) in zip(layers, values):
            layer.kernel.assign(kernel)
            if bias is not None:
                layer.bias.assign(bias)
        return model


def _parts(tx, rx):
    return np.array([tx.real, tx.imag, rx.real, rx.imag])

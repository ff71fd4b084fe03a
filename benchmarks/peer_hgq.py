"""HGQ2 with alkaid: retraining with a learnt width for every weight and signal, as its users do.

The network and the linear filter start from the float model, and train on rx while the price of a bit operation
rises. The checkpoint is the cheapest that keeps the budget on the samples that it trains on, and on a tenth of the
training part that is set aside. The test part has no say. As HGQ2 has it by default, signals wrap around.
"""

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

EPOCHS, BATCH, CYCLE = 1000, 512, 50  # the learning rate restarts every cycle, whose end is a checkpoint
LEARNING_RATE = 5e-3
PRICES = 1e-6, 6e-5  # at the start and the end, in shares of the float model's residual
START_FRACTION_BITS = 8
_BLOCK = 256  # samples in a row that are set aside together


class Retrained:
    """For a real graph of one hidden ReLU layer, and a sum of that, tx and rx."""

    def __init__(self, graph, tx, rx, rows, budget):
        self.graph, (self.hidden, self.last) = graph, graph.ops
        self.from_rx = np.isin(self.last.operands[:, SIGNAL], graph.inputs[1].signals)
        exact = graph.run(_parts(tx, rx), float)[graph.output_signals]
        # Powers of two that bring the inputs and the residual near one.
        self.gain = 2.0 ** -np.round(np.log2(np.sqrt(power(tx) / 2)))
        self.output_gain = 2.0 ** -np.round(np.log2(2 * exact[:, rows].std()))
        x, y = self._samples(tx, rx)
        aside = rows // _BLOCK % 10 == 5
        parts, left = (rows[~aside], rows[aside]), (exact.T * self.output_gain) ** 2
        keras.utils.set_random_seed(0)
        self.model = model = self._model()
        steps = CYCLE * (len(parts[0]) // BATCH)
        rate = keras.optimizers.schedules.CosineDecayRestarts(LEARNING_RATE, steps, t_mul=1.0, alpha=1e-3)
        model.compile(
            keras.optimizers.Adam(rate), "mse", jit_compile=True, steps_per_execution=steps // CYCLE
        )
        kept, fitted = [], np.random.default_rng(0).permutation(parts[0])[: len(parts[0]) // BATCH * BATCH]

        def checkpoint(epoch, logs):
            if (epoch + 1) % CYCLE == 0:
                errors = (np.asarray(model(x)) - y) ** 2
                if max(ratio_db(errors[part].mean(), left[part].mean()) for part in parts) <= budget:
                    kept.append((logs["ebops"], model.get_weights()))

        prices = np.geomspace(*PRICES, EPOCHS) * left[rows].mean()
        callbacks = [
            BetaScheduler(prices.__getitem__),
            FreeEBOPs(),
            keras.callbacks.LambdaCallback(on_epoch_end=checkpoint),
        ]
        model.fit(x[fitted], y[fitted], BATCH, EPOCHS, verbose=0, callbacks=callbacks)
        model.set_weights(min(kept, key=lambda entry: entry[0])[1])
        hgq.utils.trace_minmax(model, x[rows], batch_size=len(rows))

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

    def _model(self):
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
                QuantizerConfigScope(place="datalane", f0=START_FRACTION_BITS),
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

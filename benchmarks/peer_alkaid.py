"""alkaid with per-layer widths: the flow that its users follow after training.

Every layer's input and weights get one power-of-two format, as narrow as the loss allows. The design is
combinational and gets its delayed samples for free, as extra inputs; fdgen's figures include the delay lines.
"""

import tempfile
from pathlib import Path

import numpy as np
from alkaid.codegen import RTLModel
from alkaid.trace import FVArray, trace

from fdgen.analyzer.fixed.graph import Argmax
from fdgen.analyzer.fixed.wiring import read
from fdgen.analyzer.quantise.real import Affine
from fdgen.analyzer.quantise.sensitivity import input_steps
from fdgen.codegen.synthesis import synthesise_fpga

START_BITS = 18


class PerLayer:
    """A real graph with a width for each group of signals and each block of weights."""

    def __init__(self, graph, codes):
        self.graph, self.inputs = graph, codes * input_steps(graph)[:, None]
        signals = graph.run(self.inputs, float)
        # A stage reads up to a few groups: an input port, or another stage's outputs.
        ports = [-1 - n for n, port in enumerate(graph.inputs) for _ in port.signals]
        source = np.concatenate([ports, graph.producers(np.arange(len(ports), graph.signal_count))])
        self.blocks, self.top, self.bits = {}, {}, {}
        for index, stage in enumerate(graph.ops):
            groups = source[stage.operands[:, 0]]
            self.blocks[index] = {
                group: np.flatnonzero(groups == group) for group in np.unique(groups).tolist()
            }
            for group, columns in self.blocks[index].items():
                self.top[index, group, "x"] = _top(read(signals, stage.operands[columns]))
                if isinstance(stage, Affine):
                    self.top[index, group, "w"] = _top(stage.weights[:, columns])
        self.bits = dict.fromkeys(self.top, START_BITS)

    def narrow(self, loss, budget):
        """Take bits from wherever they buy the least, for as long as `loss(outputs)` is within the budget."""
        stuck, current = set(), loss(self.run())
        for slack in (0.02, 0.1, 0.25, 1):  # first the bits that cost next to nothing
            stuck.clear()
            while len(stuck) < len(self.bits):
                for key in sorted(self.bits.keys() - stuck, key=self._size, reverse=True):
                    self.bits[key] -= 1
                    tried = loss(self.run()) if self.bits[key] else np.inf
                    if tried <= min(budget, current + slack * abs(budget) / 2):
                        current = tried
                    else:
                        self.bits[key] += 1
                        stuck.add(key)
        return current

    def run(self, codes=None):
        """The outputs, by default for the inputs that set its ranges."""
        inputs = self.inputs if codes is None else codes * input_steps(self.graph)[:, None]
        signals = np.zeros((self.graph.signal_count, inputs.shape[1]))
        signals[: len(inputs)] = inputs
        for index, stage in enumerate(self.graph.ops):
            x = read(signals, stage.operands)
            for group, columns in self.blocks[index].items():
                top, fraction = self._format(index, group, "x")
                x[columns] = np.clip(
                    np.floor(x[columns] * 2.0**fraction + 0.5) / 2.0**fraction,
                    -(2.0**top),
                    2.0**top - 2.0**-fraction,
                )
            made = (
                stage.activate(self._weights(index) @ x + self._bias(index)[:, None])
                if isinstance(stage, Affine)
                else stage.apply(x)
            )
            signals[self.graph.made_by(index)] = made
        return signals[self.graph.output_signals]

    def logic(self):
        """The same design in alkaid."""
        inputs, outputs, values, rounded = [], [], {}, {}

        def fresh(top, fraction):
            inputs.append(FVArray.from_kif(np.array([1]), np.array([top]), np.array([fraction]))[0])
            return inputs[-1]

        def operand(signal, delay, top, fraction):
            key = signal, delay, top, fraction
            if key not in rounded:
                if signal not in values:  # a port: it comes already rounded
                    rounded[key] = fresh(top, fraction)
                elif delay:
                    outputs.append(operand(signal, 0, top, fraction))
                    rounded[key] = fresh(top, fraction)
                else:
                    value = values[signal]
                    rounded[key] = value.quantize(
                        int(value.low < 0), min(top, value.kif[1] + 1), fraction, "SAT", "RND"
                    )
            return rounded[key]

        for index, stage in enumerate(self.graph.ops):
            x = np.empty(len(stage.operands), object)
            for group, columns in self.blocks[index].items():
                x[columns] = [
                    operand(s, d, *self._format(index, group, "x"))
                    for s, d, _ in stage.operands[columns].tolist()
                ]
            x = FVArray(x)
            if isinstance(stage, Affine):
                if stage.curve or stage.high < np.inf or stage.low not in (0, -np.inf):
                    raise NotImplementedError("this baseline covers linear and ReLU layers")
                y = sum(
                    x[columns] @ self._weights(index)[:, columns].T for columns in self.blocks[index].values()
                ) + self._bias(index)
                y = y.relu() if stage.low == 0 else y
            else:
                y = [np.argmax(x)] if isinstance(stage, Argmax) else x[: stage.width] * x[stage.width :]
            values |= dict(zip(range(self.graph.starts[index], self.graph.starts[index + 1]), y))
        for port in self.graph.outputs:
            fraction = int(np.log2(port.scale))
            for value in (values[signal] for signal in port.signals):
                outputs.append(value if port.scale == 1 else value.quantize(1, 15 - fraction, fraction))
        unique = list({id(value): value for value in outputs}.values())
        return trace(FVArray(np.array(inputs, object)), FVArray(np.array(unique, object)))

    def _format(self, *key):
        return self.top[key], self.bits[key] - 1 - self.top[key]

    def _weights(self, index):
        weights = self.graph.ops[index].weights.copy()
        for group, columns in self.blocks[index].items():
            scale = 2.0 ** self._format(index, group, "w")[1]
            weights[:, columns] = np.round(weights[:, columns] * scale) / scale
        return weights

    def _bias(self, index):
        fraction = max(
            self._format(index, g, "x")[1] + self._format(index, g, "w")[1] for g in self.blocks[index]
        )
        return np.round(self.graph.ops[index].bias * 2.0**fraction) / 2.0**fraction

    def _size(self, key):
        return len(self.blocks[key[0]][key[1]]) * self.graph.ops[key[0]].width, key


def synthesised(logic, fuses=False):
    """yosys's counts for alkaid's Verilog, made just as fdgen's are. `fuses` joins pairs of adders."""
    with tempfile.TemporaryDirectory() as folder:
        RTLModel(logic, folder, "peer", ternary_fuse=fuses).write()
        return synthesise_fpga(sorted(Path(folder, "src").rglob("*.v")), "peer", "xc7", False)


def _top(values):
    return int(np.floor(np.log2(np.abs(values).max() + 1e-30))) + 1

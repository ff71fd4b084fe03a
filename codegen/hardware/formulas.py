"""What each neuron computes and how its result is held, in words, for the comments of generated code."""

import numpy as np

from fdgen.analyzer.fixed.graph import Argmax, Dot, Product, adapts
from fdgen.analyzer.fixed.image import addresses
from fdgen.codegen.hardware.netlist import Netlist
from fdgen.codegen.text import TIE


class Formulas:
    def __init__(self, netlist: Netlist) -> None:
        self.graph, self.signals = netlist.graph, netlist.signals
        self._addresses = addresses(self.graph)

    def formula(self, signal: int) -> str:
        name, index = self.signals[signal].name, int(self.graph.producers(np.array(signal)))
        if index < 0:
            port = next(port for port in self.graph.inputs if signal in port.signals)
            return f"{name} = word {port.signals.index(signal)} of this input"
        op, channel = self.graph.ops[index], signal - int(self.graph.starts[index])
        operands = [self._operand(*operand) for operand in op.operands.tolist()]
        if isinstance(op, Argmax):
            return f"{name} = argmax({', '.join(operands)})"
        bias, shift, low, high = (int(values[channel]) for values in vars(op.requant).values())
        if isinstance(op, Product):
            terms = [f"+ {operands[channel]}*{operands[channel + op.width]}"]
        else:
            terms = [
                self._weight(index, op, channel, column) + operands[column]
                for column in np.flatnonzero(op.present[channel]).tolist()
            ]
        if adapts(op):
            terms.append("- dc")
        elif index in self._addresses:
            terms.append(f"+ image[{self._addresses[index][1][channel]}]")
        elif bias or not terms:
            terms.append(_signed(bias))
        total = " ".join(term.replace(" ", TIE) for term in terms).removeprefix(f"+{TIE}")
        code = f"clamp({f'({total}) >> {shift}' if shift else total}, {low}, {high})"
        if isinstance(op, Dot) and op.table:
            bits = int(op.table.fraction_bits[channel])
            code = f"table({code})" + f", whose low {bits} bits interpolate between entries" * bool(bits)
        return f"{name} = {code}"

    def format(self, signal: int) -> str:
        word, (low, high) = self.signals[signal], (int(bound[signal]) for bound in self.graph.ranges)
        offset = f" with {word.rest} added" * bool(word.rest)
        return f"From {low} to {high}, held in {word.width} bit{'s' * (word.width > 1)}{offset}"

    def _operand(self, signal: int, delay: int, drop: int) -> str:
        text = self.signals[signal].name + f"[-{delay}]" * bool(delay)
        return f"({text} >> {drop})" if drop else text

    def _weight(self, index: int, op: Dot, channel: int, column: int) -> str:
        if op.loadable and op.loadable.mask[channel, column]:
            if op.adaptation:
                return f"+ weight{channel}_{column}*"
            return f"+ image[{self._addresses[index][0][channel, column]}]*"
        return f"{_signed(int(op.weights[channel, column]))}*".replace(" 1*", " ")


def _signed(value: int) -> str:
    return f"{'-' if value < 0 else '+'} {abs(value)}"

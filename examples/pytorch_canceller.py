"""Train a GRU canceller with envelope features in PyTorch, and export it for fdgen. See docs/pytorch.md.

usage: python pytorch_canceller.py TX.csv RX.csv MODEL.onnx
"""

import sys

import numpy as np
import torch
from torch import nn

UNITS = 8
FRAME, WARM_UP = 32, 8  # samples in a training sequence, and how many of them only fill the state
STEPS, BATCH = 2000, 64


class Canceller(nn.Module):
    """From (batch, time, I and Q) of tx and the GRU's state, to the same of the echo and the next state."""

    def __init__(self):
        super().__init__()
        self.gru = nn.GRU(4, UNITS, batch_first=True)
        self.head = nn.Linear(UNITS + 4, 2)

    def forward(self, x, state=None):
        envelope = x.square().sum(-1, keepdim=True).sqrt()
        features = torch.cat([x, envelope, envelope**3], -1)
        hidden, state = self.gru(features, state)
        return self.head(torch.cat([hidden, features], -1)), state


def read(path):
    """The first 90 % of a file with columns I and Q. fdgen scores on the rest."""
    samples = torch.from_numpy(np.loadtxt(path, "float32", delimiter=",", skiprows=1))
    return samples[: len(samples) * 9 // 10]


def train(tx, rx):
    model = Canceller()
    optimiser = torch.optim.Adam(model.parameters())
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, STEPS)
    for _ in range(STEPS):
        frames = torch.randint(len(tx) - FRAME, (BATCH, 1)) + torch.arange(FRAME)
        error = model(tx[frames])[0] - rx[frames]
        optimiser.zero_grad()
        error[:, WARM_UP:].square().mean().backward()
        optimiser.step()
        schedule.step()
    return model.eval()


if __name__ == "__main__":
    tx_file, rx_file, model_file = sys.argv[1:]
    torch.manual_seed(0)
    torch.set_num_threads(1)
    tx, rx = read(tx_file), read(rx_file)
    model = train(tx, rx)
    residual = rx - model(tx[None])[0][0].detach()
    print(
        f"In PyTorch: {10 * torch.log10(rx.square().sum() / residual.square().sum()):.2f} dB on the training part"
    )

    # One sample a call, with the state as an input and an output: the kernel then takes one GRU step a sample.
    example = torch.zeros(1, 1, 2), torch.zeros(1, 1, UNITS)
    names = {"input_names": ["tx", "state"], "output_names": ["echo", "next_state"]}
    torch.onnx.export(model, example, model_file, verbose=False, **names)

"""PyTorch models of the kinds that radio engineers export, for `onnx_exports.py`.

Each entry of MODELS makes a module and the shapes of its inputs, where B is the batch.
"""

from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import nn

B = "batch"
WINDOW = (B, 13, 2)


class Net(nn.Module):
    """A function of the module and its inputs, with the given submodules."""

    def __init__(self, run, **parts):
        super().__init__()
        self.run = run
        for name, part in parts.items():
            setattr(self, name, part)

    def forward(self, x, h=None, c=None):
        return self.run(self, *(given for given in (x, h, c) if given is not None))


def features(x):
    i, q = x[..., 0].unsqueeze(-1), x[..., 1].unsqueeze(-1)
    size = torch.sqrt(i**2 + q**2)
    return torch.cat([i, q, size, size**3, q / size, i / size], -1)


def dgru(m, x):
    x = features(x)
    y, _ = m.rnn(x, torch.zeros(1, x.size(0), 5))
    return m.out(torch.cat([m.hidden(y).relu(), x], -1))


def gru_stream(m, x, h):
    y, h = m.rnn(features(x), h)
    return m.out(y), h


def lstm_stream(m, x, h, c):
    y, (h, c) = m.rnn(x, (h, c))
    return m.out(y[:, -1]), h, c


def cell_stream(m, x, h):
    h = m.cell(x, h)
    return m.out(h), h


def buffer_stream(m, x, h):
    window = torch.cat([h, x.unsqueeze(-1)], -1)
    return m.conv(window).flatten(1), window[..., 1:]


def cell_loop(m, x):
    h = c = x.new_zeros(x.shape[0], 4)
    for step in x.unbind(1):
        h, c = m.cell(step, (h, c))
    return m.out(h)


def complex_layers(m, x):
    re, im = x.unbind(-1)
    re, im = (m.a(re) - m.b(im)).relu(), (m.a(im) + m.b(re)).relu()
    return torch.stack([re @ m.c - im @ m.d, re @ m.d + im @ m.c], -1).flatten(1)


def complex_dtype(m, x):
    z = torch.view_as_complex(x)
    z = z * z.abs() ** 2
    return torch.view_as_real(z @ torch.complex(m.c, m.d))


def polar(m, x):
    size, phase = torch.linalg.norm(x, dim=-1), torch.atan2(x[..., 1], x[..., 0])
    gain = m.gain(size)
    return torch.stack([(gain * phase.cos()).sum(1), (gain * phase.sin()).sum(1)], 1)


def guarded(m, x):
    size = x.square().sum(-1, keepdim=True).sqrt()
    unit = torch.where(size > 1e-3, x / size.clamp(min=1e-3), torch.zeros_like(x))
    return m.out(torch.cat([unit, size**1.5, x.sign()], -1).flatten(1))


def unfolded(m, x):
    padded = torch.cat([x[:, -2:], x], 1)
    return m.out(padded.unfold(1, 3, 1).contiguous().view(x.size(0), 13, 6))


def assigned(m, x):
    y = torch.zeros(x.shape[0], 13, 3)
    y[..., :2] = x
    y[..., 2] = x[..., 0] * x[..., 1]
    return m.out(y.roll(1, 1).flip(2).flatten(1))


def autoencoder(m, x):
    sent = 2 * F.normalize(m.encoder(x), dim=-1)
    return m.decoder(sent + 0.3 * torch.randn_like(sent))


def embedded(m, x):
    sent = m.table(x)
    sent = sent / sent.pow(2).mean(-1, keepdim=True).sqrt()
    return m.decoder(sent + torch.randn(sent.shape) * 0.3).log_softmax(-1)


def mlp(*widths, activation=nn.ReLU):
    layers = [part for pair in pairwise(widths) for part in (nn.Linear(*pair), activation())]
    return nn.Sequential(*layers[:-1])


def learned(*shape):
    return nn.Parameter(torch.randn(shape) / 3)


def recurrent(kind, inputs, **options):
    return {"rnn": kind(inputs, 5, batch_first=True, **options), "out": nn.Linear(5, 2)}


ACTIVATIONS = (
    *(nn.ReLU6, nn.LeakyReLU, nn.PReLU, nn.ELU, nn.CELU, nn.SELU, nn.GELU, nn.SiLU, nn.Mish, nn.Softplus),
    *(nn.Softsign, nn.Hardtanh, nn.Hardsigmoid, nn.Hardswish, nn.LogSigmoid, nn.Tanhshrink, nn.Softshrink),
    *(nn.GLU, lambda: nn.GELU("tanh"), lambda: nn.Softmax(-1)),
)
MODELS = {
    "activations": lambda: (
        Net(lambda m, x: torch.cat([f(x) for f in m.each], -1), each=nn.ModuleList(f() for f in ACTIVATIONS)),
        [(B, 6)],
    ),
    "norms": lambda: (
        nn.Sequential(
            *(nn.Conv1d(13, 4, 1), nn.BatchNorm1d(4), nn.GroupNorm(2, 4), nn.ConvTranspose1d(4, 4, 3, 2)),
            *(nn.InstanceNorm1d(4, affine=True), nn.AvgPool1d(2, 1, 1), nn.MaxPool1d(2), nn.Dropout()),
            *(nn.Upsample(scale_factor=2), nn.LayerNorm(6), nn.AdaptiveAvgPool1d(1), nn.Flatten()),
        ),
        [WINDOW],
    ),
    "dgru": lambda: (
        Net(dgru, rnn=nn.GRU(6, 5, batch_first=True), hidden=nn.Linear(5, 5), out=nn.Linear(11, 2)),
        [WINDOW],
    ),
    "lstm": lambda: (
        Net(lambda m, x: m.out(m.rnn(x)[1][0][-1]), **recurrent(nn.LSTM, 2, num_layers=2)),
        [WINDOW],
    ),
    "rnn": lambda: (
        Net(lambda m, x: m.out(m.rnn(x)[0][:, -1, 3:8]), **recurrent(nn.RNN, 2, bidirectional=True)),
        [(B, 4, 2)],
    ),
    "tcn": lambda: (
        Net(
            lambda m, x: m.net(features(x).transpose(1, 2)).transpose(1, 2) + x,
            net=nn.Sequential(
                *(nn.Conv1d(6, 4, 1), nn.Hardswish(), nn.ConstantPad1d((4, 0), 0.0)),
                nn.Conv1d(4, 4, 3, dilation=2, groups=4, bias=False),
                nn.Conv1d(4, 2, 3, padding="same", padding_mode="circular", groups=2),
            ),
        ),
        [WINDOW],
    ),
    "gru_stream": lambda: (Net(gru_stream, **recurrent(nn.GRU, 6, num_layers=2)), [(B, 1, 2), (2, B, 5)]),
    "lstm_stream": lambda: (Net(lstm_stream, **recurrent(nn.LSTM, 2)), [(B, 1, 2), (1, B, 5), (1, B, 5)]),
    "cell_stream": lambda: (Net(cell_stream, cell=nn.GRUCell(2, 4), out=nn.Linear(4, 2)), [(B, 2), (B, 4)]),
    "buffer_stream": lambda: (Net(buffer_stream, conv=nn.Conv1d(2, 2, 5)), [(B, 2), (B, 2, 4)]),
    "cell_loop": lambda: (Net(cell_loop, cell=nn.LSTMCell(2, 4), out=nn.Linear(4, 2)), [(B, 3, 2)]),
    "complex_layers": lambda: (
        Net(complex_layers, a=nn.Linear(13, 7), b=nn.Linear(13, 7), c=learned(7, 1), d=learned(7, 1)),
        [WINDOW],
    ),
    "complex_dtype": lambda: (Net(complex_dtype, c=learned(13, 1), d=learned(13, 1)), [WINDOW]),
    "polar": lambda: (Net(polar, gain=mlp(13, 4, 13)), [WINDOW]),
    "guarded": lambda: (Net(guarded, out=nn.Linear(65, 2)), [WINDOW]),
    "unfolded": lambda: (Net(unfolded, out=nn.Linear(6, 2)), [WINDOW]),
    "assigned": lambda: (Net(assigned, out=nn.Linear(39, 2)), [WINDOW]),
    "einsum": lambda: (Net(lambda m, x: torch.einsum("btf,tfo->bo", x, m.w), w=learned(13, 2, 2)), [WINDOW]),
    "attention": lambda: (
        Net(lambda m, x: m.attend(x, x, x)[0].mean(1), attend=nn.MultiheadAttention(4, 2, batch_first=True)),
        [(B, 3, 4)],
    ),
    "autoencoder": lambda: (Net(autoencoder, encoder=mlp(8, 8, 4), decoder=mlp(4, 8, 8)), [(B, 8)]),
    "embedded": lambda: (Net(embedded, table=nn.Embedding(8, 4), decoder=mlp(4, 8, 8)), [(B,)]),
}

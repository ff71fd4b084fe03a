"""Small Keras models with seeded random weights, none of them zero. Each builder takes the keras module."""

import zlib

import numpy as np

MODELS = {}

ACTIVATIONS = (
    *("relu", "relu6", "leaky_relu", "elu", "selu", "celu", "gelu", "silu", "mish", "tanh", "hard_tanh"),
    *("sigmoid", "hard_sigmoid", "hard_silu", "log_sigmoid", "softplus", "softsign", "tanh_shrink"),
    *("exponential", "softmax"),
)


def randomise(model, seed=0):
    rng = np.random.default_rng(seed)
    for weight in model.weights:
        shape = tuple(weight.shape)
        values = rng.uniform(0.2, 1.2, shape) / np.sqrt(np.prod(shape[:-1]))
        weight.assign(values if "variance" in weight.name else values * rng.choice([-1, 1], shape))
    return model


def random_inputs(model, rows=6, seed=0):
    """One array per input. An integer input, as for an Embedding, gets indices from 0 to 3."""
    rng = np.random.default_rng(seed)
    arrays = []
    for tensor in model.inputs:
        shape, dtype = (rows, *tensor.shape[1:]), getattr(tensor.dtype, "name", tensor.dtype)
        values = rng.integers(0, 4, shape) if "int" in dtype else rng.normal(size=shape)
        arrays.append((values + 1j * rng.normal(size=shape) if "complex" in dtype else values).astype(dtype))
    return arrays


def _model(build, name=None):
    name = name or build.__name__
    MODELS[name] = lambda keras: randomise(build(keras, keras.layers), zlib.crc32(name.encode()))
    return build


def _chain(name, shape, layers):
    _model(lambda keras, k: keras.Sequential([keras.Input(shape), *layers(k)]), name)


_chain("dense", (5,), lambda k: [k.Dense(4, "relu"), k.Dropout(0.5), k.Dense(2, use_bias=False)])
_chain("dense_per_step", (3, 2), lambda k: [k.Dense(4, "tanh"), k.SpatialDropout1D(0.5), k.Flatten()])
_chain("relu_options", (8,), lambda k: [k.Dense(8), k.ReLU(0.9, 0.1, 0.2), k.LeakyReLU(0.05), k.ELU(0.5)])
_chain("prelu", (3, 4), lambda k: [k.PReLU(), k.PReLU(shared_axes=[1])])
_chain("layer_as_activation", (4,), lambda k: [k.Dense(4, k.LeakyReLU(0.1)), k.Dense(3, k.ReLU(0.5))])
_chain("softmax_axis", (3, 4), lambda k: [k.Dense(2), k.Softmax(axis=1)])
_chain("conv1d", (9, 2), lambda k: [k.Conv1D(3, 3, activation="relu"), k.Conv1D(2, 4, 2, "same")])
_chain(
    "conv1d_causal",
    (8, 2),
    lambda k: [
        k.Conv1D(3, 3, padding="causal", dilation_rate=2),
        k.Conv1D(2, 2, 3, "causal", use_bias=False),
    ],
)
_chain(
    "conv2d",
    (6, 5, 2),
    lambda k: [k.Conv2D(3, (2, 3), padding="same", dilation_rate=(2, 1)), k.Conv2D(2, (3, 2), (2, 1))],
)
_chain("conv_channels_first", (2, 5, 4), lambda k: [k.Conv2D(3, 2, data_format="channels_first")])
_chain(
    "conv_grouped", (7, 4), lambda k: [k.Conv1D(6, 3, groups=2), k.Conv1D(6, 2, padding="causal", groups=6)]
)
_chain(
    "conv_depthwise",
    (9, 2),
    lambda k: [
        k.DepthwiseConv1D(3, 2, "same", 2),
        k.SeparableConv1D(3, 2, depth_multiplier=2, dilation_rate=2),
    ],
)
_chain(
    "conv_transposed",
    (3, 2),
    lambda k: [
        k.Conv1DTranspose(2, 4, 3, "same"),
        k.Conv1DTranspose(2, 2, 3, activation="tanh"),
        k.Conv1DTranspose(1, 3, use_bias=False),
        k.Conv1DTranspose(1, 3, 2, "same", output_padding=0),
    ],
)
_chain(
    "conv2d_kinds",
    (4, 3, 2),
    lambda k: [
        k.Conv2DTranspose(2, (3, 2), (2, 1)),
        k.DepthwiseConv2D(2),
        k.SeparableConv2D(2, (2, 3), 1, "same"),
    ],
)
_chain("pool1d", (9, 2), lambda k: [k.MaxPooling1D(3, 2, "same"), k.AveragePooling1D(2, padding="same")])
_chain("pool2d", (5, 6, 2), lambda k: [k.AveragePooling2D((3, 2), 1, "same"), k.MaxPooling2D()])
_chain("global_pool1d", (5, 3), lambda k: [k.GlobalAveragePooling1D(keepdims=True), k.GlobalMaxPooling1D()])
_chain("global_pool2d", (2, 3, 5), lambda k: [k.GlobalMaxPooling2D(data_format="channels_first")])
_chain(
    "reshaping1d",
    (6,),
    lambda k: [
        *(k.RepeatVector(2), k.Reshape((-1, 3)), k.Permute((2, 1)), k.ZeroPadding1D((1, 2))),
        *(k.UpSampling1D(2), k.Cropping1D((1, 0)), k.Flatten(data_format="channels_first"), k.Dense(2)),
    ],
)
_chain(
    "reshaping2d",
    (2, 3, 2),
    lambda k: [k.ZeroPadding2D(((1, 0), (0, 2))), k.UpSampling2D((2, 1)), k.Cropping2D(((1, 2), (0, 1)))],
)
_chain("batch_norm_twice", (4,), lambda k: [k.Dense(3), k.BatchNormalization(), k.BatchNormalization()])
_chain(
    "batch_norm_partial",
    (3, 4),
    lambda k: [
        k.BatchNormalization(scale=False),
        k.BatchNormalization(axis=1, center=False, epsilon=0.1),
        k.BatchNormalization(scale=False, center=False),
    ],
)
_chain("layer_norm", (3, 4), lambda k: [k.LayerNormalization(), k.LayerNormalization([1, 2], center=False)])
_chain(
    "unit_norm", (3, 4), lambda k: [k.UnitNormalization(1), k.Rescaling(2, 0.5), k.UnitNormalization([1, 2])]
)
_chain("simple_rnn", (4, 2), lambda k: [k.SimpleRNN(3, return_sequences=True), k.SimpleRNN(2, "relu")])
_chain("rnn_backwards", (4, 2), lambda k: [k.SimpleRNN(3, go_backwards=True, return_sequences=True)])
_chain("gru", (4, 2), lambda k: [k.GRU(3, return_sequences=True), k.GRU(2, use_bias=False)])
_chain(
    "gru_reset_before", (4, 2), lambda k: [k.GRU(3, reset_after=False, recurrent_activation="hard_sigmoid")]
)
_chain("lstm", (4, 2), lambda k: [k.LSTM(3, return_sequences=True, dropout=0.1), k.RNN(k.LSTMCell(2))])
_chain(
    "bidirectional",
    (3, 2),
    lambda k: [k.Bidirectional(k.GRU(2, return_sequences=True)), k.Bidirectional(k.LSTM(2), "ave")],
)
_chain(
    "time_distributed",
    (2, 4, 2),
    lambda k: [k.TimeDistributed(layer) for layer in (k.Conv1D(2, 3), k.Flatten(), k.Dense(3, "tanh"))],
)


@_model
def activations(keras, k):
    x = keras.Input((6,))
    y = k.Dense(6)(x)
    return keras.Model(x, [k.Activation(name)(y) for name in ACTIVATIONS])


@_model
def merges(keras, k):
    x, y = keras.Input((2, 3)), keras.Input((2, 3))
    z = k.Dense(3)(x)
    many = [merge()([x, y, z]) for merge in (k.Add, k.Multiply, k.Average, k.Maximum, k.Minimum)]
    dots = [k.Dot((1, 1))([z, y]), k.Dot(1, normalize=True)([k.Flatten()(z), k.Flatten()(y)])]
    return keras.Model([y, x], [*many, *dots, k.Subtract()([y, z]), k.Concatenate(1)([z, x])])


@_model
def recurrent_states(keras, k):
    x = keras.Input((3, 2))
    _, h, c = k.LSTM(2, return_state=True)(x)
    return keras.Model(x, [k.LSTM(2)(x, initial_state=[h, c]), k.GRU(2)(x, initial_state=c), c])


@_model
def autoencoder(keras, k):
    message = keras.Input((1,), dtype="int32", name="message")
    sent = k.UnitNormalization()(k.Dense(2)(k.Flatten()(k.Embedding(4, 5)(message))))
    received = k.GaussianNoise(0.3, name="channel")(sent)
    return keras.Model(message, k.Dense(4, "softmax")(k.Dense(6, "relu")(received)))


@_model
def nested(keras, k):
    """Frozen layers and batch norm reorder a nested model's weights in .h5 files."""
    core = keras.Sequential(
        [keras.Input((3,)), k.Dense(3, trainable=False), k.BatchNormalization(), k.Dense(3, name="last")],
        name="core",
    )
    a, b = keras.Input((3,)), keras.Input((3,))
    block = keras.Model([a, b], [k.Dense(3)(core(a)), k.Subtract()([a, b])], name="block")
    x, y = keras.Input((3,)), keras.Input((3,))
    first = block([y, x])
    return keras.Model([x, y], [block(first)[0], first[1]])


@_model
def shared_across_models(keras, k):
    shared = k.Dense(3, "tanh")
    left = keras.Sequential([keras.Input((3,)), shared, k.Dense(3)])
    right = keras.Sequential([keras.Input((3,)), k.Dense(3), shared, k.Dense(3)])
    x = keras.Input((3,))
    return keras.Model(x, right(left(x)))


@_model
def time_distributed_model(keras, k):
    inner = keras.Sequential([keras.Input((2,)), k.Dense(3, "relu"), k.BatchNormalization(), k.Dense(2)])
    return keras.Sequential([keras.Input((3, 2)), k.TimeDistributed(inner)])


@_model
def arithmetic_ops(keras, k):
    ops, x = keras.ops, keras.Input((4,))
    y = k.Dense(4)(x)
    envelope = ops.sqrt(ops.square(x) + y**2 + 0.1)
    outputs = [
        (2 - x) * y / 4 - (-y) ** 3,
        x / (envelope + 1) + np.array([[1.0, 2.0, 3.0, 4.0]], "float32"),
        ops.maximum(x, 0.1) + ops.minimum(x, y) + ops.abs(y) + ops.clip(y, -0.5, 0.25),
        ops.sin(x) + ops.cos(y) + ops.log(envelope) + ops.exp(-envelope) + ops.tanh(y) + ops.sigmoid(y),
        ops.relu(y) + ops.leaky_relu(y, 0.1) + ops.gelu(y) + ops.softmax(y),
    ]
    return keras.Model(x, outputs)


@_model
def shape_ops(keras, k):
    ops, x = keras.ops, keras.Input((4, 2))
    y = k.Dense(2)(x)
    head, tail = ops.split(y, [1], axis=1)
    outputs = [
        ops.stack([y[:, :, 0], x[..., 1], y[:, ::-1, 1]], axis=-1),
        ops.concatenate([tail, head], axis=1),
        ops.reshape(ops.transpose(y, (0, 2, 1)), (-1, 8)),
        ops.squeeze(ops.expand_dims(ops.flip(y, 1), 1), 1),
        ops.mean(y, axis=1) + ops.max(y, axis=1) + ops.sum(y, axis=(1, 2), keepdims=True)[:, 0],
    ]
    return keras.Model(x, outputs)

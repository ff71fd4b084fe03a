"""hls4ml's bit-true C simulation of ffnn18.h5, the network alone, at the least uniform width that keeps the dB.

python benchmarks/peer_hls4ml.py FOLDER
"""

import contextlib
import io
import sys

from common import FFNN18


def hls4ml_input():
    import keras

    return keras.saving.load_model(FFNN18, compile=False)


def hls4ml_compiled(model, folder):
    import hls4ml

    with contextlib.redirect_stdout(io.StringIO()):
        config = hls4ml.utils.config_from_keras_model(model, default_precision="ap_fixed<20,5>")
        converted = hls4ml.converters.convert_from_keras_model(
            model, hls_config=config, output_dir=str(folder), backend="Vitis"
        )
        converted.compile()
    return converted


if __name__ == "__main__":
    hls4ml_compiled(hls4ml_input(), sys.argv[1])

"""Reading ONNX files into float graphs. Importing this package imports `onnx`."""

from fdgen.analyzer.onnx.reader import read_network

__all__ = ["read_network"]

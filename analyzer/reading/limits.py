"""How much a model file may ask for. Each limit is checked before the memory or time is spent."""

from dataclasses import dataclass

from fdgen.analyzer.errors import InputError


@dataclass(frozen=True)
class Limit:
    most: int
    what: str

    def check(self, amount: float) -> None:
        if amount > self.most:
            raise InputError(
                f"the file exceeds fdgen's limit of {self.most:,} {self.what}; use a smaller one"
            )


ARCHITECTURE_BYTES = Limit(8 << 20, "bytes of architecture")
ARRAY_BYTES = Limit(512 << 20, "bytes of stored arrays")
COMPRESSION = Limit(100, "unpacked bytes per packed byte")
HDF5_OBJECTS = Limit(20_000, "HDF5 groups and datasets")
HDF5_CHUNKS = Limit(50_000, "HDF5 chunks")
HDF5_STRINGS = Limit(200_000, "HDF5 strings")
WEIGHTS = Limit(40_000_000, "weights")
LAYERS = Limit(2_000, "layers")
ONNX_NODES = Limit(50_000, "ONNX nodes")
FOLDED_VALUES = Limit(100_000_000, "values computed from constants")
NESTING = Limit(16, "levels of nesting")
OPERATIONS = Limit(30_000, "graph operations")
VALUES = Limit(30_000_000, "intermediate values per sample")

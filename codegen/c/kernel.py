"""A generated C kernel, compiled and called from Python."""

import copy
import ctypes
import tempfile
from collections.abc import Mapping
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from fdgen.analyzer.arrays import Array
from fdgen.analyzer.errors import InputError
from fdgen.analyzer.fixed.adaptation import OCTAVES
from fdgen.analyzer.fixed.graph import FixedGraph
from fdgen.analyzer.fixed.image import from_bytes
from fdgen.analyzer.fixed.words import to_complex
from fdgen.codegen import tools
from fdgen.codegen.c.emit import MAX_DELAY, PATHS, emit_c
from fdgen.codegen.folder import read_folder
from fdgen.codegen.interface import Interface
from fdgen.codegen.text import render


class Kernel:
    """One stream through the C kernel of a generated folder. `name` picks one where there are several."""

    def __init__(self, folder: str | PathLike[str], name: str | None = None) -> None:
        design = read_folder(Path(folder))
        kernels, self._format = design.kernels, design.image_format
        name = next(iter(kernels)) if name is None and len(kernels) == 1 else name
        if name is None or name not in kernels:
            raise InputError(f"name one of the kernels in {folder}: {', '.join(kernels)}")
        sources = {f"{name}{suffix}": Path(folder, f"{name}{suffix}").read_bytes() for suffix in (".c", ".h")}
        self._build(kernels[name], Interface.of(name, kernels[name], (), self._format), sources)

    @classmethod
    def of(cls, graph: FixedGraph, max_delay: int = MAX_DELAY) -> "Kernel":
        """For a fixed graph that is in no folder."""
        kernel, interface = cls.__new__(cls), Interface.of("k", graph)
        sources = emit_c(interface, graph)
        sources["k.h"] = f"#define K_MAX_DELAY {max_delay}\n{sources['k.h']}"
        kernel._build(graph, interface, {name: text.encode() for name, text in sources.items()})
        return kernel

    def _build(self, graph: FixedGraph, interface: Interface, sources: Mapping[str, bytes]) -> None:
        self._graph, self.interface, name = graph, interface, interface.name
        self._library = library = _compile(sources, name)
        self._init, self._select, self._process = (
            getattr(library, f"{name}_{f}") for f in ("init", "select", "process")
        )
        self._process.argtypes = [*[ctypes.c_void_p] * (1 + len(self.interface.streams)), ctypes.c_size_t]
        self._process.restype = self._init.restype = None
        self._state = ctypes.create_string_buffer(ctypes.c_size_t.in_dll(library, "fdgen_state_size").value)
        self.reset()

    def fork(self) -> "Kernel":
        """A second stream that goes on from where this one is, without compiling again."""
        other = copy.copy(self)
        other._state = ctypes.create_string_buffer(self._state.raw, len(self._state))
        return other

    def reset(self) -> None:
        """Start a new stream, on the fastest path, with the delay and coefficients that it was generated with."""
        self._init(self._state)

    def load(self, image: str | PathLike[str]) -> None:
        """Take the coefficients in an image file from `fdgen update`, from the next sample on."""
        if not self.interface.registers:
            raise InputError("this kernel's weights are not loadable; generate it with --weights loadable")
        values = from_bytes(self._graph, Path(image).read_bytes(), str(image), self._format).astype(np.int32)
        getattr(self._library, f"{self.interface.name}_load")(
            self._state, values.ctypes.data_as(ctypes.c_void_p)
        )

    def select(self, path: str) -> bool:
        """Use the portable, neon, avx2 or avx512 path. False if this processor lacks it."""
        names = [p.name for p in PATHS]
        if path not in names:
            raise InputError(f"there is no path {path!r}; choose one of {', '.join(names)}")
        return bool(self._select(self._state, names.index(path)))

    @property
    def path(self) -> str:
        """The path in use: portable, neon, avx2 or avx512."""
        return PATHS[self._library.fdgen_path_in(self._state)].name

    def set_delay(self, samples: int) -> None:
        """Offset a canceller's calibrated delay: a positive number delays tx more, a negative one delays rx."""
        name, limit = self.interface.name, ctypes.c_long.in_dll(self._library, "fdgen_delay_limit").value
        if limit < 0:
            raise InputError(
                f"{name} has no delay to set; if it is a canceller of an earlier release, run fdgen generate again"
            )
        if not isinstance(samples, int | np.integer) or abs(int(samples)) > limit:
            raise InputError(
                f"the delay offset must be a whole number from {-limit} to {limit}, not {samples!r}; "
                f"for more, raise {name.upper()}_MAX_DELAY in {name}.h"
            )
        getattr(self._library, f"{name}_set_delay")(self._state, int(samples))

    def freeze(self, frozen: bool = True) -> None:
        """Hold an adaptive filter's taps, or let them move again. Every control counts from the end of the block."""
        self._control("freeze")(self._state, int(bool(frozen)))

    def restore(self) -> None:
        """Return an adaptive filter to its calibrated taps and its first step."""
        self._control("restore")(self._state)

    def set_step(self, octave: int | None) -> None:
        """Fix an adaptive filter's step at an octave like those of `step`, or with None let it vary again."""
        setter = self._control("set_step")
        if octave is not None and octave not in range(1, OCTAVES):
            raise InputError(f"a fixed step is a whole octave from 1 to {OCTAVES - 1}, not {octave!r}")
        setter(self._state, int(octave or 0))

    @property
    def step(self) -> int:
        """The octave of an adaptive filter's next step."""
        return self._control("step")(self._state)

    @property
    def taps(self) -> Array:
        """An adaptive filter's complex taps in counts, from the shortest delay on, and last its DC offset."""
        reader, law = self._control("taps"), self.interface.adaptation
        assert law is not None
        words = np.zeros(law.taps.size, np.int16)
        reader(self._state, words.ctypes.data_as(ctypes.c_void_p))
        return to_complex(words, 1.0)

    def _control(self, name: str) -> Any:
        if not self.interface.adaptation:
            raise InputError("this kernel does not adapt; generate it with --adapt")
        return getattr(self._library, f"{self.interface.name}_{name}")

    def process(self, *inputs: Array) -> Array | list[Array]:
        """int16 words in and out, as (samples, words); inputs may also be flat. A list for several outputs."""
        streams = self.interface.inputs
        if len(inputs) != len(streams) or any(getattr(x, "dtype", None) != np.int16 for x in inputs):
            raise InputError(f"give one int16 array for each of: {', '.join(s.name for s in streams)}")
        samples = inputs[0].size // streams[0].words
        for x, stream in zip(inputs, streams):
            if x.size != samples * stream.words or (x.ndim > 1 and len(x) != samples):
                raise InputError(f"{stream.name} must have shape ({samples}, {stream.words}), not {x.shape}")
        outputs = [np.empty((samples, stream.words), np.int16) for stream in self.interface.outputs]
        arrays = [*map(np.ascontiguousarray, inputs), *outputs]
        self._process(self._state, *[array.ctypes.data for array in arrays], samples)
        return outputs[0] if len(outputs) == 1 else outputs


def _compile(sources: Mapping[str, bytes], name: str) -> ctypes.CDLL:
    tools.require("running a kernel", "cc")
    with tempfile.TemporaryDirectory(prefix="fdgen-", ignore_cleanup_errors=True) as directory:
        scratch = Path(directory)
        for file, content in sources.items():
            (scratch / file).write_bytes(content)
        (scratch / "0.c").write_text(render("c/binding", name=name))
        succeeded, output = tools.run(
            [*tools.command("cc"), "-O2", "-shared", "-fPIC", "0.c", "-o", "0.so"], scratch
        )
        if not succeeded:
            raise InputError(
                f"{name}.c does not compile ({tools.first_error(output)}); run fdgen generate again"
            )
        return ctypes.CDLL(str(scratch / "0.so"))

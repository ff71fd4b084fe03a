"""Samples a second through the GNU Radio block, with the whole flowgraph on one core. Needs GNU Radio 3.10.

python benchmarks/flowgraph.py [FOLDER]    a canceller named k; by default one is made from ffnn18.h5
"""

import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from common import CAPTURE, FFNN18, row, start_table, use_one_core

import fdgen

FLOWGRAPH = """
import sys, time, k_gnuradio
from gnuradio import blocks, gr
kind, batch, samples = sys.argv[1], int(sys.argv[2]), 10_000_000
size, kernel, rates = 4 if kind == "int16" else 8, k_gnuradio.Block(kind, batch=batch), []
for _ in range(3):
    top, head = gr.top_block(), blocks.head(size, samples)
    sources = blocks.null_source(size), blocks.null_source(size)
    head.set_min_output_buffer(0, 2 * batch)
    top.connect(sources[0], (kernel, 0))
    top.connect(sources[1], (kernel, 1))
    top.connect(kernel, head, blocks.null_sink(size))
    start = time.process_time()
    top.run()
    rates.append(samples / (time.process_time() - start) / 1e6)
    top.disconnect_all()
print(max(rates))
"""


def main(folder):
    python = Path(shutil.which("grcc")).read_text().splitlines()[0].removeprefix("#!").split()
    start_table("streams", "MS/s, batch 65,536", "MS/s, batch 1")
    for kind in ("int16", "float32"):
        commands = ([*python, "-c", FLOWGRAPH, kind, batch] for batch in ("65536", "1"))
        row(kind, *(float(subprocess.check_output(words, cwd=folder).split()[-1]) for words in commands))


if __name__ == "__main__":
    if not shutil.which("grcc"):
        sys.exit("needs GNU Radio; on Debian or Ubuntu: sudo apt-get install gnuradio")
    use_one_core()
    with tempfile.TemporaryDirectory() as scratch:
        if not sys.argv[1:]:
            fdgen.generate(FFNN18, CAPTURE, scratch, name="k", target="cpu")
        main(sys.argv[1] if sys.argv[1:] else scratch)

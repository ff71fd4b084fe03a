"""Every benchmark in turn, as Markdown. Needs the `bench` extra, yosys and ../shared; takes about two hours."""

import subprocess
import sys
from pathlib import Path

SCRIPTS = (
    "speed",
    "envelope",
    "adaptation",
    "area",
    "codec",
    "folding",
    "estimates",
    "clock",
    "core",
    "flowgraph",
    "commands",
    "training",
    "explore",
    "limits",
)

if __name__ == "__main__":
    for name in sys.argv[1:] or SCRIPTS:
        print(f"\n## {name}", flush=True)
        subprocess.run([sys.executable, Path(__file__).with_name(f"{name}.py")], check=True)

"""The commands and the Python that the manual shows do run."""

import re
import shlex
import subprocess
from importlib import import_module
from pathlib import Path

import numpy as np
import pytest

import fdgen
from fdgen.analyzer.captures import read_capture
from fdgen.analyzer.fixed.words import to_words
from fdgen.cli import cli as group

ROOT = Path(__file__).parents[2]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
# These take minutes at their real size, and have tests of their own at a small one: here they are only parsed.
SLOW = ("demo", "train", "explore", "reproduce")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = "".join(blocks(page, "sh")).replace("\\\n", " ").splitlines()
    return [words for line in lines if (words := shlex.split(line, comments=True))]


@pytest.fixture
def desk(shared, testbed_file, tmp_path, monkeypatch, needs):
    """A folder with the files that the manual speaks of."""
    needs("cc", "make")
    links = {
        "model.h5": shared / "models/cancellers/ffnn18.h5",
        "autoencoder.h5": shared / "models/public/autoencoder22.h5",
        "capture.mat": testbed_file,
        "today.mat": testbed_file,
        "examples": ROOT / "examples",
    }
    for name, target in links.items():
        (tmp_path / name).symlink_to(target)
    capture = read_capture(testbed_file)
    for name, signal, scale in (("tx", capture.tx, 8192), ("rx", capture.rx, 32768)):
        to_words(signal, scale).tofile(tmp_path / f"{name}.sc16")
    np.save(tmp_path / "X.npy", np.random.default_rng(0).normal(0, 0.7, (3000, 26)))
    monkeypatch.chdir(tmp_path)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_every_command_parses(page):
    for words in commands(page):
        if words[0] == "fdgen":
            group.get_command(None, words[1]).make_context(words[1], words[2:])
    for link in re.findall(r"\]\((?!http)([^)#]+)", page.read_text()):
        assert (page.parent / link).exists()


@pytest.mark.parametrize(
    "name",
    [
        "README",
        "docs/adaptation",
        "docs/c",
        "docs/cancellers",
        "docs/codecs",
        "docs/cost",
        "docs/envelope",
        "docs/hardware",
    ],
)
def test_the_commands_run(name, desk, cli, needs, short_search):
    for words in commands(ROOT / f"{name}.md"):
        needs(*["yosys"] * ("synth" in words))
        if words[0] == "fdgen" and words[1] not in SLOW:
            status, _, err = cli(*words[1:])
            assert status == 0, f"{words}: {err}"
        elif words[0] in ("cc", "./sdr_loop"):
            subprocess.run(words, check=True)


def test_the_python_runs(desk, short_search):
    names = {}
    exec("".join(blocks(ROOT / "docs/python.md", "python")), names)
    assert names["residual"].shape == (1000, 2) and names["estimate"].shape == (4, 2)


def test_the_cost_table_is_true():
    rows = re.findall(
        r"^\| `(\S+)` \| ([\d,]+) \| [\d,]+ \| ([\d,]+) \| ([\d,]+) \|$",
        (ROOT / "docs/cost.md").read_text(),
        re.MULTILINE,
    )
    assert len(rows) == 7
    for spec, *figures in rows:
        cost = fdgen.cost(spec)
        assert figures == [f"{cost[key]:,}" for key in ("flops", "executed_flops", "parameters")]


@pytest.mark.parametrize("name", group.list_commands(None))
def test_each_help_has_an_example_that_parses(name):
    command = import_module(f"fdgen.cli.{name}").command
    example = shlex.split(command.epilog.split(f"fdgen {name}")[1].splitlines()[0])
    assert command.make_context(name, example).params and callable(getattr(fdgen, name))

"""Fixtures for what a fresh clone may lack. Under CI nothing may be lacking, so a skip fails there."""

import os
from dataclasses import replace
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

os.environ.setdefault("TF_CPP_MIN_LOG_LEVEL", "3")
os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    return _fail_skip_in_ci((yield))


@pytest.hookimpl(wrapper=True)
def pytest_make_collect_report():
    return _fail_skip_in_ci((yield))


def _fail_skip_in_ci(report):
    if report.skipped and os.environ.get("CI"):
        report.outcome, report.longrepr = "failed", f"skipped in CI: {report.longrepr}"
    return report


@pytest.fixture(scope="session")
def shared():
    """The folder of real captures and models beside the checkout."""
    folder = Path(__file__).resolve().parents[2] / "shared"
    if not (folder / "models").is_dir():
        pytest.skip("needs the real captures and models in ../shared")
    return folder


@pytest.fixture(scope="session")
def testbed_file(shared):
    return shared / "captures" / "fdTestbedData20MHz10dBm.mat"


@pytest.fixture(scope="session")
def keras():
    pytest.importorskip("tensorflow", reason="needs the train extra")
    return pytest.importorskip("keras")


@pytest.fixture(scope="session")
def needs():
    """Call it with the names of programs that the test runs."""
    from fdgen.codegen.tools import missing

    def check(*programs):
        if reason := missing(*programs):
            pytest.skip(reason)

    return check


@pytest.fixture
def icarus(needs, monkeypatch):
    """Simulate with Icarus, which starts far sooner than Verilator."""
    from fdgen.codegen import tools

    needs("iverilog")
    missing = tools.missing
    monkeypatch.setattr(
        tools, "missing", lambda *names: "hidden" if "verilator" in names else missing(*names)
    )


@pytest.fixture
def short_runs(monkeypatch):
    """Give each simulator its least number of samples."""
    from fdgen.codegen import verify

    monkeypatch.setattr(verify, "_samples", lambda design, name, run: run.least)


@pytest.fixture
def short_search(monkeypatch):
    """Try few designs, for a test that is not about area. Each is made and checked as usual."""
    from fdgen.analyzer.quantise.platform import Platform
    from fdgen.analyzer.quantise.targets import Effort

    usual, effort = Platform.target.func, Effort((1, 1), (1, 1), brief_tuning=True)
    monkeypatch.setattr(Platform, "target", property(lambda self: replace(usual(self), effort=effort)))


@pytest.fixture(scope="session")
def radio():
    """A short simulated capture, and a small canceller trained on it."""
    from fdgen.reference_models.demo import train_small_network
    from fdgen.reference_models.testbed import simulate

    capture = simulate(samples=8192, seed=5)
    return capture, train_small_network(capture, taps=7, width=6, steps=120)


@pytest.fixture(scope="session")
def radio_files(radio, tmp_path_factory):
    """The same as a model file and a capture file."""
    import numpy as np

    from fdgen.api.models import save_canceller

    capture, canceller = radio
    folder = tmp_path_factory.mktemp("radio")
    save_canceller(folder / "model.h5", canceller)
    np.savez(folder / "capture.npz", tx=capture.tx, rx=capture.rx)
    return folder / "model.h5", folder / "capture.npz"


@pytest.fixture
def cli(capsys):
    """Run a command in this process: its exit status, standard output and standard error."""
    from fdgen.cli import main

    def run(*arguments):
        with pytest.raises(SystemExit) as exit_:
            main([str(argument) for argument in arguments])
        return exit_.value.code or 0, *capsys.readouterr()

    return run

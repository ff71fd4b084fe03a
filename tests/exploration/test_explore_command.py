"""`fdgen explore` as a user runs it, on a short simulated capture."""

import json
import shutil
import signal
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import h5py
import numpy as np
import pytest

import fdgen
from fdgen.explorer import search, space
from fdgen.explorer.structures import Structure
from fdgen.explorer.tasks import SpecTask
from fdgen.reference_models.specs import parse_spec
from fdgen.reference_models.testbed import simulate

ASK = {"min_db": 42.0, "families": "gmp,linear,poly", "taps": 7}
CAPTURE = simulate(samples=3000, seed=2)


def arguments(capture, output, **changes):
    options = {"capture": capture, "output": output, **ASK, **changes}
    return ["explore", *(f"--{name.replace('_', '-')}={value}" for name, value in options.items())]


def written(folder):
    return {path.relative_to(folder): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def capture_file(tmp_path_factory):
    path = tmp_path_factory.mktemp("capture") / "capture.npz"
    np.savez(path, tx=CAPTURE.tx, rx=CAPTURE.rx)
    return path


@pytest.fixture(scope="module")
def explored(capture_file, tmp_path_factory):
    folder = tmp_path_factory.mktemp("explored")
    return folder, fdgen.explore(capture_file, folder / "model.h5", jobs=1, **ASK)


@pytest.fixture
def resumed(explored, tmp_path):
    """An output beside finished work."""
    shutil.copytree(explored[0] / "model_work", tmp_path / "model_work")
    return tmp_path / "model.h5"


def test_every_point_of_the_front_is_a_file_with_the_figures_given(explored):
    folder, result = explored
    assert result.met and len(result.front) > 5
    assert {Path(point["output"]) for point in result.front} == set((folder / "model_front").iterdir())
    for point in (result, *result.front):
        model = fdgen.load(point["output"])
        assert fdgen.cost(model).executed_flops == point["executed_flops"]
        assert model.canceller.score(CAPTURE) == pytest.approx(
            (point["training_db"], point["cancellation_db"])
        )
        reaches = min(point["training_db"], point["validation_db"]) >= result.min_db + result.margin_db
        assert reaches == (point["executed_flops"] >= result.executed_flops)


def test_the_page_stands_alone_and_marks_the_papers_models(explored):
    page = Path(explored[1].report).read_text()
    assert page.count("<figure>") == 3 and ">poly:5</text>" in page
    assert "http" not in page.replace("http-equiv", "") and "<script" not in page


def test_the_test_part_has_no_say(explored, resumed):
    rx = CAPTURE.rx.copy()
    rx[2700:] *= 1.05
    result = fdgen.explore(replace(CAPTURE, rx=rx), resumed, jobs=1, **ASK)
    assert result.tasks_computed == 0 and not result.met
    assert resumed.read_bytes() == Path(explored[1].output).read_bytes()


def test_the_command_prints_json_or_a_table(cli, capture_file, explored, resumed):
    status, out, _ = cli(*arguments(capture_file, resumed), "--json")
    assert status == 0 and json.loads(out)["cancellation_db"] == explored[1].cancellation_db
    status, out, _ = cli(*arguments(capture_file, resumed))
    assert status == 0 and out.count("chosen") == 1 and f"{explored[1].executed_flops} FLOPs executed" in out


def test_a_new_front_replaces_the_old_and_spares_other_files(capture_file, resumed):
    first = fdgen.explore(capture_file, resumed, **ASK)
    folder = Path(first.front[0]["output"]).parent
    mine = {folder / "flops_1.h5", folder / "kept.h5"}
    (folder / "flops_1.h5").write_text("notes")
    shutil.copy(resumed, folder / "kept.h5")
    second = fdgen.explore(capture_file, resumed, **ASK | {"families": "poly"})
    assert set(folder.iterdir()) == mine | {Path(point["output"]) for point in second.front}


def test_an_unreachable_ask_gives_the_best_and_the_noise_floor(resumed):
    with pytest.raises(
        fdgen.UnreachableError, match=r"best reached is 4\d\.\d\d dB.*noise floor is at 4[78]\.\d\d dB"
    ):
        fdgen.explore(CAPTURE, resumed, **ASK | {"min_db": 60})
    assert not resumed.exists()


def test_validation_may_fall_short_by_its_own_error_where_nothing_does_better(tmp_path):
    rx = CAPTURE.rx.copy()
    rx[2500:2700] += 0.4 * CAPTURE.noise[:200]  # an unlucky stretch
    options = {"output": tmp_path / "model.h5", "families": "poly", "taps": 7, "jobs": 1}
    best = fdgen.explore(replace(CAPTURE, rx=rx), min_db=30, **options).front[-1]
    ask = best["validation_db"] + 0.05
    assert fdgen.explore(replace(CAPTURE, rx=rx), min_db=ask, **options).training_db >= ask
    with pytest.raises(fdgen.UnreachableError):
        fdgen.explore(replace(CAPTURE, rx=rx), min_db=ask, margin=0, **options)


@pytest.mark.parametrize(
    ("changes", "complaint"),
    [
        ({"min_db": "nan"}, "--min-db"),
        ({"margin": -1}, "--margin"),
        ({"families": "volterra"}, "--families"),
        ({"taps": 0}, "--taps"),
        ({"jobs": 0}, "--jobs"),
        ({"jobs": 2, "scheduler": "unused"}, "--jobs does not apply"),
    ],
)
def test_bad_options_are_refused_by_name(cli, capture_file, tmp_path, changes, complaint):
    status, _, error = cli(*arguments(capture_file, tmp_path / "model.h5", **changes))
    assert status == 2 and complaint in error and error.count("\n") == 1
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["model.h5", "model.html", "model_front", "model_work"])
def test_a_users_own_file_is_refused_before_the_search(capture_file, tmp_path, name):
    (tmp_path / name).write_text("mine")
    with pytest.raises(fdgen.InputError, match=name):
        fdgen.explore(capture_file, tmp_path / "model.h5", **ASK)
    assert written(tmp_path) == {Path(name): b"mine"}


def test_damaged_work_is_named(capture_file, resumed):
    damaged = min((resumed.parent / "model_work").iterdir())
    damaged.write_bytes(damaged.read_bytes()[:100])
    with pytest.raises(fdgen.InputError, match=f"{damaged.name} is damaged"):
        fdgen.explore(capture_file, resumed, **ASK)


def test_a_killed_search_resumes_on_two_processes_with_the_same_bytes(capture_file, explored, tmp_path):
    command = [sys.executable, "-m", "fdgen", *arguments(capture_file, tmp_path / "model.h5", jobs=1)]
    with subprocess.Popen(command, stderr=subprocess.PIPE, text=True) as process:
        next(line for line in process.stderr if line.startswith("4 of 6"))
        process.kill()
    assert process.returncode == -signal.SIGKILL
    result = fdgen.explore(capture_file, tmp_path / "model.h5", jobs=2, **ASK)
    assert result.tasks_reused >= 4 and result.tasks_computed == 6 - result.tasks_reused > 0
    assert written(tmp_path) == written(explored[0])


def test_a_dask_cluster_gives_the_same_bytes(capture_file, explored, tmp_path):
    distributed = pytest.importorskip("distributed", reason="needs the cluster extra")
    local = {
        "host": "127.0.0.1",
        "dashboard_address": None,
        "scheduler_kwargs": {"dashboard_address": "127.0.0.1:0"},
    }
    with distributed.LocalCluster(n_workers=1, threads_per_worker=2, **local) as cluster:
        result = fdgen.explore(
            capture_file, tmp_path / "model.h5", scheduler=cluster.scheduler_address, **ASK
        )
        assert cluster.scheduler.n_tasks >= result.tasks_computed == 6
    assert written(tmp_path) == written(explored[0])


def test_without_dask_the_message_gives_the_install_command(capture_file, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "distributed", None)
    with pytest.raises(fdgen.InputError, match=r'pip install "\.\[cluster\]"'):
        fdgen.explore(capture_file, tmp_path / "model.h5", scheduler="unused", **ASK)


def test_without_tensorflow_the_default_leaves_the_networks_out(monkeypatch):
    monkeypatch.setitem(sys.modules, "tensorflow", None)
    assert space.SearchSpace().searched == ("cascade", "gmp", "hybrid", "linear", "poly")


def test_a_network_of_the_paper_can_be_chosen(keras, tmp_path):
    result = fdgen.explore(CAPTURE, tmp_path / "model.h5", min_db=38, families="ffnn", taps=7, jobs=1)
    assert result.model == "ffnn:18" and fdgen.load(result.output).canceller.score(CAPTURE)[1] > 38


@pytest.mark.parametrize(("min_db", "is_trained"), [(30, False), (38, True)])
def test_a_default_search_trains_a_network_only_if_it_could_win(
    keras, tmp_path, monkeypatch, min_db, is_trained
):
    monkeypatch.setitem(space._STRUCTURES, "flops", ())
    monkeypatch.setattr(space, "_SPECS", ("ffnn:18", "linear"))
    result = fdgen.explore(CAPTURE, tmp_path / "model.h5", min_db=min_db, taps=7, jobs=1)
    assert result.model == ("ffnn:18" if is_trained else "linear")
    assert result.tasks_computed == 1 + is_trained
    assert any("untrained" in note for note in result.notes) != is_trained
    assert space.SearchSpace().least_cost(SpecTask(parse_spec(result.model, 7), ())) == (
        result.executed_flops if is_trained else 0
    )


def test_generate_emits_the_design_that_was_priced(tmp_path, monkeypatch, needs):
    needs("cc")
    monkeypatch.setitem(space._STRUCTURES, "luts", (Structure("projections3", mixer=True),))
    monkeypatch.setattr(search, "_FINALIST_SLACKS_DB", ((0.7,),))
    monkeypatch.setattr(search, "_OTHER_GOALS_DB", (-5.0,))
    monkeypatch.setattr(search, "_DRAWS", 4)
    result = fdgen.explore(
        CAPTURE, tmp_path / "model.h5", min_db=42, minimize="luts", families="cascade", jobs=1
    )
    assert result.training_db >= 42 and "Word lengths" in Path(result.report).read_text()
    for point in (result.front[0], result):
        made = fdgen.generate(point["output"], CAPTURE, tmp_path / "kernel", name="kernel")
        assert made.hardware["kernel"]["luts"] == point["luts"]
        assert made.fixed_db == pytest.approx(point["cancellation_db"])
    assert fdgen.verify(tmp_path / "kernel", backends=["c"]).passed
    assert (result.envelope, made.max_loss) == ("band", result.max_loss)
    assert made.envelope_loss_db <= 5 * made.max_loss
    for other in {"envelope": "capture"}, {"drive_margin": 6}:
        assert fdgen.generate(result.output, CAPTURE, tmp_path / "other", **other).max_loss == 0.1


def test_word_lengths_in_a_format_1_file_serve_the_capture_envelope_alone(radio_files, tmp_path):
    model, capture = radio_files
    small = fdgen.generate(model, capture, tmp_path / "small", envelope="capture", max_loss=0.3)
    stored = {"graph": json.loads((tmp_path / "small/model_model.json").read_text()), "max_loss": 0.3}
    with h5py.File(old := shutil.copy(model, tmp_path), "a") as file:
        file["fdgen"].attrs["format"] = 1
        file["fdgen/quantised"] = np.frombuffer(json.dumps(stored).encode(), np.uint8)
    reused = fdgen.generate(old, capture, tmp_path / "reused", envelope="capture")
    assert reused.hardware == small.hardware and reused.max_loss == 0.3
    assert fdgen.generate(old, capture, tmp_path / "anew").max_loss == 0.1


def test_the_real_capture_takes_few_flops(testbed_file, tmp_path):
    for min_db, most in (44.45, 200), (45.3, 600):
        result = fdgen.explore(testbed_file, tmp_path / "model.h5", min_db=min_db, families="gmp", jobs=1)
        assert result.met and result.executed_flops <= most

import dataclasses
import hashlib
import os

import pytest

from mammo_infer import Model
from mammo_infer.analysis.board.check import agrees, check_board
from mammo_infer.analysis.board.drawn import draw_mammogram
from mammo_infer.analysis.board.timing import interleaved
from mammo_infer.domain.errors import UsageError
from mammo_infer.engines.onnx import onnxruntime


def test_the_drawing_whose_answer_bundles_store_never_changes():
    assert hashlib.sha256(draw_mammogram().astype("<u2").tobytes()).hexdigest()[:16] == "9c8541de5af2db4c"


@pytest.mark.parametrize("engine", ["litert", "onnx"])
def test_the_known_answer_holds_and_each_stage_is_timed(infer, png, engine):
    done = infer("--benchmark", png, "--json", "--engine", engine)
    [report] = done.results
    assert (done.returncode, report["is_sound"]) == (0, True)
    assert {"whole job", "read", "find masses", "classify one mass"} <= set(report["milliseconds"][str(png)])


def test_a_board_that_computes_wrongly_is_caught(model, png):
    def garbled(**inputs):
        return model.masses.features.network(**inputs | {"patch": -inputs["patch"]})

    broken = model.with_masses(features=dataclasses.replace(model.masses.features, network=garbled))
    report = check_board(broken, "mammogram", [png])
    assert not report.is_sound
    assert "WRONG" in str(report)


def test_a_refused_file_is_not_timed(model, tmp_path):
    with pytest.raises(UsageError, match="can't be timed: no such file"):
        check_board(model, "mammogram", [tmp_path / "absent.dcm"])


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_provider_that_fails_to_start_never_falls_back_to_the_cpu(monkeypatch):
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: ["CUDAExecutionProvider"])
    with pytest.raises(UsageError, match="did not start"):
        Model.load(engine="onnx", providers=["cuda"])


def test_onnx_runtime_keeps_no_telemetry(infer, png, tmp_path):
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    assert infer(png, "--engine", "onnx", env=environment).returncode == 0
    assert not list(tmp_path.iterdir())


def test_timed_calls_take_turns():
    calls = []
    times = interleaved({name: lambda name=name: calls.append(name) for name in "ab"}, rounds=2)
    assert calls == list("ababab")
    assert set(times["a"]) == {"median", "p95"}


@pytest.mark.parametrize(("engine", "tolerance"), [("litert", 0.02), ("onnx", 0.05)])
def test_each_engine_has_its_own_tolerance(engine, tolerance):
    assert [agrees({"mass": 0.5 + tolerance + more}, {"mass": 0.5}, engine) for more in (-1e-3, 1e-3)] == [True, False]

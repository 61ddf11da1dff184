"""A student that learns from outside teachers, and one that a search fits to a budget."""

import json
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from msgspec import structs, to_builtins
from onnx_models import write_onnx

from mammo_export.data.cases import read_cases
from mammo_export.data.store import labels_of, load_lesions
from mammo_export.evaluation.search_report import pareto_front
from mammo_export.metrics.statistics import auc
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.costs import Board, read_profile
from mammo_export.optimizers.optimizer import Problem
from mammo_export.runner.plan import StartingPoint, plan
from mammo_export.runner.recipe_files import read_recipe
from mammo_export.stages import STAGES, search_fusion
from mammo_export.stages.rewiring import with_budget, with_teachers
from mammo_export.training.designs import Designs
from mammo_export.training.scoring import logits_by_set
from mammo_export.workspace.errors import RecipeError
from mammo_infer.domain.errors import UsageError
from mammo_infer.parts.bundle import Bundle

TINY = Path(__file__).parents[1] / "tiny.toml"


@pytest.fixture(scope="module")
def board(infer, tmp_path_factory):
    file = tmp_path_factory.mktemp("board") / "board.json"
    file.write_text(infer("--benchmark", "--json", "--threads", "1").stdout, "utf-16")  # as PowerShell redirects it
    return file


def planned(name, manifest, start=StartingPoint()):  # noqa: B008
    return plan(read_recipe(name), name, read_cases([manifest]), start, STAGES)[0].recipe


def test_the_student_follows_its_outside_teachers_even_against_the_labels(export, manifest, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(f"""extends = '{TINY}'
        without = ["scope", "finder", "finder-int8", "search", "refit", "head"]
        [stages]
        preprocessing = {{ nlm = [], context = 1 }}
        student = {{ backbone = "small_cnn", width = 4, soft_share = 1, epochs = 60, fusion_learning_rate = 5e-3 }}
        qat = {{ inputs.student = "student", epochs = 0 }}
        verify.inputs.student = "student"
        """)
    contrary = [write_onnx(tmp_path / f"{number}.onnx", classes=(weight,)) for number, weight in enumerate((-3, 0.5))]
    teachers = [word for file in contrary for word in ("--teacher", file)]
    feeding = ["--mean", "0.6", "--std", "0.25", "--context", "1"]
    done = export("run", recipe, *teachers, *feeding, "--data", manifest, "--out", run := tmp_path / "run")
    assert done.returncode == 0, done.stderr
    assert "0.onnx is near chance or below" in done.stderr
    assert not list(run.glob("stages/teacher-*"))
    assert "distilled from 1.onnx" in (run / "bundle/MODEL_CARD.md").read_text()
    lesions = load_lesions(next(run.glob("stages/views-*")), ["held-out"])
    logits = logits_by_set(Classifier.load(next(run.glob("stages/student-*"))), lesions)["image"]
    assert auc(labels_of(lesions), logits) < 0.25


@pytest.mark.parametrize("name", ["mammogram", "cbis-ddsm", "whole-image", "sso-distillation", "efficientnet-lightgbm"])
def test_each_recipe_takes_teachers_and_a_budget_together(name, manifest, board):
    recipe = with_budget(with_teachers(planned(name, manifest)), budget_ms=1e3, board=to_builtins(read_profile(board)))
    kinds = {stage.name: stage.kind for stage in recipe.stages}
    assert "teacher" not in kinds
    assert recipe.about["name"] != "mammogram"
    assert "search-fusion" not in kinds.values()
    assert {"teachers", "design"} <= {*recipe["bundle"].inputs.values()}
    students = [each for each in recipe.expanded().stages if each.kind == "train-classifier"]
    assert {recipe.expanded().origin(each).inputs["preprocessing"] for each in students} == {"design"}  # in every fold
    assert not any(each.settings.frozen or each.settings.trainable != "all" for each in students)
    assert all("soft_labels" in each.inputs for each in students)


def test_options_that_a_run_would_not_use_are_refused(manifest):
    with pytest.raises(RecipeError, match="--teacher would not be used"):
        with_teachers(planned("annealing-svm", manifest))
    with pytest.raises(RecipeError, match="none to fit to a budget"):
        with_budget(planned("mammogram", manifest, StartingPoint("mammogram")), budget_ms=5)


@pytest.mark.parametrize("budget", [("--budget-ms", "0.001"), ("--budget-mb", "0.01")])
def test_a_budget_that_nothing_fits_is_refused_before_any_work(export, manifest, board, tmp_path, budget):
    done = export("run", "mammogram", *budget, "--board", board, "--data", manifest, "--out", tmp_path / "run")
    assert (done.returncode, "no student fits the budget: the smallest would take" in done.stderr) == (1, True)
    assert not (tmp_path / "run").exists()


def test_a_file_that_is_no_profile_is_refused(board, tmp_path):
    stored = json.loads(board.read_bytes())
    for text in ("Model: mammogram", "{}", json.dumps({"profile": stored["profile"] | {"layers": []}})):
        (tmp_path / "board.json").write_text(text)
        with pytest.raises(UsageError, match="--benchmark --json"):
            read_profile(tmp_path / "board.json")


def test_every_point_becomes_a_student_within_the_budget_and_a_slower_board_gets_a_smaller_one(board):
    profile = read_profile(board)
    slower = structs.replace(profile, layers=[(layer, 4 * one, 4 * other) for layer, one, other in profile.layers])
    free = Designs(["mobilenet_v2"], [64, 96, 128], Board(profile), ["nlm"], 4, 0.2, np.inf, 1.5)
    fast = replace(free, max_milliseconds=5 * free.costs(free.smallest("mobilenet_v2"))[0])
    problem, rng = Problem([*free.bounds, *search_fusion.BOUNDS], 1, 0), np.random.default_rng(0)
    points, work = [problem.draw(rng) for _ in range(20)], []
    for designs in (fast, replace(fast, board=Board(slower))):
        assert all(designs.fits(designs.at(point)) for point in points)
        work.append(np.mean([free.costs(designs.at(point))[0] for point in points]))
    assert work[1] < work[0]


def test_the_search_makes_a_bundle_within_its_budget_and_a_report(export, manifest, board, tmp_path):
    (recipe := tmp_path / "recipe.toml").write_text(f"""extends = '{TINY}'
        without = ["scope", "finder", "finder-int8", "refit", "head"]
        [stages]
        preprocessing = {{ size = 40, nlm = [] }}
        teacher.epochs = 30
        student.epochs = 40
        search = {{ solutions = 1, generations = 1, copies = 1, epochs = 10 }}
        qat = {{ inputs.student = "search", epochs = 0 }}
        verify.inputs.student = "search"
        """)
    done = export(
        "run", recipe, "--budget-mb", 0.36, "--board", board, "--data", manifest, "--out", run := tmp_path / "run"
    )
    assert done.returncode == 0, done.stderr
    trials, bundle = json.loads((run / "search.json").read_text()), Bundle.open(run / "bundle")
    assert [trial["optimizer"] for trial in trials] == ["sso"] * 2 + ["random"] * 2
    chosen, part = bundle.index.results["training"]["design"]["student"], bundle.mass_parts["features"]
    assert chosen["fitness"] == max(trial["fitness"] for trial in trials)
    assert (part.spec["patch"]["size"], part.spec["layout"]["width"]) == (chosen["size"], chosen["width"])
    assert len(part.read("tflite")) <= 0.36e6
    assert "Pareto front" in (run / "search.html").read_text()
    assert "students" in (run / "bundle/MODEL_CARD.md").read_text()


def test_the_pareto_front_holds_what_nothing_beats():
    trials = [
        {"milliseconds": time, "fitness": score} for time, score in ((3, 0.9), (1, 0.6), (1, 0.7), (2, 0.7), (4, 0.8))
    ]
    assert pareto_front(trials) == [trials[2], trials[0]]

"""Calibration on pooled out-of-fold scores."""

import json
from dataclasses import replace

import pytest

from mammo_export.data.cases import read_cases, save_cases
from mammo_export.data.roles import DEALT_FILE, Shares, assign_roles
from mammo_export.data.store import load_images
from mammo_export.runner.recipe import check_recipe
from mammo_export.runner.recipe_files import Changes, read_recipe
from mammo_export.stages import STAGES
from mammo_export.stages.split import SplitPatients
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.opening import stages_behind
from mammo_infer.parts.bundle import Bundle

TWO_FOLDS = Changes(stages={"split": {"folds": 2}})
TINY = """
extends = "lesion"
without = ["teacher", "search", "refit"]
stages.split.folds = 2
stages.views.size = 384
stages.preprocessing = { size = 32, nlm = [], clahe = [2] }
stages.student = { backbone = "small_cnn", width = 8, epochs = 80, learning_rate = 3e-3, side_tasks = 1 }
stages.qat = { epochs = 0, inputs.student = "student" }
stages.head.min_rows_in_leaf = 5
stages.verify.inputs.student = "student"
"""


def unfolded(*modes):
    written = read_recipe("mammogram").changed(TWO_FOLDS)
    for mode in modes:
        written = written.changed(written.modes[mode])
    return check_recipe(written, "folded", STAGES).expanded()


@pytest.mark.parametrize("modes", [(), ("fine-tune",)])
def test_no_weights_cross_from_one_fold_to_another(modes):
    recipe = unfolded(*modes)

    def views_behind(name):
        inputs = {role: source for role, source in recipe[name].inputs.items() if role not in ("preprocessing", "base")}
        return {inputs.pop("views").replace("tissue", "views")}.union(*map(views_behind, inputs.values()))

    for name in ("qat", "finder-int8"):
        assert views_behind(name) == {"views@all"}
        assert [views_behind(f"{name}@{fold}") for fold in (1, 2)] == [{"views@1"}, {"views@2"}]
    assert recipe[recipe["calibration"].inputs["folds"]].inputs == {
        f"{role}@{fold}": f"{source}@{fold}"
        for role, source in (("views", "views"), ("network", "qat"), ("finder", "finder-int8"))
        for fold in (1, 2)
    }
    assert not {"scope@1", "preprocessing@1", "head@1"} & {stage.name for stage in recipe.stages}


def test_one_finder_trains_once_and_without_the_held_out_patients():
    written = read_recipe("mammogram").changed(Changes(stages={"split": {"folds": 2, "one_finder": True}}))
    recipe = check_recipe(written, "folded", STAGES).expanded()
    assert [recipe[name].inputs["views"] for name in ("finder", "finder-int8", "qat")] == [
        "views",
        "views",
        "views@all",
    ]
    assert not [stage.name for stage in recipe.stages if stage.name.startswith("finder") and "@" in stage.name]


def test_folds_mean_nothing_to_a_calibration_alone_and_are_refused_with_breast_labels():
    assert not any("@" in stage.name for stage in unfolded("calibrate-only", "breast-labels").stages)
    with pytest.raises(RecipeError, match="can't be used with breast labels"):
        unfolded("fine-tune", "breast-labels")


def test_patients_whom_the_base_has_seen_are_in_no_fold(manifest, tmp_path):
    cases = [replace(case, split="train") for case in read_cases([manifest])]
    seen = {case.patient: "fit" for case in cases[:30]}
    (tmp_path / "patients.json").write_text(json.dumps(seen))
    save_cases(tmp_path, cases)
    (out := tmp_path / "out").mkdir()
    SplitPatients(Shares(folds=5)).run(out, tmp_path, tmp_path)
    dealt = json.loads((out / DEALT_FILE).read_text())
    assert sorted(patient for fold in dealt for patient in fold) == [case.patient for case in cases[30:]]

    (tmp_path / "patients.json").write_text(json.dumps({case.patient: "fit" for case in cases[:50]}))
    with pytest.raises(DataError, match="20 folds need 20 patients with cancer"):
        SplitPatients(Shares(folds=20, held_out=0.1, validation=0.4)).run(out, tmp_path, tmp_path)


@pytest.mark.parametrize("held_out_before", [0, 10])
def test_at_least_half_of_the_new_patients_train(manifest, held_out_before):
    cases = [replace(case, split="train") for case in read_cases([manifest])]
    earlier = {case.patient: "validation" if number < 10 else "fit" for number, case in enumerate(cases[:60])}
    earlier |= {case.patient: "held-out" for case in cases[60 - held_out_before : 60]}
    roles = assign_roles(cases, Shares(), earlier)
    held_out = {patient for patient, role in roles.items() if role == "held-out"}
    assert held_out & earlier.keys() == {patient for patient, role in earlier.items() if role == "held-out"}
    assert len(held_out - earlier.keys()) == (6 if held_out_before else 10)


def test_every_patient_trains_the_bundle_and_calibrates_it_once(export, manifest, tmp_path):
    (tmp_path / "r.toml").write_text(TINY)
    done = export("run", tmp_path / "r.toml", "--data", manifest, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    bundle = Bundle.open(tmp_path / "run/bundle")
    stages, roles = stages_behind(bundle), json.loads((tmp_path / "run/patients.json").read_text())
    training = sorted(patient for patient, role in roles.items() if role != "test")

    def patients(stage, *roles):
        return sorted(image.patient for image in load_images(stages[stage], roles))

    assert "held-out" not in roles.values()
    assert patients("views@all", "fit", "validation") == training
    assert sorted(patients("views@1", "held-out") + patients("views@2", "held-out")) == training
    assert patients("views@1", "fit", "validation") == patients("views@2", "held-out")
    heads = json.loads((stages["head"] / "folds.json").read_text())
    assert sorted(patient for head in heads for patient in head["patients"]) == training
    assert bundle.index.parts["head"]["embedding"] == []
    assert f"| training | {len(training)} |" in (bundle.folder / "MODEL_CARD.md").read_text()

    export("evaluate", tmp_path / "run", "--data", tmp_path / "run/test.csv", "--out", tmp_path / "report")
    assert json.loads((tmp_path / "report/results.json").read_text())["masses"]["image"]["auc"]["value"] > 0.9

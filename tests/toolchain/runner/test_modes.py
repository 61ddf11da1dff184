"""Runs that start from a bundle, or have no boxes."""

import json
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from phantoms import write_site

from mammo_export.bundles.base import store_base
from mammo_export.data.cases import Case, read_cases, save_cases
from mammo_export.data.roles import Shares, assign_roles
from mammo_export.data.store import load_images, load_lesions
from mammo_export.data.views import ViewSettings
from mammo_export.networks.classifier import Classifier
from mammo_export.networks.finder import load_finder
from mammo_export.networks.running import as_network
from mammo_export.runner.plan import StartingPoint, plan
from mammo_export.runner.recipe_files import read_recipe
from mammo_export.stages import STAGES
from mammo_export.stages.rebuild_classifier import RebuildClassifier
from mammo_export.stages.rebuild_finder import RebuildFinder
from mammo_export.stages.views import MakeViews
from mammo_export.training.lesion_batches import LesionSampler
from mammo_export.workspace.errors import DataError, RecipeError
from mammo_export.workspace.settings import StageSettings
from mammo_infer import Model
from mammo_infer.domain.descriptors import NO_DESCRIPTORS
from mammo_infer.inputs.manifest import read_manifest
from mammo_infer.parts.bundle import Bundle

TINY = Path(__file__).parents[1] / "tiny.toml"
USUAL = {"star": "malignant", "round": "benign", "empty": "normal"}
# The opposite of what the tiny bundle learned, so that only learning can get it right.
OPPOSITE = {"star": "benign", "round": "malignant", "empty": "normal"}


@pytest.fixture(scope="module")
def base(run, tmp_path_factory):
    """Away from its run, so with nothing but its int8 weights."""
    return shutil.copytree(run / "bundle", tmp_path_factory.mktemp("base") / "bundle")


def trained(export, folder, *arguments):
    done = export("run", *arguments, "--out", folder / "run")
    assert done.returncode == 0, done.stderr
    tested = export("evaluate", folder / "run", "--data", folder / "run/test.csv", "--out", folder / "report")
    assert tested.returncode == 0, tested.stderr
    return done.stderr, Bundle.open(folder / "run/bundle"), json.loads((folder / "report/results.json").read_text())


def recipe(folder, text, extends=TINY):
    (folder / "recipe.toml").write_text(f"extends = '{extends}'\n{text}")
    return folder / "recipe.toml"


def planned(name, *manifests, start=StartingPoint()):  # noqa: B008
    run, mode = plan(read_recipe(str(name)), "r", read_cases(list(manifests)), start, STAGES)
    return {stage.name: stage.kind for stage in run.recipe.stages}, mode


def test_breast_labels_teach_the_classifier_and_leave_the_finder(export, base, tmp_path):
    site = write_site(tmp_path / "site", 120, OPPOSITE)
    longer = recipe(tmp_path, "[stages.refit]\nepochs = 50\nlearning_rate = 1e-3\nfusion_learning_rate = 2e-3")
    log, bundle, results = trained(export, tmp_path, longer, "--from", base, "--data", site)
    assert log.index("Mode: breast labels") < log.index("Estimate: about") < log.index("[1/")
    assert bundle.read("finder.tflite") == (base / "finder.tflite").read_bytes()
    before, *_, after = (each["auc"]["whole"]["value"] for each in results["side_by_side"])
    assert before < 0.7 < 0.9 < after
    assert bundle.index.classes == ["normal", "benign", "malignant"]
    assert results["images"]["three_classes"]["accuracy"]["value"] > 0.8
    assert "model-labelled" in (bundle.folder / "MODEL_CARD.md").read_text()


def test_boxes_fine_tune_both_networks_from_their_int8_weights(export, base, tmp_path):
    site = write_site(tmp_path / "site", 60, {"star": "malignant", "round": "benign"}, boxed=True)
    short = recipe(tmp_path, "[stages.refit]\nepochs = 4")
    log, bundle, results = trained(export, tmp_path, short, "--from", base, "--data", site)
    assert "Mode: lesion boxes, fine-tuning tiny" in log
    assert log.count("rebuilt from int8") == 2
    changed = {
        name
        for name in ("scope", "finder", "classifier")
        if bundle.read(f"{name}.tflite") != (base / f"{name}.tflite").read_bytes()
    }
    assert changed == {"finder", "classifier"}
    assert results["masses"]["image"]["auc"]["value"] > 0.9
    assert results["images"]["finder_sensitivity"]["1"]["value"] > 0.8


def test_calibrating_changes_nothing_else_and_takes_no_strangers_code(export, base, tmp_path):
    site = write_site(tmp_path / "site", 45, USUAL)
    log, bundle, results = trained(export, tmp_path, "--from", base, "--calibrate-only", "--data", site)
    old, new = Bundle.open(base).index.parts, bundle.index.parts
    assert "Mode: calibration only" in log
    assert {slot for slot in old if old[slot] != new[slot]} == {"calibration", "head"}
    assert new["head"] == old["head"] | {"files": {"trees": "head.json"}}
    assert all(bundle.read(name) == (base / name).read_bytes() for name in bundle.checksums if name != "bundle.json")
    assert set(json.loads((tmp_path / "run/patients.json").read_text()).values()) == {"held-out", "test"}
    assert results["images"]["auc"]["value"] > 0.9


def test_whole_images_in_three_classes(export, infer, tmp_path):
    site = write_site(tmp_path / "site", 120, {"star": "benign", "round": "malignant", "empty": "normal"})
    text = """without = ["kept-scope", "refit"]
        [stages]
        preprocessing.size = 48
        student = { backbone = "small_cnn", width = 8, pretrained = false, epochs = 50, learning_rate = 2e-3 }
        qat = { inputs.student = "student", epochs = 0 }
        verify = { inputs.student = "student", min_correlation = 0.9 }"""
    log, bundle, results = trained(export, tmp_path, recipe(tmp_path, text, "whole-image"), "--data", site)
    assert "Mode: whole images" in log
    assert "XNNPACK takes only part" not in log
    assert results["masses"] is None
    assert results["images"]["three_classes"]["auc"]["normal"]["value"] > 0.8

    image = read_manifest(site)[0].image
    [result] = infer(image, "--model", bundle.folder, "--json").results
    assert result["findings"] == []
    assert sum(result["probabilities"].values()) == pytest.approx(1)
    assert result["probabilities"]["malignant"] == result["probability"]
    assert "By class: normal" in infer(image, "--model", bundle.folder, "--overlay", tmp_path / "overlays").stdout
    assert infer("--benchmark", "--model", bundle.folder).returncode == 0
    assert "judges whole images" in Model.load(bundle.folder).predict(image, (40, 140, 30, 30)).reason
    with pytest.raises(RecipeError, match="use the 'whole-image' recipe"):
        planned("mammogram", site, start=StartingPoint(str(bundle.folder)))


def test_the_shipped_networks_are_rebuilt_so_that_training_starts_from_their_answers(samples, model, tmp_path):
    base, split, stored, out = (tmp_path / name for name in "abcd")
    for folder in (base, split, stored, out):
        folder.mkdir()
    store_base(Bundle.open("mammogram"), base)
    marks = [(path, each.box) for path in samples for each in model.predict(path, min_score=0).findings[:4]]
    labels = ["benign", "malignant"] * len(marks)
    save_cases(
        split,
        [
            Case("", str(path), "A", label, box, None, NO_DESCRIPTORS, "fit")
            for (path, box), label in zip(marks, labels, strict=False)
        ],
    )
    MakeViews(ViewSettings()).run(stored, split, base)
    RebuildClassifier(StageSettings()).run(out, base, stored)

    rebuilt = Classifier.load(out)
    input_settings = rebuilt.fusion.input_settings
    _, patches = LesionSampler(load_lesions(stored, ["fit"]), rebuilt.patch, input_settings).draw(
        np.random.default_rng(1), 64
    )
    none = input_settings.encode([NO_DESCRIPTORS] * 64)
    wanted = np.ravel(
        [model.masses.features.network(patch=four, descriptors=none[:4])["logit"] for four in np.split(patches, 16)]
    )
    for training, least in ((False, 0.99), (True, 0.95)):
        got = rebuilt.fusion.logits(rebuilt.backbone(patches, training=training), none).numpy()
        assert np.corrcoef(got, wanted)[0, 1] > least
        assert np.polyfit(wanted, got, 1)[0] == pytest.approx(1, abs=0.15)

    RebuildFinder(StageSettings()).run(out, base, stored)
    finder = replace(model.masses.finder, network=as_network(load_finder(out), compiled=False))
    for image in load_images(stored, ["fit"]):
        wanted = model.masses.finder.survey(image.view()).evidence
        assert finder.survey(image.view()).evidence == pytest.approx(wanted, abs=0.15)


def test_the_data_chooses_the_mode(manifest, tmp_path):
    unboxed = write_site(tmp_path / "a", 60, USUAL)
    no_benign = write_site(tmp_path / "b", 60, {"star": "malignant", "empty": "normal"}, boxed=True)
    stages, mode = planned("mammogram", manifest)
    assert (stages["finder"], mode) == ("train-finder", "Mode: lesion boxes, training anew.")
    for manifests, cause in (
        ([unboxed], "have no box"),
        ([manifest, unboxed], "have no box"),
        ([no_benign], "Too few"),
    ):
        stages, mode = planned("mammogram", *manifests)
        assert (stages["views"], stages["finder-int8"], "teacher" in stages) == ("label-marks", "keep", False)
        assert cause in mode


def test_one_forgotten_box_is_an_error_and_not_another_mode(tmp_path):
    site = write_site(tmp_path, 60, USUAL, boxed=True)
    lines = site.read_text().splitlines()
    site.write_text(
        "\n".join(",".join(line.split(",")[:3]) if 1 <= row <= 5 else line for row, line in enumerate(lines))
    )
    with pytest.raises(DataError, match=r"row \d: a \w+ row needs a box or a mask, as most"):
        planned("mammogram", site)


@pytest.mark.parametrize("name", ["mammogram", "cbis-ddsm", "lesion"])
@pytest.mark.parametrize("start", [StartingPoint("mammogram"), StartingPoint(None, True)])
def test_shipped_recipes_can_start_from_the_shipped_bundle(name, start, manifest):
    stages, _ = planned(name, manifest, start=start)
    assert ("train-classifier" in stages.values()) != start.calibrate_only


def test_a_recipe_without_the_mode_says_so(manifest):
    with pytest.raises(RecipeError, match=r"has no \[modes.fine-tune\]"):
        planned("sso-distillation", manifest, start=StartingPoint("mammogram"))


def test_patients_keep_the_roles_that_they_had_in_the_bases_run(run, manifest, tmp_path):
    earlier = json.loads((run / "patients.json").read_text())
    cases = read_cases([manifest, write_site(tmp_path, 60, USUAL)])
    roles = assign_roles(cases, Shares(seed=5, test=0.5), earlier)
    assert {patient: role for patient, role in earlier.items() if role != "held-out"}.items() <= roles.items()
    only_calibrated = {patient: role if role == "test" else "held-out" for patient, role in earlier.items()}
    assert assign_roles(cases[:80], Shares(), only_calibrated) == assign_roles(cases[:80], Shares(), earlier) == earlier
    seen = next(case for case in cases if earlier.get(case.patient) == "fit")
    (tmp_path / "more.csv").write_text(f"image,patient,label,split\n{seen.image},{seen.patient},{seen.label},test\n")
    with pytest.raises(DataError, match="row 2: the bundle to start from was trained on patient"):
        planned(TINY, tmp_path / "more.csv", start=StartingPoint(str(run)))


def test_a_run_folder_with_the_shipped_name_does_not_replace_the_shipped_bundle(run, tmp_path, monkeypatch):
    (tmp_path / "mammogram").symlink_to(run)
    monkeypatch.chdir(tmp_path)
    assert StartingPoint().open().shipped
    assert StartingPoint("./mammogram").open().index.name == "tiny"


def test_calibrating_again_on_the_runs_own_patients_gives_the_same_answers(export, run, manifest, tmp_path):
    done = export("run", "--from", run, "--calibrate-only", "--data", manifest, "--out", tmp_path)
    assert done.returncode == 0, done.stderr
    old, new = (Bundle.open(folder / "bundle").index.parts["calibration"] for folder in (run, tmp_path))
    assert new == old
    (tmp_path / "base").mkdir()
    store_base(Bundle.open(tmp_path / "bundle"), tmp_path / "base")
    assert (tmp_path / "base/float-classifier/backbone.npz").exists()


def test_a_slip_in_a_stage_that_the_mode_leaves_out_is_still_an_error(manifest, tmp_path):
    with pytest.raises(RecipeError, match="unknown setting `epocs`"):
        planned(recipe(tmp_path, "stages.student.epocs = 1"), manifest, start=StartingPoint("mammogram"))
    assert (
        "don't apply: views, scope, finder, preprocessing, teacher"
        in planned(TINY, manifest, start=StartingPoint("mammogram"))[1]
    )


def test_weights_that_cannot_be_had_stop_the_run_before_any_stage(export, manifest, tmp_path):
    offline = os.environ | {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    done = export("run", "mammogram", "--data", manifest, "--out", tmp_path / "run", env=offline)
    assert "can't load ImageNet weights for efficientnet_b0" in done.stderr
    assert "[1/" not in done.stderr

"""The papers' recipes, small enough for a test."""

import csv
import json
import subprocess
import sys

import cv2
import numpy as np
import pytest
from phantoms import phantom, write_phantoms

from mammo_export.data.store import load_lesions
from mammo_export.explaining.contributions import contributions
from mammo_export.explaining.explainer import Explainer
from mammo_export.networks.input_settings import InputSettings
from mammo_export.training.lesion_batches import LesionSampler
from mammo_infer import Model
from mammo_infer.domain.request import Request
from mammo_infer.inputs.manifest import read_manifest
from mammo_infer.parts.bundle import Bundle
from mammo_infer.preprocess.patches import PatchSpec

ON_MEASURES = 'extends = "annealing-svm"\nstages.split.test = 0.5\nstages.preprocessing.size = 32\n'
HEADS = {
    "annealing": "stages.selection.trials = 40",
    "wolves": 'stages.svm.run = "fit-linear"\nstages.selection = { optimizer = "mgwo", judge = "linear", trials = 60 }',
    "trees": 'without = ["selection"]\nstages.svm = { run = "tune-trees", trials = 12 }',
}
GREY_WOLF = """extends = "grey-wolf"
without = ["scope"]
[stages]
split.test = 0.3
views.size = 256
preprocessing = { size = 96, steps = [{ step = "hrat", window = 15, weighs = "dehazed" }] }
network = { width = 4, epochs = 90, batch = 16, learning_rate = 5e-3, fusion_learning_rate = 5e-3 }
qat.epochs = 0.1
selection.trials = 20
verify.min_correlation = 0.9
"""
EFFICIENTNET = """extends = "efficientnet-lightgbm"
[stages]
preprocessing.size = 32
gan = { epochs = 2, width = 4 }
network = { pretrained = false, frozen = 0.05, top = [16, 16], epochs = 10, learning_rate = 2e-3 }
qat.epochs = 0.2
head.trials = 3
verify.max_auc_drop = 0.2
"""
WITHOUT_TRAINING_LIBRARIES = """
import json, sys
sys.modules.update(dict.fromkeys(["tensorflow", "sklearn", "scipy", "skimage", "lightgbm", "treelite"]))
from mammo_infer.commands.infer import main
main()"""


def run_and_evaluate(export, recipe, manifest, folder):
    (folder / "recipe.toml").write_text(recipe)
    done = export("run", folder / "recipe.toml", "--data", manifest, "--out", folder / "run")
    assert done.returncode == 0, done.stderr
    assert export("evaluate", folder / "run", "--data", folder / "run/test.csv", "--out", folder).returncode == 0
    return json.loads((folder / "results.json").read_text())


def on_the_edge(folder, image, *options):
    words = [sys.executable, "-c", WITHOUT_TRAINING_LIBRARIES, "--json", "--model", folder / "run/bundle", image]
    return json.loads(subprocess.check_output([*words, *options]))


def assert_contributions_add_up(folder, image, request):
    explainer = Explainer(str(folder / "run"), 30)
    [judged] = explainer.examine(image, request)[1]
    asked = judged.view, judged.box, judged.descriptors
    shares = contributions(explainer.model.masses, *asked)
    assert sum(shares.values()) == pytest.approx(
        Model.load(folder / "run/bundle", trust_bundle=True).masses.logit(*asked)
    )
    return shares


def test_annealing_svm(export, tmp_path):
    manifest = write_phantoms(tmp_path, 120)
    assert (
        run_and_evaluate(export, ON_MEASURES + HEADS["annealing"], manifest, tmp_path)["masses"]["image"]["auc"][
            "value"
        ]
        > 0.95
    )
    parts = Bundle.open(tmp_path / "run/bundle").index.parts
    assert 10 <= len(parts["selection"]["indices"]) <= 40
    row = read_manifest(manifest)[1]
    assert on_the_edge(tmp_path, row.image, "--roi", ",".join(map(str, row.box)))["label"] == "suspicious"
    assert not any("embedding" in name for name in assert_contributions_add_up(tmp_path, row.image, Request(row.box)))

    again = ["run", "--from", tmp_path / "run", "--data", manifest, "--out", tmp_path / "again"]
    assert "no network to fine-tune" in export(*again).stderr
    assert export(*again, "--calibrate-only").returncode == 0
    assert Bundle.open(tmp_path / "again/bundle").index.parts["selection"] == parts["selection"]


def test_grey_wolf(export, tmp_path):
    manifest = write_phantoms(tmp_path, 160)
    figures = run_and_evaluate(export, GREY_WOLF, manifest, tmp_path)["images"]
    assert figures["auc"]["value"] > 0.8
    assert figures["located"]["value"] > figures["located_by_chance"]["value"] + 0.2
    image = read_manifest(manifest)[1].image
    result = on_the_edge(tmp_path, image)
    assert (result["findings"], len(result["location"])) == ([], 4)
    assert_contributions_add_up(tmp_path, image, Request())

    lesions = load_lesions(next((tmp_path / "run/stages").glob("views-*")), ["fit"])
    for augment in ("varied", "flips", "one-change"):  # the location's target moves with the picture
        sampler = LesionSampler(lesions, PatchSpec(96, 1.05, [], stretch=True), InputSettings(augment=augment))
        _, patches, places = sampler.draw_with_places(np.random.default_rng(0), 40)
        columns, rows = ((places[:, 1:3] + 0.5) * 96).astype(int).clip(0, 95).T
        assert (patches[np.arange(40), rows, columns] > 0.7).mean() > 0.85


def test_efficientnet_lightgbm_with_three_classes(export, tmp_path):
    rng, rows = np.random.default_rng(0), ["image,patient,label"]
    for number in range(150):
        label = ("normal", "benign", "malignant")[number % 3]
        pixels, (x, y, side, _) = phantom(rng, label == "malignant", 0 if label == "normal" else 90)
        cv2.imwrite(str(tmp_path / f"{number}.png"), pixels[y - 10 : y + side + 10, x - 10 : x + side + 10])
        rows.append(f"{number}.png,{number},{label}")
    (tmp_path / "crops.csv").write_text("\n".join(rows))
    figures = run_and_evaluate(export, EFFICIENTNET, tmp_path / "crops.csv", tmp_path)["masses"]["image"]
    assert figures["three_classes"]["accuracy"]["value"] > 0.7
    assert cv2.imread(str(tmp_path / "run/generated.png")).shape == (3 * 32, 8 * 32, 3)
    walked, compiled = (
        on_the_edge(tmp_path, tmp_path / "0.png", "--cropped", *trust) for trust in ([], ["--trust-bundle"])
    )
    assert walked == compiled
    assert sum(walked["probabilities"].values()) == pytest.approx(1)
    assert_contributions_add_up(tmp_path, tmp_path / "0.png", Request(cropped=True))

    # Neither set of trees brings a stranger's native code into a new run.
    again = ["--data", tmp_path / "crops.csv", "--out", tmp_path / "again", "--calibrate-only"]
    assert export("run", "--from", tmp_path / "run", *again).returncode == 0
    assert not list((tmp_path / "again").rglob("*.so"))


@pytest.mark.parametrize("head", HEADS)
def test_shuffled_labels_give_chance(export, tmp_path, head):
    manifest = write_phantoms(tmp_path, 400)
    header, *rows = csv.reader(manifest.read_text().splitlines())
    labels = np.random.default_rng(0).permutation([row[2] for row in rows])
    with manifest.open("w", newline="") as file:
        csv.writer(file).writerows(
            [header[:7], *([*row[:2], label, *row[3:7]] for row, label in zip(rows, labels, strict=True))]
        )
    figures = run_and_evaluate(export, ON_MEASURES + HEADS[head], manifest, tmp_path)["masses"]["image"]
    assert figures["auc"]["value"] == pytest.approx(0.5, abs=0.1)

import csv
import json
import shutil

import cv2
import numpy as np
import pytest
from phantoms import write_scans

from mammo_export.data.store import load_lesions
from mammo_export.networks.input_settings import InputSettings
from mammo_export.training.lesion_batches import LesionSampler
from mammo_infer import Model
from mammo_infer.parts.bundle import Bundle
from mammo_infer.preprocess.patches import PatchSpec

TWO_STAGE = """extends = "ultrasound"
[stages]
scope = { pretrained = false, size = 32, depth = 1, epochs = 30, learning_rate = 5e-3, max_refused = 0.5 }
finder = { pretrained = false, height = 64, width = 80, epochs = 30, learning_rate = 3e-3 }
preprocessing.size = 32
classifier = { backbone = "small_cnn", width = 8, epochs = 60, learning_rate = 3e-3 }
verify = { min_correlation = 0.9, max_auc_drop = 0.2 }
"""
PAPER = """extends = "ultrasound-active-learning"
without = ["scope"]
[stages]
preprocessing.size = 48
network = { backbone = "small_cnn", width = 8, frozen = 0, epochs = 60, learning_rate = 3e-3 }
search = { solutions = 2, generations = 1, copies = 2, epochs = 20 }
fine-tuning.epochs = 3
qat.epochs = 0
verify = { min_correlation = 0.9, max_auc_drop = 0.2 }
"""


def rows_of(path):
    return list(csv.DictReader(path.read_text("utf-8-sig").splitlines()))


def trained(export, recipe, folder):
    (folder / "recipe.toml").write_text(recipe)
    done = export("run", folder / "recipe.toml", "--data", write_scans(folder / "data", 120), "--out", folder / "run")
    assert done.returncode == 0, done.stderr
    return folder / "run"


def test_the_ultrasound_recipe_and_its_figures_in_another_bundles_card(export, tmp_path):
    run, other = trained(export, TWO_STAGE, tmp_path), tmp_path / "other"
    shutil.copytree(run / "bundle", other)
    shutil.rmtree(run / "stages")
    done = export(
        "evaluate", run / "bundle", "--data", run / "test.csv", "--out", tmp_path, "--record", "A to B", "--into", other
    )
    assert done.returncode == 0, done.stderr
    figures = json.loads((tmp_path / "results.json").read_text())["images"]
    assert figures["auc"]["value"] > 0.85
    assert figures["three_classes"]["accuracy"]["value"] > 0.7
    card = (other / "MODEL_CARD.md").read_text()
    assert card.index("## Development figures") < card.index("### A to B")
    assert Model.load(other).modality.name == "ultrasound"
    assert (
        "does not suit"
        in export(
            "run", "mammogram", "--from", other, "--data", tmp_path / "data/scans.csv", "--out", tmp_path / "x"
        ).stderr
    )


def test_the_papers_recipe_and_a_round_of_active_learning(export, tmp_path):
    run, pool, query = trained(export, PAPER, tmp_path), tmp_path / "pool", tmp_path / "query"
    report = Bundle.open(run / "bundle").index.results["training"]["search"]
    assert set(report["training"]) == {"learning_rate", "method", "dropout"}

    lesions = load_lesions(next((run / "stages").glob("views-*")), ["fit"])
    skewed = [each for number, each in enumerate(lesions) if each.normal or number % 4 == 0]
    sampler = LesionSampler(skewed, PatchSpec(32, 1, [], upright=True), InputSettings(balance=True))
    assert np.mean([each.normal for each in sampler.draw(np.random.default_rng(0), 300)[0]]) == pytest.approx(
        1 / 3, abs=0.08
    )

    truth = {row["image"]: row for row in rows_of(write_scans(pool, 30, seed=1))}
    for number in range(30):  # a mirrored JPEG of each, and images that are labelled already
        cv2.imwrite(str(pool / f"{number}.jpg"), cv2.imread(str(pool / f"{number}.png"))[:, ::-1])
        shutil.copyfile(tmp_path / f"data/{number}.png", pool / f"=old{number}.png")
    assert export("query", run, "--pool", pool, "-n", 12, "--out", query).returncode == 0
    rows = rows_of(query / "query.csv")
    numbers = [int(row["image"].split("/")[-1].split(".")[0]) for row in rows]
    assert (len(set(numbers)), {row["label"] for row in rows}) == (12, {""})
    assert cv2.imread(str(query / "sheet-1.png")).shape[:2] == (3 * 428, 2000)
    model = Model.load(run / "bundle")
    sureness = [max(model.predict(pool / f"{number}.png").probabilities.values()) for number in range(30)]
    assert np.mean(np.take(sureness, numbers)) < np.mean(sureness)
    assert "holds files" in export("query", run, "--pool", pool, "--out", query).stderr

    again = [
        "run",
        tmp_path / "recipe.toml",
        "--data",
        tmp_path / "data/scans.csv",
        query / "query.csv",
        "--out",
        tmp_path / "next",
    ]
    assert "needs a 'patient' and a 'label'" in export(*again).stderr
    with (query / "query.csv").open("w", newline="") as file:  # as a spreadsheet in Europe saves it
        writer = csv.DictWriter(file, rows[0], delimiter=";")
        writer.writeheader()
        for row, number in zip(rows, numbers, strict=True):
            writer.writerow(row | {key: truth[f"{number}.png"][key].title() for key in ("patient", "label")})
    done = export(*again)
    assert done.returncode == 0, done.stderr
    assert f"fine-tuning {model.name.name} {model.name.version}" in done.stderr


def test_a_query_of_mammograms_keeps_boxes_and_patients_and_tells_lesions_apart(export, model, samples, tmp_path):
    first, second = (finding.box for finding in model.predict(samples[0], min_score=0).findings[:2])
    shutil.copyfile(samples[0], tmp_path / "copy.dcm")
    rows = [(samples[0], "A", *first), (samples[0], "A", *second), ("copy.dcm", "A", *first), (samples[5], "=B")]
    with (tmp_path / "pool.csv").open("w", newline="") as file:
        csv.writer(file).writerows([("image", "patient", "x", "y", "width", "height"), *rows])
    assert export("query", "mammogram", "--pool", tmp_path / "pool.csv", "--out", tmp_path / "query").returncode == 0
    asked = rows_of(tmp_path / "query/query.csv")
    assert sorted((row["patient"], row["x"]) for row in asked) == sorted(
        [("A", str(first.x)), ("A", str(second.x)), ("'=B", "")]
    )
    assert {row["queried_from"] for row in asked} == {"mammogram"}

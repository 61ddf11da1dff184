"""`mammo-export quantize`, from a file to a bundle that the runtime runs."""

import csv
import json
import shutil
from dataclasses import replace

import cv2
import numpy as np
import pytest
from onnx_models import write_onnx
from phantoms import phantom

from mammo_export.data.cases import read_cases
from mammo_export.data.roles import Shares, assign_roles
from mammo_export.explaining.explainer import Explainer
from mammo_export.outside.files import read_teacher
from mammo_export.outside.model import Usage
from mammo_infer import Model
from mammo_infer.domain.request import Request
from mammo_infer.engines.onnx import Engine
from mammo_infer.parts.bundle import Bundle

FEEDING = ["--mean", "0.6", "--std", "0.25"]


@pytest.fixture(scope="module")
def crops(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("crops"), np.random.default_rng(0)
    rows = [["image", "patient", "label", "split"]]
    for number in range(60):
        pixels, (x, y, side, _) = phantom(rng, malignant := number % 2 == 1)
        cv2.imwrite(str(folder / f"{number}.png"), cv2.resize(pixels[y : y + side, x : x + side], (64, 64)))
        rows.append(
            [f"{number}.png", f"CROP{number}", ("benign", "malignant")[malignant], ("train", "test")[number > 49]]
        )
    with (folder / "crops.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    return folder / "crops.csv"


@pytest.fixture(scope="module")
def made(export, crops, tmp_path_factory):
    folder = tmp_path_factory.mktemp("made")
    model = write_onnx(folder / "my <b>model.onnx", 3, ending="Sigmoid(logits)")
    aside = shutil.move(crops.with_name("59.png"), folder)  # a test patient's
    done = export("quantize", model, "--takes", "lesion", *FEEDING, "--data", crops, "--out", folder / "run")
    shutil.move(aside, crops.parent)
    assert done.returncode == 0, done.stderr
    assert "near chance" not in done.stderr
    return model, folder / "run"


def test_the_bundle_answers_as_the_model_does_on_the_files_own_pixels(made, crops, infer):
    model, run = made
    files = [crops.with_name(f"{number}.png") for number in range(50, 60)]
    pictures = [
        cv2.resize(cv2.imread(str(file)).astype(np.float32), (32, 32), interpolation=cv2.INTER_AREA) for file in files
    ]
    chances = Engine(model.read_bytes(), 1)(input=np.moveaxis((np.array(pictures) / 255 - 0.6) / 0.25, -1, 1))["output"]
    scale = Model.load(run / "bundle").masses.calibration.mass
    wanted = [scale.probability(np.log(each / (1 - each))) for each in chances[:, 0]]
    assert np.ptp(wanted) > 0.5
    for engine in ("litert", "onnx"):
        done = infer("--model", run / "bundle", "--cropped", "--json", "--engine", engine, *files)
        assert [each["probability"] for each in done.results] == pytest.approx(wanted, abs=0.02)
    assert infer("--model", run / "bundle", "--benchmark").returncode == 0


def test_any_bit_depth_gives_the_same_answer(made, crops):
    model, pixels = Model.load(made[1] / "bundle"), cv2.imread(str(crops.with_name("0.png")), 0)
    copies = [pixels, *(np.rint(pixels * (white / 255)).astype(np.uint16) for white in (4095, 65535))]
    assert np.ptp([model.predict(each, cropped=True).probability for each in copies]) < 0.005


def test_the_report_compares_float_with_int8_and_the_bundle_names_nobody(made, crops):
    _, run = made
    results, page = json.loads((run / "quantization.json").read_text()), (run / "quantization.html").read_text()
    exact, int8 = results["forms"]["float"], results["forms"]["int8"]
    assert exact["auc"]["low"] < exact["auc"]["value"] == pytest.approx(int8["auc"]["value"], abs=0.02)
    assert 0 < int8["logit_error"] < 0.05
    assert len(results["cases"]) == int8["count"] == page.count("<td>crops.csv, row") - 10
    assert {"CONV_2D", "LOGISTIC"} <= {layer["operator"] for layer in results["layers"] if layer["error"]}
    assert "my &lt;b&gt;model.onnx" in page
    assert 'class="warning"' not in page
    for file in (run / "bundle").iterdir():
        assert not any(trace.encode() in file.read_bytes() for trace in ("CROP", "crops.csv", str(run.parent)))


def test_it_resumes_and_the_other_commands_take_its_bundle(export, made, crops, tmp_path):
    model, run = made
    again = export("quantize", model, "--takes", "lesion", *FEEDING, "--data", crops, "--out", run)
    assert "Every stage is finished" in again.stderr
    assert export("evaluate", run, "--data", crops, "--out", tmp_path / "evaluation").returncode == 0
    shutil.copytree(run, tmp_path / "again")
    recalibrated = export("run", "--from", run, "--calibrate-only", "--data", crops, "--out", tmp_path / "again")
    assert recalibrated.returncode == 0, recalibrated.stderr
    assert "trained elsewhere" in (tmp_path / "again/bundle/MODEL_CARD.md").read_text()
    assert not (tmp_path / "again/accelerators").exists()  # it would have the old thresholds
    assert read_teacher(run, Usage()).usage.mean == (0.6,) * 3
    explainer = Explainer(str(run), 60)
    _, [judged] = explainer.examine(crops.with_name("0.png"), Request(cropped=True))
    assert np.ptp(explainer.maps(judged)["LIME"]) > 0.01


def test_a_model_at_chance_gets_its_bundle_and_a_warning_everywhere(export, manifest, png, infer, tmp_path):
    model = write_onnx(tmp_path / "model.onnx", classes=(0,))
    done = export("quantize", model, "--takes", "image", *FEEDING, "--data", manifest, "--out", run := tmp_path / "run")
    assert done.returncode == 0, done.stderr
    for text in (done.stderr, (run / "quantization.html").read_text(), (run / "bundle/MODEL_CARD.md").read_text()):
        assert "preprocessing may be wrong" in text
    assert set(Bundle.open(run / "bundle").index.parts) == {"view", "scope", "features", "calibration"}
    assert infer("--model", run / "bundle", png).returncode == 0


def test_with_whole_images_a_lesion_model_gets_the_shipped_finder(export, manifest, png, tmp_path):
    model = write_onnx(tmp_path / "model.onnx")
    done = export("quantize", model, "--takes", "lesion", *FEEDING, "--data", manifest, "--out", tmp_path / "run")
    assert done.returncode == 0, done.stderr
    assert "a square 1 times the lesion's box" in done.stderr  # any more would show it only tissue
    made = Model.load(tmp_path / "run/bundle")
    assert made.predict(png, min_score=0).findings
    assert made.masses.calibration.described_mass == made.masses.calibration.mass
    assert "accelerators: finder, scope." in (tmp_path / "run/accelerators/MODEL_CARD.md").read_text()


def test_patients_whom_the_model_never_saw_calibrate_it(crops):
    cases = [
        replace(case, split="validation") if 10 <= row < 30 else case for row, case in enumerate(read_cases([crops]))
    ]
    roles = assign_roles(cases, Shares(validation=0, calibrate_on_validation=True))
    assert [roles[case.patient] for case in cases] == ["fit"] * 10 + ["held-out"] * 20 + ["fit"] * 20 + ["test"] * 10


@pytest.mark.parametrize(
    ("option", "value"), [("--std", "0"), ("--std", "nan"), ("--mean", "127.5"), ("--mean", "0,5")]
)
def test_a_mean_or_deviation_that_cannot_be_meant_is_refused(export, crops, tmp_path, option, value):
    done = export("quantize", crops, "--takes", "lesion", *FEEDING, option, value, "--data", crops, "--out", tmp_path)
    assert (done.returncode, option in done.stderr) == (2, True)

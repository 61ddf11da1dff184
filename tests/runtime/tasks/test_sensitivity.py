"""`--sensitivity` picks a threshold from the bundle's curve, and changes nothing else."""

import json
import shutil

import pytest
from bundles import rewrite_index

import mammo_infer
from mammo_infer.domain.errors import UsageError
from mammo_infer.domain.request import Request
from mammo_infer.parts.calibration import Scale
from mammo_infer.service.reporting import load_models
from mammo_models import bundles


@pytest.fixture
def curveless(tmp_path):
    folder = shutil.copytree(bundles()["mammogram"], tmp_path / "bundle")
    index = json.loads((folder / "bundle.json").read_text())
    for scale in ("mass", "described_mass", "image"):
        del index["parts"]["calibration"][scale]["curve"]
    rewrite_index(folder, index)
    return folder


@pytest.mark.parametrize(("asked", "step"), [(0.07, 7), (0.57, 57), (0.901, 91), (1, 100), (1e-12, 1)])
def test_the_threshold_is_the_highest_that_gave_at_least_that_sensitivity(asked, step):
    assert Scale(curve=tuple(1 - each / 100 for each in range(1, 101))).at(asked).threshold == 1 - step / 100


@pytest.mark.parametrize("lesion", [{}, {"roi": True}, {"roi": True, "margins": "spiculated"}])
def test_a_higher_sensitivity_lowers_the_threshold_and_keeps_the_probability(model, png, mass, lesion):
    lesion = lesion | ({"roi": mass} if lesion else {})
    results = [model.predict(png, sensitivity=each, **lesion) for each in (0.01, 0.5, 0.9, 1)]
    thresholds = [each.threshold for each in results]
    assert thresholds == sorted(set(thresholds), reverse=True)
    assert results[2] == model.predict(png, **lesion)
    assert len({each.probability for each in results}) == 1
    assert (results[0].label == "suspicious", results[-1].label) == (False, "suspicious")
    for each in results:
        assert (each.label == "suspicious") == any(finding.label == "suspicious" for finding in each.findings)


def test_the_command_a_manifest_and_python_agree(infer, model, png, mass, tmp_path):
    (tmp_path / "m.csv").write_text(f"image,x,y,width,height\n{png},{','.join(map(str, mass))}\n")
    whole, boxed = infer(png, tmp_path / "m.csv", "--json", "--sensitivity", "0.6").results
    assert whole == mammo_infer.analyse(png, sensitivity=0.6).to_dict()
    assert (
        boxed["threshold"] == model.predict(png, mass, sensitivity=0.6).threshold != model.predict(png, mass).threshold
    )


@pytest.mark.parametrize("asked", ["0", "95", "-0.5", "nan"])
def test_a_sensitivity_that_is_no_share_is_bad_usage(infer, png, asked):
    done = infer(png, f"--sensitivity={asked}")
    assert (done.returncode, done.stdout) == (2, "")
    assert "such as 0.95" in done.stderr


def test_a_named_bundle_without_a_curve_says_how_to_get_one(infer, png, curveless):
    done = infer(png, "--model", curveless, "--sensitivity", "0.8")
    assert (done.returncode, "--calibrate-only" in done.stderr) == (2, True)
    with pytest.raises(UsageError, match="no curve"):
        mammo_infer.analyse(png, model=curveless, sensitivity=0.8)
    with pytest.raises(UsageError, match="no curve"):
        load_models([str(curveless)], 1, False, Request(sensitivity=0.8))


def test_a_scan_among_mammograms_keeps_its_own_threshold_and_says_so(scan):
    asked, usual = mammo_infer.analyse(scan, sensitivity=0.5), mammo_infer.analyse(scan)
    assert (asked.modality, asked.threshold) == ("ultrasound", usual.threshold)
    assert "own threshold" in " ".join(asked.notes)

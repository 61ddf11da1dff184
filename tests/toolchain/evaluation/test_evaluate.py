import json
import shutil
from html import unescape

import pytest
from bundles import needing_descriptors

from mammo_export.bundles.base import store_base
from mammo_export.data.cases import read_cases
from mammo_export.data.descriptor_sets import always_given
from mammo_export.evaluation.evaluate import evaluate_bundle
from mammo_export.evaluation.overlap import training_patients
from mammo_export.explaining.explainer import Explainer
from mammo_export.explaining.pointing import measure_pointing
from mammo_export.workspace.errors import DataError
from mammo_export.workspace.publishing import LATEST_FILE
from mammo_infer.domain.descriptors import Descriptors
from mammo_infer.parts.bundle import Bundle
from mammo_models import bundles


@pytest.fixture
def rows(png, mass, tmp_path):
    def write(*margins):
        box, manifest = ",".join(map(str, mass)), tmp_path / "rows.csv"
        lines = [f"{png},A,{label},{box},{each}" for label, each in zip(("benign", "malignant"), margins, strict=True)]
        manifest.write_text("\n".join(["image,patient,label,x,y,width,height,margins", *lines]))
        return manifest

    return write


def run_folder(folder, base=None):
    """Around a copy of the shipped bundle."""
    shutil.copytree(bundles()["mammogram"], folder / "bundle")
    shutil.copytree(folder / "bundle", folder / "stages/bundle-0")
    (folder / "patients.json").write_text('{"Z": "fit"}')
    if base:
        (folder / "stages/base-0").mkdir()
        store_base(base, folder / "stages/base-0")
    (folder / "stages" / LATEST_FILE).write_text(json.dumps({"bundle": "bundle-0", "@base": "base-0"}))
    return Bundle.open(folder / "bundle")


def test_every_output_says_that_the_training_patients_could_not_be_checked(rows, tmp_path):
    text = evaluate_bundle("mammogram", [rows("", "")], tmp_path, None)
    said = json.loads((tmp_path / "results.json").read_text())["training_patients"]
    assert not said["checked"]
    assert "Make sure that none" in said["warning"]
    assert said["warning"] in text
    assert said["warning"] in unescape((tmp_path / "report.html").read_text())


def test_they_are_checked_only_in_the_bundles_own_run_and_if_its_bases_are_known_too(tmp_path):
    own = run_folder(tmp_path / "own")
    assert training_patients(own) == training_patients(run_folder(tmp_path / "tuned", own)) == {"checked": True}
    of_shipped = run_folder(tmp_path / "of-shipped", Bundle.open("mammogram"))
    for bundle in (of_shipped, run_folder(tmp_path / "again", of_shipped)):
        assert "the bundle that it started from" in training_patients(bundle)["warning"]
    for place in (tmp_path / "alone", tmp_path / "own/stranger"):
        moved = Bundle.open(shutil.copytree(bundles()["ultrasound"], place))
        assert "Evaluate it in its run's folder" in training_patients(moved)["warning"]


def test_a_model_that_needs_descriptors_is_measured_and_explained_with_them(rows, tmp_path):
    folder, manifest = needing_descriptors(tmp_path / "b", "recipe"), rows("circumscribed", "spiculated")
    text = evaluate_bundle(str(folder), [manifest], tmp_path, "Ours")
    results = json.loads((tmp_path / "results.json").read_text())
    assert (list(results["masses"]), results["images"]) == (["described"], None)
    assert "| 1.000 (0.025 to 1.000) |" in text
    assert "refuses one without --shape, --margins or --assessment" in (folder / "MODEL_CARD.md").read_text()
    assert "| LIME, all | 2 |" in measure_pointing(Explainer(str(folder), 30), read_cases([manifest]), tmp_path)
    with pytest.raises(DataError, match="add those columns"):
        evaluate_bundle(str(folder), [rows("", "")], tmp_path, None)


def test_a_descriptor_is_needed_unless_training_often_went_without():
    full, no_margins = Descriptors.parse("oval", "obscured", 2, 0), Descriptors.parse("oval", None, 2, 3)
    assert always_given([full] * 200 + [no_margins]) == ["shape", "margins", "assessment"]
    assert always_given([full] * 20 + [no_margins]) == ["shape", "assessment"]

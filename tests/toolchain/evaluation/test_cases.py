"""A row for each case, figures by group, and finished bundles side by side."""

import csv
import json
import shutil

import numpy as np
import pytest
from bundles import rewrite_index
from phantoms import write_site
from scipy.stats import ttest_ind, ttest_rel, zscore

from mammo_export.comparing.bundles import compare_bundles
from mammo_export.evaluation.evaluate import evaluate_bundle
from mammo_export.metrics.statistics import auc, paired_test
from mammo_export.workspace.errors import DataError
from mammo_infer.domain.errors import UsageError
from mammo_infer.parts.bundle import Bundle

SITES = ["North", " north ", "=South|<b>", "=South|<b>", ""]


@pytest.fixture(scope="module")
def rows(tmp_path_factory):
    manifest = write_site(tmp_path_factory.mktemp("site"), 25, {"round": "benign", "star": "malignant"}, boxed=True)
    header, *lines = manifest.read_text().splitlines()
    manifest.with_name("24.png").write_text("damaged")
    manifest.write_text("\n".join([f"{header},Site", *(f"{line},{SITES[row % 5]}" for row, line in enumerate(lines))]))
    return manifest


def test_each_row_has_its_answers_and_each_group_its_figures(run, rows, tmp_path):
    bundle = shutil.copytree(run / "bundle", tmp_path / "bundle")
    text = evaluate_bundle(str(bundle), [rows], tmp_path, "Title", group_by=["SITE"])
    results = json.loads((tmp_path / "results.json").read_text())
    with (tmp_path / "answers.csv").open(encoding="utf-8-sig") as file:
        *answered, damaged = csv.DictReader(file)
    assert (len(answered), damaged["row"], damaged["mass_probability"]) == (24, "site.csv, row 26", "")
    labels = np.array([row["label"] == "malignant" for row in answered])
    for column, figures in (("mass", results["masses"]["image"]), ("whole", results["images"])):
        flagged = np.array([row[f"{column}_label"] == "suspicious" for row in answered])
        assert flagged.sum() == np.sum(figures["confusion"], axis=0)[1]
    scores = np.array([float(row["mass_probability"]) for row in answered])
    assert auc(labels, scores) == pytest.approx(results["masses"]["image"]["auc"]["value"], abs=1e-4)

    groups = results["group_by"]["masses"]["site"]
    assert {name: each["count"] for name, each in groups.items()} == {"(not given)": 4, "=South|<b>": 10, "North": 10}
    assert answered[2]["site"] == "'=South|<b>"
    assert r"site: =South\|\<b\>" in text
    assert "=South|&lt;b&gt;" in (tmp_path / "report.html").read_text()
    assert "North" not in json.dumps(Bundle.open(bundle).index.results)


def test_an_unknown_column_is_refused_before_any_work(rows, tmp_path):
    with pytest.raises(UsageError, match=r"no manifest has a column 'vendor'.*site"):
        evaluate_bundle("mammogram", [rows], tmp_path / "out", None, group_by=["vendor"])
    assert not (tmp_path / "out").exists()


def test_bundles_are_compared_on_the_same_patients(export, run, rows, tmp_path):
    timid = shutil.copytree(run / "bundle", tmp_path / "timid")
    index = json.loads((timid / "bundle.json").read_text())
    index["parts"]["calibration"]["mass"]["threshold"] = 0
    rewrite_index(timid, index)
    done = export("compare", run, timid, "--data", rows, "--out", tmp_path / "out")
    assert done.stdout.strip() == (tmp_path / "out/comparison.md").read_text().strip()
    figures = json.loads((tmp_path / "out/comparison.json").read_text())["figures"]
    [same], [apart] = figures["image.auc"]["pairs"], figures["image.specificity"]["pairs"]
    assert (figures["image.auc"]["patients"], same["difference"]["value"], same["p"]) == (24, 0, 1)
    assert apart["difference"]["value"] > 0.7
    assert apart["p"] < 0.01


def test_a_comparison_refuses_any_bundles_training_patients(run, manifest, tmp_path):
    with pytest.raises(DataError, match="was trained on patient"):
        compare_bundles(["mammogram", str(run)], [manifest], tmp_path, [])
    with pytest.raises(UsageError, match="two or more different"):
        compare_bundles([str(run), str(run / "bundle")], [manifest], tmp_path, [])


def test_the_paired_test_sees_a_small_steady_gain_and_counts_a_patient_once():
    rng = np.random.default_rng(0)
    first = rng.normal(size=40)
    second = first - 0.1 + 0.3 * zscore(rng.normal(size=40))

    def p(copies):
        patients = np.arange(40).repeat(copies).astype(str)
        means = [lambda rows, each=each: each.repeat(copies)[rows].mean() for each in (first, second)]
        return paired_test(*means, patients)[1]

    assert p(1) == p(4) == pytest.approx(ttest_rel(first, second).pvalue, abs=0.03)
    assert p(1) < 0.06 < 0.5 < ttest_ind(first, second).pvalue

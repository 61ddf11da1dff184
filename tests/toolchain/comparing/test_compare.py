import json

import numpy as np
import pytest
from scipy import stats

from mammo_export.comparing.compare import compare
from mammo_export.data.cases import load_cases, read_cases
from mammo_export.data.roles import locked_away
from mammo_export.metrics.significance import analyse, anova, cohens_d, holm, summary
from mammo_export.runner.plan import StartingPoint
from mammo_export.workspace.errors import RecipeError


def five_runs(mean, deviation):
    return mean + deviation * np.array([-1, -1, 0, 1, 1])


def test_the_ultrasound_papers_interval_and_effect_size():
    lower, higher = five_runs(94.56, 0.36), five_runs(96.12, 0.05)
    assert summary(lower) == pytest.approx({"mean": 94.56, "sd": 0.36, "low": 94.11, "high": 95.01}, abs=0.005)
    assert cohens_d(higher, lower) == pytest.approx(6.07, abs=0.005)


def test_the_sso_papers_anova():
    # Its Table 23 has sums of squares of 0.000070 between the four settings, and 0.000654 within them.
    means = np.sqrt(0.000070 / 20) * np.array([-1, -1, 1, 1])
    test = anova(np.array([five_runs(mean, np.sqrt(0.000654 / 16)) for mean in means]), repeated=False)
    assert (test["f"], test["p"]) == pytest.approx((0.57, 0.644), abs=0.003)
    assert test["degrees"] == [3, 16]


@pytest.mark.parametrize("seed", range(3))
def test_the_tests_agree_with_scipy_and_with_each_other(seed):
    runs = np.random.default_rng(seed).normal(size=(3, 6))
    assert anova(runs, repeated=False)["p"] == pytest.approx(stats.f_oneway(*runs).pvalue)
    two = analyse({"a": runs[0], "b": runs[1]})
    assert two["repeated_measures_anova"]["p"] == pytest.approx(two["pairs"][0]["p"])


def test_holms_correction():
    assert holm([0.04, None, 0.01, 0.03]) == pytest.approx([0.06, None, 0.03, 0.06])


def test_runs_that_never_differ_get_no_test():
    result = analyse({"a": np.full(3, 0.7), "b": np.full(3, 0.7)})
    assert [result["pairs"][0][key] for key in ("p", "holm_p", "cohens_d")] == [None] * 3
    assert result["anova"] is None


def test_variants_share_stages_and_folds_and_never_see_a_test_patient(export, paper, manifest, tmp_path):
    (tmp_path / "study.toml").write_text(
        f"""extends = '{paper}'
        without = ["search", "verify"]
        stages.qat.inputs.student = "student"
        stages.split = {{ held_out = 0.25, validation = 0.3 }}
        stages.student = {{ backbone = "small_cnn", width = 8, epochs = 6 }}
        [variants]
        "a <half>" = {{}}
        strict.stages.calibration.threshold = 0.999"""
    )
    out = tmp_path / "out"
    done = export(
        "compare",
        tmp_path / "study.toml",
        "--data",
        manifest,
        "--out",
        out,
        "--folds",
        2,
        "--figure",
        "described.recall",
    )
    assert done.returncode == 0, done.stderr
    assert done.stdout.strip() == (out / "comparison.md").read_text().strip()
    assert r"| a \<half\> | strict |" in done.stdout
    figures = json.loads((out / "comparison.json").read_text())["figures"]
    usual, strict = (figures["described.recall"]["variants"][name]["runs"] for name in ("a <half>", "strict"))
    assert min(usual) > max(strict)
    assert len(list(out.glob("stages/student-*"))) == 2

    cases = read_cases([manifest])
    unseen = [{case.patient for case in load_cases(data) if case.split == "test"} for data in out.glob("stages/data-*")]
    assert not set.intersection(*unseen)
    assert set.union(*unseen) == {case.patient for case in cases} - locked_away(cases, 0.2, {})


def test_variants_that_would_run_alike_are_refused(manifest, tmp_path):
    study = tmp_path / "study.toml"
    study.write_text('extends = "mammogram"\n[variants]\na = {}\nb.stages.student.backbone = "vgg16"')
    with pytest.raises(RecipeError, match="'a' and 'b' would run the same stages"):
        compare([str(study)], [manifest], tmp_path / "out", 10, 1, [], StartingPoint("mammogram"), None)

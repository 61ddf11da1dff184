from types import SimpleNamespace

import numpy as np
import pytest
from scipy.special import expit
from sklearn import metrics
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from mammo_export.evaluation.breasts import measure_breasts
from mammo_export.evaluation.decisions import Answer
from mammo_export.evaluation.evaluate import evaluate_bundle
from mammo_export.metrics.agreement import agreement, calibration_error, class_agreement, confusion
from mammo_export.metrics.detection import Marks, sensitivity_at
from mammo_export.metrics.significance import summary
from mammo_export.metrics.statistics import auc, auc_estimate, calibration_slope, mean_estimate, platt
from mammo_export.training.scales import fit_scale
from mammo_infer import Box, Result


@pytest.mark.parametrize("seed", range(5))
def test_auc_with_ties_matches_scikit_learn(seed):
    rng = np.random.default_rng(seed)
    labels, scores = rng.integers(2, size=100), rng.integers(6, size=100)
    assert auc(labels, scores) == pytest.approx(roc_auc_score(labels, scores))


def test_one_class_has_no_auc():
    assert auc_estimate(np.ones(4), np.arange(4), list("abcd")) is None


def test_copies_of_a_patient_do_not_narrow_the_interval():
    values, patients = np.arange(100) % 2, np.arange(100).astype(str)
    once = mean_estimate(values, patients)
    assert (once["low"], once["high"]) == pytest.approx((0.5 - 0.098, 0.5 + 0.098), abs=0.015)
    assert mean_estimate(np.repeat(values, 8), np.repeat(patients, 8)) == once


def test_platt_recovers_a_known_miscalibration():
    rng = np.random.default_rng(0)
    logits = rng.normal(0, 3, 20000)
    labels = rng.random(20000) < 1 / (1 + np.exp(-(0.5 * logits - 1)))
    assert platt(labels, logits) == pytest.approx((0.5, -1), abs=0.05)


@pytest.mark.parametrize("positives", [10, 33, 200])
def test_the_threshold_flags_just_nine_cancers_in_ten(positives):
    labels = np.arange(2 * positives) % 2
    logits = np.random.default_rng(0).normal(labels, 1)
    scale = fit_scale(labels, logits, 0.9)
    flagged = sum(scale.probability(logit) >= scale.threshold for logit in logits[labels == 1])
    assert flagged == np.ceil(0.9 * positives)


def test_free_response_sensitivity():
    mass, elsewhere = Box(0, 0, 10, 10), Box(50, 50, 10, 10)
    images = [
        Marks.match([(mass, 0.9), (Box(2, 2, 4, 4), 0.8), (elsewhere, 0.7)], [mass]),
        Marks.match([(elsewhere, 0.6), (mass, 0.5), (elsewhere, 0.4)], [mass, Box(90, 90, 5, 5)]),
    ]
    assert [sensitivity_at(images, rate) for rate in (0, 0.5, 1, 9)] == pytest.approx([1 / 3, 1 / 3, 2 / 3, 2 / 3])


@pytest.mark.parametrize("seed", range(5))
def test_agreement_matches_scikit_learn(seed):
    labels, noise = np.random.default_rng(seed).random((2, 90)) < 0.3
    flagged = labels ^ noise
    expected = {
        "accuracy": metrics.accuracy_score,
        "precision": metrics.precision_score,
        "f1": metrics.f1_score,
        "kappa": metrics.cohen_kappa_score,
        "mcc": metrics.matthews_corrcoef,
    }
    found = agreement(confusion(labels, flagged))
    assert found == pytest.approx({name: score(labels, flagged) for name, score in expected.items()})


@pytest.mark.parametrize("seed", range(5))
def test_agreement_in_three_classes_matches_scikit_learn(seed):
    truth, guess, keep = np.random.default_rng(seed).integers(3, size=(3, 90))
    said = np.where(keep, truth, guess)
    expected = {
        "accuracy": metrics.accuracy_score(truth, said),
        "f1": metrics.f1_score(truth, said, average="macro"),
        "kappa": metrics.cohen_kappa_score(truth, said),
        "mcc": metrics.matthews_corrcoef(truth, said),
    }
    assert class_agreement(metrics.confusion_matrix(truth, said)) == pytest.approx(expected)


def test_the_annealing_papers_table_4():
    # Five folds of 30 and 30, with one cancer missed in one of them.
    matrices = [np.array([[30, 0], [missed, 30 - missed]]) for missed in (0, 0, 0, 0, 1)]
    accuracy, f1 = (summary([100 * agreement(each)[name] for each in matrices]) for name in ("accuracy", "f1"))
    sensitivity = summary([100 * each[1, 1] / 30 for each in matrices])
    found = accuracy["mean"], accuracy["sd"], sensitivity["mean"], sensitivity["sd"], f1["mean"]
    assert found == pytest.approx((99.67, 0.75, 99.33, 1.49, 99.66), abs=0.005)


def test_calibration_error_weighs_each_bin_by_its_count():
    labels, probabilities = np.array([0, 0, 0, 1, 1], bool), np.array([0.22, 0.22, 0.28, 0.28, 1.0])
    assert calibration_error(labels, probabilities) == pytest.approx(0)
    assert calibration_error(~labels, probabilities) == pytest.approx((4 * 0.5 + 1) / 5)


def test_a_report_on_one_class_keeps_users_text_as_text(png, mass, tmp_path):
    manifest = tmp_path / "<b>.csv"
    box = ",".join(map(str, mass))
    manifest.write_text(f"image,patient,label,x,y,width,height,view\n{png},A,benign,{box},<script>|[a](b)\n")
    evaluate_bundle("mammogram", [manifest], tmp_path, None)
    page = (tmp_path / "report.html").read_text()
    assert "View: &lt;SCRIPT&gt;|[A](B)" in page
    assert "<b>" not in page


@pytest.mark.parametrize("slope", [0.5, 1, 2])
def test_the_calibration_slope_is_that_of_an_unpenalized_logistic_fit(slope):
    rng = np.random.default_rng(0)
    said = rng.normal(0, 1.5, 4000)
    labels = rng.random(len(said)) < expit(slope * said - 0.4)
    measured = calibration_slope(labels, expit(said))
    assert measured == pytest.approx(slope, rel=0.08)
    assert measured == pytest.approx(LogisticRegression(C=1e9).fit(said[:, None], labels).coef_[0, 0], abs=0.01)
    assert np.isnan(calibration_slope(said > 0, expit(said)))


def test_breasts_are_scored_only_with_both_views_and_never_across_sides():
    def answer(patient, side, view, chance, malignant):
        case = SimpleNamespace(patient=patient, malignant=malignant)
        return Answer(case, [], Result("", "ok", side=side, view=view, probability=chance), {})

    figures = measure_breasts(
        [
            answer("a", "left", "CC", 0.6, True),
            answer("a", "left", "MLO", 0.6, False),
            answer("a", "right", "CC", 0.7, False),
            answer("a", "right", "MLO", 0.1, False),
            answer("b", "left", "CC", 0.9, False),
            answer("b", "right", "MLO", 0.9, False),
        ]
    )
    assert (figures["count"], figures["auc"]["value"], figures["gain_over_highest"]["value"]) == (2, 1, 1)

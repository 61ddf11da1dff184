"""No interval claims more certainty than the patients give."""

import re
from types import SimpleNamespace

import numpy as np
import pytest

from mammo_export.comparing.text import comparison_text
from mammo_export.evaluation.decisions import Answer, measure_answers
from mammo_export.metrics.significance import analyse
from mammo_export.metrics.statistics import auc_change, auc_estimate, auc_gain, mean_estimate
from mammo_export.templates.tables import show
from mammo_infer import Result

DEGENERATE = re.compile(r"\((\S+) to \1\)")


def names(count):
    return np.arange(count).astype(str)


@pytest.mark.parametrize("count", [1, 5, 40])
def test_a_share_of_all_or_none_has_the_exact_interval_of_its_patients(count):
    edge, patients = round(0.025 ** (1 / count), 4), np.repeat(names(count), 3)
    assert mean_estimate(np.ones(3 * count, bool), patients) == {"value": 1, "low": edge, "high": 1}
    assert mean_estimate(np.zeros(3 * count, bool), patients) == {"value": 0, "low": 0, "high": round(1 - edge, 4)}


def test_a_share_of_few_patients_has_one_too():
    assert show(mean_estimate(np.arange(5) > 0, names(5))) == "0.800 (0.284 to 0.995)"


def test_a_perfect_auc_is_bounded_by_the_rarer_outcome():
    labels = np.arange(100) < 5
    assert show(auc_estimate(labels, -np.arange(100), names(100))) == "1.000 (0.478 to 1.000)"


@pytest.mark.parametrize(("patients", "cancers"), [(6, 3), (100, 1), (100, 3)])
def test_too_few_patients_of_an_outcome_are_said_to_be(patients, cancers):
    labels, scores = np.arange(patients) < cancers, np.arange(patients) % 4
    assert show(auc_estimate(labels, scores, names(patients))).endswith("(too few patients for an interval)")
    assert auc_change(labels, scores, -scores, names(patients))["high"] is not None


def test_a_gain_of_nothing_is_not_blamed_on_the_patients():
    labels, scores = np.arange(100) % 2, np.arange(100)
    assert show(auc_gain(labels, scores, 2 * scores, names(100)), "+.3f") == "+0.000 (the same in every resample)"


@pytest.mark.parametrize(("count", "chances"), [(1, (0, 1)), (2, (0, 1)), (24, (0.1, 0.9)), (24, (0.6, 0.6))])
def test_no_figure_of_an_evaluation_is_degenerate(count, chances):
    def answer(number):
        chance = chances[number % 2]
        result = Result("", "ok", probability=chance, label="suspicious" if chance > 0.5 else "likely benign")
        return Answer(SimpleNamespace(patient=str(number), malignant=number % 2), [], result, {})

    figures = [each for each in measure_answers(list(map(answer, range(count)))).values() if isinstance(each, dict)]
    assert figures
    assert not DEGENERATE.search(" ".join(map(show, figures)))


def test_nor_is_one_of_a_comparison():
    figures = {"image.auc": analyse({"a": np.ones(3), "b": np.ones(3), "c": np.array([0.7, 0.8, 0.9])})}
    text = comparison_text({"patients": 9, "folds": 3, "seeds": 1, "figures": figures}, [])
    assert "| a | 1.000 (the same in every run) | 0.000 |" in text
    assert "| c | 0.800 (0.552 to 1.048) | 0.100 |" in text
    assert not DEGENERATE.search(text)

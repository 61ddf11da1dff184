"""Statistics over repeated runs. A row of `runs` is a variant, and a column one fold and seed."""

import math
from itertools import combinations
from typing import Any

import numpy as np
from scipy import stats


def summary(values: np.ndarray) -> dict[str, float]:
    """The mean, the sample standard deviation, and Student's 95% interval of the mean."""
    mean, deviation = float(np.mean(values)), float(np.std(values, ddof=1))
    margin = float(stats.t.ppf(0.975, len(values) - 1)) * deviation / math.sqrt(len(values))
    return {"mean": mean, "sd": deviation, "low": mean - margin, "high": mean + margin}


def cohens_d(first: np.ndarray, second: np.ndarray) -> float | None:
    """In pooled standard deviations."""
    pooled = math.sqrt((np.var(first, ddof=1) + np.var(second, ddof=1)) / 2)
    return float(np.mean(first) - np.mean(second)) / pooled if np.ptp(first) or np.ptp(second) else None


def paired_p(first: np.ndarray, second: np.ndarray) -> float | None:
    """Two-tailed, so it is compared with the whole of alpha. None if the difference never varies."""
    return float(stats.ttest_rel(first, second).pvalue) if np.ptp(first - second) > 1e-12 else None


def holm(values: list[float | None]) -> list[float | None]:
    """Each p, raised to allow for the number of tests."""
    ranked = sorted((value, index) for index, value in enumerate(values) if value is not None)
    raised = np.maximum.accumulate([(len(ranked) - rank) * value for rank, (value, _) in enumerate(ranked)])
    by_index = {index: min(float(value), 1) for (_, index), value in zip(ranked, raised, strict=True)}
    return [by_index.get(index) for index in range(len(values))]


def anova(runs: np.ndarray, repeated: bool) -> dict[str, Any] | None:
    """One-way. With `repeated` measures, what a column's runs have in common does not count as noise."""
    variants, count = runs.shape
    residuals = runs - runs.mean(axis=1, keepdims=True)
    if repeated:
        residuals -= residuals.mean(axis=0)
    degrees = [variants - 1, (variants - repeated) * (count - 1)]
    if variants < 2 or np.abs(residuals).max() < 1e-12:
        return None
    ratio = count * runs.mean(axis=1).var(ddof=1) / ((residuals**2).sum() / degrees[1])
    return {"f": float(ratio), "degrees": degrees, "p": float(stats.f.sf(ratio, *degrees))}


def analyse(runs: dict[str, np.ndarray]) -> dict[str, Any]:
    pairs = list(combinations(runs, 2))
    values = [paired_p(runs[first], runs[second]) for first, second in pairs]
    table = np.array(list(runs.values()))
    return {
        "variants": {name: summary(each) | {"runs": each.tolist()} for name, each in runs.items()},
        "pairs": [
            {
                "first": first,
                "second": second,
                "difference": summary(runs[first] - runs[second]),
                "p": p,
                "holm_p": raised,
                "cohens_d": cohens_d(runs[first], runs[second]),
            }
            for (first, second), p, raised in zip(pairs, values, holm(values), strict=True)
        ],
        "anova": anova(table, repeated=False),
        "repeated_measures_anova": anova(table, repeated=True),
    }

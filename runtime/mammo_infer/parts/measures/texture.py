"""Statistics of the grey levels, and of their co-occurrence (Haralick 1973; Soh and Tsatsoulis 1999; Clausi 2002)."""

import numpy as np

LEVELS = 8  # the default of MATLAB, which the paper used
# The step to the neighbour, in rows and columns, at each angle.
DIRECTIONS = {0: (0, 1), 45: (-1, 1), 90: (-1, 0), 135: (-1, -1)}

_I, _J = (grid.ravel() + 1 for grid in np.indices((LEVELS, LEVELS)))
_SUMS, _GAPS = np.arange(2, 2 * LEVELS + 1), np.arange(LEVELS)


def co_occurrence(pixels: np.ndarray) -> np.ndarray:
    """For each direction, the symmetric matrix of how often two levels of an 8-bit picture are neighbours."""
    levels = pixels.astype(np.intp) * LEVELS // 256
    height, width = levels.shape
    matrices = []
    for down, across in DIRECTIONS.values():
        first, second = (
            levels[max(rows, 0) : height + min(rows, 0), max(columns, 0) : width + min(columns, 0)]
            for rows, columns in ((-down, -across), (down, across))
        )
        counts = np.bincount((first * LEVELS + second).ravel(), minlength=LEVELS**2).reshape(LEVELS, LEVELS)
        matrices.append((counts + counts.T) / (2 * counts.sum()))
    return np.array(matrices)


def texture(pixels: np.ndarray) -> dict[str, np.ndarray]:
    """22 statistics, each with a value for every direction."""
    matrices = co_occurrence(pixels)
    p, marginal = matrices.reshape(len(matrices), -1), matrices.sum(axis=1)
    of_sums, of_gaps = p @ ((_I + _J)[:, None] == _SUMS), p @ (abs(_I - _J)[:, None] == _GAPS)
    mean = (p @ _I)[:, None]
    variance, covariance = ((p * (_I - mean) * (other - mean)).sum(axis=1) for other in (_I, _J))
    correlation = np.divide(covariance, variance, out=np.ones(len(p)), where=variance > 1e-12)
    entropy, marginal_entropy = _entropy(p), _entropy(marginal)
    shared_information = np.maximum(2 * marginal_entropy - entropy, 0)
    return {
        "autocorrelation": p @ (_I * _J),
        "contrast": p @ (_I - _J) ** 2,
        "correlation": correlation,
        "correlation_matlab": correlation,  # the paper lists two formulas, whose values are equal
        "cluster_prominence": (p * (_I + _J - 2 * mean) ** 4).sum(axis=1),
        "cluster_shade": (p * (_I + _J - 2 * mean) ** 3).sum(axis=1),
        "dissimilarity": of_gaps @ _GAPS,
        "energy": (p**2).sum(axis=1),
        "entropy": entropy,
        "homogeneity": of_gaps @ (1 / (1 + _GAPS**2)),
        "maximum_probability": p.max(axis=1),
        "variance": variance,
        "sum_average": of_sums @ _SUMS,
        "sum_variance": of_sums @ _SUMS**2 - (of_sums @ _SUMS) ** 2,
        "sum_entropy": _entropy(of_sums),
        "difference_variance": of_gaps @ _GAPS**2 - (of_gaps @ _GAPS) ** 2,
        "difference_entropy": _entropy(of_gaps),
        "information_1": -shared_information / np.maximum(marginal_entropy, 1e-12),
        "information_2": np.sqrt(1 - np.exp(-2 * shared_information)),
        "inverse_difference": of_gaps @ (1 / (1 + _GAPS)),
        "inverse_difference_normalized": of_gaps @ (1 / (1 + _GAPS / LEVELS)),
        "inverse_difference_moment_normalized": of_gaps @ (1 / (1 + (_GAPS / LEVELS) ** 2)),
    }


def histogram(pixels: np.ndarray) -> dict[str, float]:
    shares, levels = np.bincount(pixels.ravel(), minlength=256) / pixels.size, np.arange(256)
    mean = shares @ levels
    variance, third, fourth = (shares @ (levels - mean) ** power for power in (2, 3, 4))
    spread = max(float(variance), 1e-12) ** 0.5
    return {
        "mean": mean,
        "variance": variance,
        "skewness": third / spread**3,
        "kurtosis": fourth / spread**4,
        "energy": shares @ shares,
        "entropy": float(_entropy(shares)),
    }


def _entropy(shares: np.ndarray) -> np.ndarray:
    return -(shares * np.log(np.maximum(shares, 1e-300))).sum(axis=-1)

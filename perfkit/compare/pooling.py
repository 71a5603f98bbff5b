"""Let the benchmarks of a suite inform each other's scatter, as far as they are alike.

Three runs say little about their own variance, and too little to stand out among thousands of
comparisons. This is Smyth's moderated variance (2004), except that it never lowers a variance.
"""

import numpy as np

MIN_SERIES = 8
MAX_BORROWED_DOF = 20
UNLIKE_THE_REST = 25  # times the suite's variance: five times its scatter


def pool_variances(variance: np.ndarray, dof: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each series' variance and degrees of freedom, after borrowing from the others."""
    informative = variance > 0
    if informative.sum() < MIN_SERIES:
        return variance, dof
    typical, weight = _prior(variance[informative], dof[informative])
    borrowed = np.where((dof > 0) & (variance < UNLIKE_THE_REST * typical), weight, 0)
    pooled = (borrowed * typical + dof * variance) / np.maximum(borrowed + dof, 1)
    return np.maximum(variance, pooled), dof + borrowed


def _prior(variance: np.ndarray, dof: np.ndarray) -> tuple[float, float]:
    """The suite's typical variance, and how many degrees of freedom it is worth."""
    from scipy.special import digamma, polygamma

    logs = np.log(variance) - digamma(dof / 2) + np.log(dof / 2)
    unexplained = logs.var(ddof=1) - polygamma(1, dof / 2).mean()
    weights = np.geomspace(min(MAX_BORROWED_DOF, len(variance) / 2), 0.01, 200)
    weight = float(np.interp(unexplained, polygamma(1, weights / 2), weights))
    # The median, since rounding leaves a few variances of almost nothing.
    return float(np.exp(np.median(logs))), weight

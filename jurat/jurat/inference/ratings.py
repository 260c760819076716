"""Bradley-Terry ratings, with intervals from a bootstrap of whole cases."""

from typing import NamedTuple

import numpy as np
from scipy.special import expit

from jurat.inference.paired import Array

_DRAWS = 1000
_MOST_GROUPS = 2000
_PRIOR = 0.5  # imagined wins each way for a lone pair, so that an unbeaten target stays finite
_POINTS = 400 / np.log(10)  # as in chess: 400 points are odds of ten to one
_CENTRE = 1000


class Ratings(NamedTuple):
    ratings: Array
    intervals: Array
    ranks: Array  # the best and the worst that each target may have


def is_connected(targets: int, pairs: Array) -> bool:
    return bool(np.linalg.matrix_rank(_sides(targets, pairs)) == targets - 1)


def _sides(targets: int, pairs: Array) -> Array:
    return np.eye(targets)[pairs[:, 0]] - np.eye(targets)[pairs[:, 1]]


def grouped(clusters: Array) -> Array:
    """Clusters merged at random into few enough groups to redraw quickly. Groups are as independent as they are."""
    return np.random.default_rng(0).permutation(int(clusters.max()) + 1)[clusters] % _MOST_GROUPS


def rate(targets: int, pairs: Array, wins: Array, losses: Array) -> Ratings:
    """`wins` and `losses` are the first of each pair's, by group and pair. A tie is half of each."""
    chance, prior = np.random.default_rng(0), _PRIOR * (targets - 1) / len(pairs)
    ratings = _fit(targets, pairs, wins.sum(0)[None] + prior, losses.sum(0)[None] + prior)[0]
    # Rubin's bootstrap: no case is ever left out whole, so no draw loses a pair.
    weights = chance.standard_exponential((_DRAWS, len(wins)))
    imagined = np.maximum(chance.gamma(prior, size=(2, _DRAWS, len(pairs))), 1e-6)
    draws = _fit(targets, pairs, weights @ wins + imagined[0], weights @ losses + imagined[1])
    # A bootstrap of few cases is too narrow by about this much.
    widening = 1 + 2.5 / max(1, int((wins + losses).any(1).sum()))
    draws = ratings + (draws - ratings) * widening
    ranks = 1 + (draws[:, :, None] < draws[:, None, :]).sum(2)
    best, worst = np.quantile(ranks, 0.025, 0, method="lower"), np.quantile(ranks, 0.975, 0, method="higher")
    low, high = np.quantile(draws, [0.025, 0.975], 0)
    return Ratings(
        ratings, np.stack([np.minimum(low, ratings), np.maximum(high, ratings)], 1), np.stack([best, worst], 1)
    )


def _fit(targets: int, pairs: Array, wins: Array, losses: Array) -> Array:
    """Newton's method on each row at once. It finds in a few steps what Hunter's iteration does in hundreds."""
    (first, second), games = pairs.T, wins + losses
    sides = _sides(targets, pairs)
    strengths, diagonal = np.zeros((len(wins), targets)), np.arange(targets)
    for _ in range(100):
        expected = expit(strengths @ sides.T)
        curvature = np.zeros((len(wins), targets, targets))
        curvature[:, first, second] = curvature[:, second, first] = -games * expected * (1 - expected)
        curvature[:, diagonal, diagonal] = 1e-9 - curvature.sum(2)
        # Adding one everywhere pins the mean strength at zero.
        step = np.linalg.solve(curvature + 1, ((wins - games * expected) @ sides)[..., None])[..., 0]
        strengths += step / np.maximum(1, np.abs(step).max(1, keepdims=True) / 2)
        if np.abs(step).max() < 1e-6:
            break
    return _CENTRE + _POINTS * (strengths - strengths.mean(1, keepdims=True))  # type: ignore[no-any-return]

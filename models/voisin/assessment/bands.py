"""Pointwise intervals for the regression function, or for the positive class's probability."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import ndtri, stdtrit

from voisin.aggregation.fit import Fit
from voisin.assessment.local_parts import LocalPart
from voisin.assessment.local_rows import local_branches
from voisin.assessment.noise import NO_ROW_NEAR, LocalFit, Noise, standard_targets
from voisin.assessment.parabolas import Parabolas, suits_parabolas
from voisin.data.table import Table
from voisin.data.target import Target
from voisin.local.kernel import KernelPredictor
from voisin.support.arrays import Floats, Ints
from voisin.support.lazy import lazy
from voisin.support.supervision import checkpoint
from voisin.support.threads import single_threaded_blas

_NEGLIGIBLE = 1e-9  # of the heaviest row's weight
_NOT_LOCAL = (
    "confidence comes from the weights of a local average: fit `partition`, `knn` or `kernel`."
    " For an interval around a new row, use coverage."
)


class Band(NamedTuple):
    standard_error: Floats
    lower: Floats
    upper: Floats
    biased: Ints
    """The rows whose interval covers the noise, and not the bias of smoothing."""


class Bands:
    def __init__(self, fit: Fit) -> None:
        self._fit, self._sample = fit, fit.sample

    @lazy
    def _y(self) -> Floats:
        return standard_targets(self._sample, self._sample)

    @lazy
    def _parabolas(self) -> Parabolas | None:
        predictor = self._fit.predictor
        is_suited = suits_parabolas(predictor, self._sample.table)
        return Parabolas(self._sample, predictor.inputs()) if is_suited else None

    def __call__(self, table: Table, values: Floats, target: Target, confidence: float) -> Band:
        """Of two probabilities, each has the other's error, so all is found for the second."""
        sample = self._sample
        own, predictions = np.empty((len(table), 3)), values[:, -1]
        with single_threaded_blas():
            for part, rows in local_branches(self._fit.predictor, table, _NOT_LOCAL):
                own[rows] = list(self._noises(part, table.take(rows)))
            centres, noises, is_biased = predictions.copy(), own.copy(), np.ones(len(table), bool)
            for i, found in enumerate(self._parabolas.estimates(table) if self._parabolas else ()):
                if found:
                    centres[i], noises[i] = sample.mean[-1] + sample.spread * found[0], found[1]
                    is_biased[i] = False
        if target.classes:
            lower, upper = _wilson(centres.clip(0, 1), noises[:, 2], confidence)
        else:
            radii = stdtrit(noises[:, 1], (1 + confidence) / 2) * noises[:, 0] ** 0.5
            lower, upper = centres - radii * sample.spread, centres + radii * sample.spread
        lower = np.minimum(lower, predictions).clip(*target.limits)
        upper = np.maximum(upper, predictions).clip(*target.limits)
        if target.classes and target.positive == 0:
            lower, upper = 1 - upper, 1 - lower
        return Band(own[:, 0] ** 0.5 * sample.spread, lower, upper, np.flatnonzero(is_biased))

    def _noises(self, part: LocalPart, table: Table) -> Iterator[Noise]:
        """Each prediction's own, from its weights and the residuals of its mean or its line."""
        predictor, units = part.predictor, self._sample.units
        terms = np.zeros((len(self._sample), 0))
        if isinstance(predictor, KernelPredictor) and predictor.fitted.degree:
            terms = predictor.line_terms
        for near in predictor.row_weights(part.view(table)):
            checkpoint()
            sizes = np.abs(near.weights)
            counts = sizes > _NEGLIGIBLE * sizes.max(initial=0.0)
            rows, weights = near.rows[counts], near.weights[counts].clip(-1e30, 1e30)
            if not len(rows):
                yield NO_ROW_NEAR
                continue
            own = None if units is None else units[rows]
            yield LocalFit(terms[rows], sizes[counts], self._y[rows], own).noise(weights)


def _wilson(shares: Floats, n_rows: Floats, confidence: float) -> tuple[Floats, Floats]:
    """Wilson's interval, which has a width even where all the rows are of one class."""
    pull = ndtri((1 + confidence) / 2) ** 2 / n_rows
    radii = np.sqrt(pull * shares * (1 - shares) + pull**2 / 4)
    return (shares + pull / 2 - radii) / (1 + pull), (shares + pull / 2 + radii) / (1 + pull)

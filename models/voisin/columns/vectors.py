"""A vector as its coordinates, and as what they say of the target."""

from dataclasses import dataclass, field, replace

import numpy as np

from voisin.columns.maker import Maker, derived_columns
from voisin.columns.ridge import fit_ridge
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.support.arrays import Floats
from voisin.support.tags import stored

_VARIANCE = 16.0  # of all the coordinates together, where a standardised number has 1
_TURNED_ROWS, _LONGEST_TURNED = 10_000, 2048


@stored("coordinates")
@dataclass(frozen=True, eq=False)
class Coordinates(Maker):
    column: int
    is_unit: bool
    """Whether each vector is first given length 1, so that distances rank as cosines do."""
    mean: Floats
    """It stands in for a missing vector."""
    rotation: Floats | None = None
    """To the principal axes, which keeps the order of distances, and lets a learner that cannot
    afford all the coordinates take the first few."""

    @classmethod
    def of(cls, sample: Sample, j: int, is_unit: bool, is_turned: bool) -> "Coordinates":
        plain = cls(j, is_unit, np.full(sample.table.columns[j].length, np.nan))
        vectors = plain.vectors(sample.table.take(sample.some_rows(_TURNED_ROWS)))
        vectors = vectors[~np.isnan(vectors[:, 0])]
        mean = vectors.sum(axis=0) / max(len(vectors), 1)
        if not is_turned or len(mean) > _LONGEST_TURNED:
            return replace(plain, mean=mean)
        variances, axes = np.linalg.eigh((vectors - mean).T @ (vectors - mean))
        stretch = (
            (_VARIANCE * len(vectors) / variances.sum()) ** 0.5 if variances[-1] > 1e-20 else 1
        )
        return replace(plain, mean=mean, rotation=axes[:, ::-1] * stretch)

    def vectors(self, table: Table) -> Floats:
        vectors = table.cells(self.column).astype(np.float64)
        if self.is_unit:
            vectors /= np.maximum(np.sqrt(np.einsum("ij,ij->i", vectors, vectors)), 1e-150)[:, None]
        vectors[np.isnan(table.values[:, self.column])] = self.mean
        return vectors

    def columns(self, table: Table) -> list[Column]:
        made = derived_columns(table, self.column, "vector", map(str, range(len(self.mean))))
        return [replace(column, is_coordinate=True) for column in made]

    def make(self, table: Table) -> Floats:
        vectors = self.vectors(table)
        return vectors if self.rotation is None else (vectors - self.mean) @ self.rotation


@stored("vector_scores")
@dataclass(frozen=True, eq=False)
class VectorScores(Maker):
    """A ridge regression on a vector's coordinates."""

    coordinates: Coordinates
    penalty: float | None = None
    coefficients: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def columns(self, table: Table) -> list[Column]:
        scores = (f"score {c}" for c in range(self.coefficients.shape[1]))
        return derived_columns(table, self.coordinates.column, "vector", scores)

    def make(self, table: Table) -> Floats:
        return self._centred(table) @ self.coefficients

    def learned(self, sample: Sample) -> tuple["VectorScores", Floats]:
        penalty, coefficients, scores = fit_ridge(self._centred(sample.table), sample, self.penalty)
        return replace(self, penalty=penalty, coefficients=coefficients), scores

    def _centred(self, table: Table) -> Floats:
        return self.coordinates.vectors(table) - self.coordinates.mean

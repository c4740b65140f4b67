"""Text as its length, and as what its words say of the target."""

from dataclasses import dataclass, field, replace

import numpy as np
from scipy.sparse import csr_array

from voisin.columns.maker import Maker, derived_columns
from voisin.columns.ridge import fit_ridge
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.data.words import count_terms
from voisin.support.arrays import Floats, Ints
from voisin.support.tags import stored

_FEWEST_ROWS = 2  # that hold a term. One that a single row holds could stand for a person.
_MOST_TERMS = 100_000


@stored("words")
@dataclass(frozen=True, eq=False)
class Words(Maker):
    """A ridge regression on the TF-IDF of words and of pairs of words."""

    column: int
    penalty: float | None = None
    terms: Ints = field(default_factory=lambda: np.zeros(0, np.int64))
    """Their hashes, in order."""
    rarities: Floats = field(default_factory=lambda: np.zeros(0))
    coefficients: Floats = field(default_factory=lambda: np.zeros((0, 0)))

    def columns(self, table: Table) -> list[Column]:
        scores = (f"score {c}" for c in range(self.coefficients.shape[1]))
        return derived_columns(table, self.column, "words", ["length", *scores])

    def make(self, table: Table) -> Floats:
        counts = self._counts(table)
        return np.column_stack([_lengths(counts), self._tf_idf(counts) @ self.coefficients])

    def learned(self, sample: Sample) -> tuple["Words", Floats]:
        counts, distinct = self._counts(sample.table), sample.one_of_each().table
        terms, n_rows = np.unique(self._counts(distinct).indices, return_counts=True)
        commonest = np.argsort(-n_rows, kind="stable")[:_MOST_TERMS]
        kept = np.sort(commonest[n_rows[commonest] >= _FEWEST_ROWS])
        rarities = 1 + np.log((1 + len(distinct)) / (1 + n_rows[kept]))
        words = replace(self, terms=terms[kept].astype(np.int64), rarities=rarities)
        penalty, coefficients, scores = fit_ridge(words._tf_idf(counts), sample, self.penalty)
        words = replace(words, penalty=penalty, coefficients=coefficients)
        return words, np.column_stack([_lengths(counts), scores])

    def _counts(self, table: Table) -> csr_array:
        column = table.columns[self.column]
        if column.name in table.contents or len(table) < len(column.levels) / 10:
            return count_terms(table.cells(self.column))
        return column.terms[table.values[:, self.column].astype(np.int64)]

    def _tf_idf(self, counts: csr_array) -> csr_array:
        """Rows of length 1, with a column for each known term."""
        places = self.terms.searchsorted(counts.indices)
        is_known = np.append(self.terms, -1)[places] == counts.indices
        rows = np.arange(counts.shape[0]).repeat(np.diff(counts.indptr))[is_known]
        values = (1 + np.log(counts.data[is_known])) * self.rarities[places[is_known]]
        values /= np.sqrt(np.bincount(rows, values**2))[rows]
        starts = rows.searchsorted(np.arange(counts.shape[0] + 1))
        return csr_array((values, places[is_known], starts), (counts.shape[0], len(self.terms)))


def _lengths(counts: csr_array) -> Floats:
    return np.log1p(np.diff(counts.indptr))

"""Finding a model's training rows in another table, by their content."""

import numpy as np

from voisin.compiled.kdtree import NO_TAGS, Queries
from voisin.compiled.nearest import Found
from voisin.compiled.profiles import EPANECHNIKOV
from voisin.data.distinct import Distinct
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.local.index import Index
from voisin.local.smoother import NO_SLOPES, Located, Smoother
from voisin.support.arrays import LARGEST, Bools, Floats, Ints, deviation

_FAR = 1e6  # a gap that no rounding explains


class Contents:
    """A sample's rows, known by some features and the target.

    A row is still itself after a trip through a spreadsheet, or through float32.
    """

    def __init__(self, sample: Sample, features: Features) -> None:
        self.sample, self.columns = sample, [sample.table.columns[j] for j in features]
        values = self._values(sample)
        known = np.nan_to_num(values)
        spreads = np.array([deviation(column) for column in known.T])
        self._tolerances = np.maximum(1e-5 * spreads + 1e-7 * np.abs(known).max(axis=0), 1e-300)
        is_code = [*(column.type == "category" for column in self.columns), bool(sample.classes)]
        self._tolerances[is_code] = 0.01
        self._missing = known.min(axis=0) - _FAR * self._tolerances
        self.distinct = Distinct(self._points(values))
        self._index = Index(self.distinct.keys, np.full(values.shape[1], np.inf))
        n_inputs = len(Distinct(self.distinct.keys[:, :-1]))
        # Otherwise equal rows are common by chance, and tell nothing of where they came from.
        self.are_telling = n_inputs >= max(0.9 * len(self.distinct), len(sample) / 10)

    def _values(self, sample: Sample) -> Floats:
        y = sample.y
        if sample.classes and self.sample.classes:
            codes = {label: code for code, label in enumerate(self.sample.classes)}
            y = np.array([*(codes.get(label, -1) for label in sample.classes), -1])[y.astype(int)]
        return np.column_stack([sample.table.as_columns(self.columns).values, y])

    def _points(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            points = np.where(np.isnan(values), self._missing, values) / self._tolerances
        return points.clip(-LARGEST, LARGEST)

    def find(self, sample: Sample) -> Ints:
        """For each of these rows, the id of the same content here, or −1."""
        points = self._points(self._values(sample))
        ids = self.distinct.find(points)
        (missed,) = np.nonzero(ids < 0)
        missed = missed[self._are_near(points[missed])]

        def note(rows: Ints, _: Queries, found: Found) -> None:
            done = found.sizes > 0
            ids[missed[rows[done]]] = self._index.buckets.rows(found.points[done, 0])[0]

        self._index.nearest(Queries(points[missed], np.zeros(len(missed)), NO_TAGS), 1, note)
        return ids

    def _are_near(self, points: Floats) -> Bools:
        """A compact kernel prunes at once, where a search for the nearest row might not."""
        zeros, radius = np.zeros(len(points)), np.array([points.shape[1] ** 0.5])
        smoother = Smoother(
            self._index, np.ones((self._index.n_points, 2)), EPANECHNIKOV, NO_SLOPES
        )
        located = Located(Queries(points, zeros, NO_TAGS), zeros, np.zeros((len(points), 0)))
        masses = smoother.each_chunk(
            len(points), 1, lambda rows: smoother.sums(located.take(rows), radius)[:, 0, 0, 0]
        )
        return np.concatenate([zeros[:0], *masses]) > 0

    def counts(self, samples: list[Sample]) -> Ints:
        """How often each content occurs in these samples."""
        ids = np.concatenate([np.zeros(0, np.int64), *map(self.find, samples)])
        return np.bincount(ids[ids >= 0], minlength=len(self.distinct))

    def copy_numbers(self) -> Ints:
        """For each of the own rows, how many earlier ones have its content."""
        order = np.argsort(self.distinct.ids, kind="stable")
        ids, numbers = self.distinct.ids[order], np.empty_like(order)
        numbers[order] = np.arange(len(ids)) - ids.searchsorted(ids)
        return numbers

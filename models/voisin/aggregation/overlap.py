"""Finding a model's training rows in another table, by their content."""

from weakref import WeakKeyDictionary

import numpy as np

from voisin.compiled.kdtree import NO_TAGS, Queries
from voisin.compiled.nearest import Found
from voisin.compiled.profiles import EPANECHNIKOV
from voisin.data.copies import as_keys, beyond_chance, chances_of_twin
from voisin.data.distinct import Distinct, occurrences
from voisin.data.predictor import Features
from voisin.data.sample import Sample
from voisin.local.index import Index
from voisin.local.smoother import NO_SLOPES, Located, Smoother
from voisin.support.arrays import LARGEST, Bools, Floats, Ints, deviation
from voisin.support.lazy import lazy

_FAR = 1e6  # a gap that no rounding explains
_UNLIKELY = 0.2  # the chance that a new row has a twin, below which one that has is taken as seen


class Overlap:
    """A sample's rows, to be recognised by some of its columns."""

    def __init__(self, sample: Sample, features: Features) -> None:
        self.sample, self.features = sample, features
        columns = [sample.table.columns[j] for j in features]
        self._columns = [column for column in columns if not column.is_optional] or columns
        is_level = [column.type in ("category", "vector") for column in self._columns]
        self._is_level = np.array([*is_level, bool(sample.target.classes)])
        self._pairs: WeakKeyDictionary[Sample, Ints] = WeakKeyDictionary()

    def __reduce__(self) -> tuple[type, tuple[Sample, Features]]:
        return Overlap, (self.sample, self.features)

    def _values(self, sample: Sample, with_target: bool) -> Floats:
        y, own = sample.y, self.sample.target
        if not with_target:
            y = np.zeros(len(y))
        elif sample.target.classes and own.classes:
            y = np.array([*map(own.find, sample.target.classes), -1])[y.astype(np.int64)]
        table = sample.table.as_columns(self._columns).without_sentinels()
        return np.column_stack([table.values, y])

    @lazy
    def _inputs(self) -> "_Contents":
        return _Contents(self._values(self.sample, with_target=False), self._is_level)

    @lazy
    def _rows(self) -> "_Contents":
        return _Contents(self._values(self.sample, with_target=True), self._is_level)

    @lazy
    def inputs_tell(self) -> bool:
        """Whether equal inputs mean the same record. In a table of few values they do not."""
        values = self._values(self.sample, with_target=True)
        keys = as_keys(values[:, :-1], values[:, -1])
        n_inputs, n_rows = len(Distinct(keys[:, :-1])), len(Distinct(keys))
        return n_inputs >= max(0.9 * n_rows, len(self.sample) / 10)

    @lazy
    def records(self) -> Ints:
        """For each of the own rows, a number that it shares with the rows of the same record."""
        if self.inputs_tell:
            return self._inputs.distinct.ids
        return np.arange(len(self.sample)) if self.sample.copies is None else self.sample.copies

    def find(self, sample: Sample) -> Ints:
        """For each of these rows, whatever its target: the own record that it may be, or −1."""
        whole, rows = sample.place
        if whole not in self._pairs:
            cells = self._inputs.find(self._values(whole, with_target=False))
            if not self.inputs_tell:
                cells = np.append(self.records, -1)[self._one_for_one(whole, cells)]
            self._pairs[whole] = cells
        return self._pairs[whole][rows]

    def _one_for_one(self, other: Sample, cells: Ints) -> Ints:
        """Among many rows of equal inputs, which own row each of the others is."""
        own, n_both = self._inputs.distinct.ids, min(len(self.sample), len(other))
        if (own[:n_both] == cells[:n_both]).all():  # the same table, perhaps with more rows
            return np.where(np.arange(len(other)) < n_both, np.arange(len(other)), -1)
        ids = self._rows.find(self._values(other, with_target=True))
        equal = _nth(self._rows.distinct.ids, ids, occurrences(ids))
        ours, theirs = self._inputs.distinct.counts(), self._inputs.counts(cells)
        is_within = (ours <= theirs).all() or ((theirs <= ours).all() and cells.min() >= 0)
        if not is_within or 2 * (equal >= 0).sum() >= n_both:
            return equal
        # The same rows with another target: it is likeliest to rank them as the own one does.
        means = np.bincount(own, self.sample.y) / ours
        is_rising = (means[cells] - means[own].mean()) @ (other.y - other.y.mean()) >= 0
        ranks = occurrences(cells, other.y if is_rising else -other.y) + 0.5
        places = ranks * ours[cells] // np.maximum(theirs[cells], 1)
        return _nth(own, cells, places.astype(np.int64), self.sample.y)

    def holds(self, sample: Sample, each_alone: bool = False) -> Bools:
        """Which of these rows are own ones, target included, and not just equal by chance.

        With `each_alone`, a row's answer does not depend on the rows beside it.
        """
        ids = self._rows.find(self._values(sample, with_target=True))
        is_whole = (self._rows.counts(ids) == self._rows.distinct.counts()).all()
        if self.inputs_tell or (is_whole and not each_alone) or ids.max() < 0:
            return ids >= 0
        chances = np.append(self._chances, 1.0)[ids]
        return chances <= _UNLIKELY if each_alone else beyond_chance(chances)

    @lazy
    def _chances(self) -> Floats:
        distinct = self._rows.distinct
        return chances_of_twin(distinct.keys, distinct.counts(), self._is_level)


def _nth(own: Ints, ids: Ints, places: Ints, order: Floats | None = None) -> Ints:
    """For each id and place, the own row that has this place among the rows of this id, or −1."""
    keys = Distinct(np.column_stack([own, occurrences(own, order)]).astype(np.float64))
    return keys.find(np.column_stack([ids, places]).astype(np.float64))


class _Contents:
    """Distinct rows. Each is still itself after a trip through a spreadsheet, or float32."""

    def __init__(self, values: Floats, is_level: Bools) -> None:
        known = np.nan_to_num(values)
        spreads = np.array([deviation(column) for column in known.T])
        self._tolerances = np.maximum(1e-5 * spreads + 1e-7 * np.abs(known).max(axis=0), 1e-300)
        self._tolerances[is_level] = 0.01
        self._missing = known.min(axis=0) - _FAR * self._tolerances
        self.distinct = Distinct(self._points(values))
        self._index = Index(self.distinct.keys, np.full(values.shape[1], np.inf))

    def _points(self, values: Floats) -> Floats:
        with np.errstate(over="ignore"):
            points = np.where(np.isnan(values), self._missing, values) / self._tolerances
        return points.clip(-LARGEST, LARGEST)

    def find(self, values: Floats) -> Ints:
        """For each of these rows, the id of the same content here, or −1."""
        points = self._points(values)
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

    def counts(self, ids: Ints) -> Ints:
        """How often each content was found."""
        return np.bincount(ids[ids >= 0], minlength=len(self.distinct))

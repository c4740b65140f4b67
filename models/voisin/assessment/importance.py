"""How much a whole model relies on each column: the risk that shuffling the column adds."""

import numpy as np

from voisin.aggregation.fit import Fit
from voisin.assessment.risk import Predictions
from voisin.data.predictor import Predictor
from voisin.data.sample import Sample
from voisin.support.arrays import Floats, Ints
from voisin.support.settings import Result
from voisin.support.tags import stored

_SECONDS = 1.0  # by the predictor's own estimate, which is the same on any machine
_FEWEST_ROWS, _MOST_ROWS = 30, 2000
_MOST_SHUFFLES, _FEWEST_LENDERS = 5, 5
_CELLS = 1 << 22  # of the shuffled rows that are predicted together


@stored("importance")
class Importance(Result):
    column: str
    """The column's name."""
    increase: float
    """The rise of the model's squared risk when the column is shuffled among held-out rows."""
    increase_se: float | None
    """Its standard error."""


class Shuffles:
    """Some of the held-out rows, each with the rows that lend it their values."""

    def __init__(self, fit: Fit, tested: Sample) -> None:
        self._tested, self._sets = tested, column_sets(fit)
        seconds = fit.predictor.seconds_per_row() + 1e-8 * len(tested.table.columns)
        affordable = _SECONDS / seconds / max(len(self._sets), 1)
        budget = int(np.clip(affordable, _FEWEST_ROWS, _MOST_ROWS))
        self.rows = tested.some_rows(budget)
        self._n_shuffles = min(budget // len(self.rows), _MOST_SHUFFLES)

    def increases(self, predictor: Predictor, tested: range, values: Floats) -> Floats:
        """For each set of columns, the rise of the loss on each of the rows within `tested`."""
        (own,) = np.nonzero((self.rows >= tested.start) & (self.rows < tested.stop))
        rows, sample = self.rows[own], self._tested
        increases = np.zeros((len(self._sets), len(own)))
        if not len(own):
            return increases
        # Other folds' rows were trained on, so they lend only where this one has too few.
        pool = np.array(tested) if len(tested) >= _FEWEST_LENDERS else np.arange(len(sample))
        random, inputs = sample.random(f"shuffle {tested.start}"), set(predictor.inputs())
        lenders = np.resize(random.permutation(pool), (self._n_shuffles, len(rows)))
        lenders = random.permuted(lenders, axis=1).ravel()
        used = [i for i, columns in enumerate(self._sets) if inputs.intersection(columns)]
        before = sample.target.losses(values[rows - tested.start], sample.y[rows])
        size = max(sum(c.length or 1 for c in sample.table.columns), sample.target.width) * len(
            lenders
        )
        for start in range(0, len(used), step := _CELLS // size + 1):
            sets = used[start : start + step]
            after = self._losses(predictor, rows, lenders, [self._sets[i] for i in sets])
            increases[sets] = after.reshape(len(sets), -1, len(rows)).mean(axis=1) - before
        return increases

    def _losses(
        self, predictor: Predictor, rows: Ints, lenders: Ints, sets: list[list[int]]
    ) -> Floats:
        sample, repeated = self._tested, np.resize(rows, len(sets) * len(lenders))
        is_lent = np.array([np.isin(range(len(sample.table.columns)), own) for own in sets])
        table = sample.table.mixed(
            repeated,
            sample.table,
            np.tile(lenders, len(sets)),
            is_lent.repeat(len(lenders), axis=0),
        )
        return sample.target.losses(predictor.estimate(table).values, sample.y[repeated])

    def summary(self, held_out: Predictions, increases: Floats) -> tuple[Importance, ...]:
        """Every column, the largest increase first."""
        scored, columns = held_out.take(self.rows), self._tested.table.columns
        figures = [
            Importance(column=columns[j].name, increase=mean, increase_se=error)
            for own, (mean, error) in zip(self._sets, map(scored.mean, increases), strict=True)
            for j in own
        ]
        return tuple(sorted(figures, key=lambda figure: -figure.increase))


def column_sets(fit: Fit) -> list[list[int]]:
    """Each column alone, except those that make sense only together, as class probabilities do."""
    positions = fit.sample.table.positions
    set_of = {j: frozenset([j]) for j in positions.values()}
    for names in fit.learner.joint_columns():
        joined = frozenset().union(*(set_of[positions[n]] for n in names if n in positions))
        set_of |= dict.fromkeys(joined, joined)
    return [sorted(columns) for columns in dict.fromkeys(set_of.values())]

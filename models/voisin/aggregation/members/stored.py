"""A fitted model as a member, made to forget the rows that it is judged on."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import InstanceOf
from pydantic.json_schema import SkipJsonSchema
from sklearn.base import BaseEstimator

from voisin.aggregation.members.given import ConstantValue
from voisin.aggregation.members.member import Member
from voisin.data.predictor import Estimate, Features, Fit, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.local.overlap import Contents
from voisin.support.arrays import Ints
from voisin.support.errors import Refusal
from voisin.support.progress import Progress


class StoredModel(Member):
    """A model that is already fitted. It gets no weight for remembering its training rows."""

    kind: Literal["model"] = "model"
    model: str | Annotated[InstanceOf[BaseEstimator], SkipJsonSchema()]
    """An id, a name, `name@3` or `name@alias`, pinned to the version that it means now. In
    Python, a fitted estimator."""


class Pinned(Member, Learner):
    """A `StoredModel`, once its reference has been looked up."""

    label: str
    source: InstanceOf[Fit]

    uses_features: ClassVar[bool] = False

    def default_name(self) -> str:
        return self.label

    def _needed(self) -> list[Column]:
        return [self.source.sample.table.columns[j] for j in self.source.predictor.inputs()]

    def named_columns(self) -> list[str]:
        return [column.name for column in self._needed()]

    def known_columns(self) -> tuple[Column, ...]:
        return self.source.sample.table.columns

    def check(self, sample: Sample, features: Features) -> None:
        theirs, ours = self.source.sample.classes, sample.classes
        if (theirs is None) != (ours is None):
            raise Refusal(f"it is a {'classification' if theirs else 'regression'} model.")
        if unknown := [label for label in theirs or () if label not in (ours or ())]:
            raise Refusal(f"it predicts the classes {unknown[:20]}, which the target lacks.")
        for column in self._needed():
            found = sample.table.columns[sample.table.positions[column.name]]
            if found.type != column.type:
                raise Refusal(f"it takes {column.name!r} as a {column.type}, not a {found.type}.")
        self.check_rows(sample)

    def check_rows(self, sample: Sample) -> None:
        own = self.source.sample
        rows = replace(
            sample, table=sample.table.as_columns(own.table.columns), classes=own.classes
        )
        self._request(sample)[0].check_rows(rows)

    def learns(self, sample: Sample) -> bool:
        return self.remembers([sample])

    def remembers(self, samples: list[Sample]) -> bool:
        shares_rows = bool(self._contents().counts(samples).any())
        return shares_rows or self.source.learner.remembers(samples)

    def fit(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        source, predictor = self.source, self.source.predictor
        if sample.withheld and self.remembers(list(sample.withheld)):
            kept = self._rows_allowed(sample)
            if not len(kept):
                return ConstantValue(sample.mean)
            rest = replace(source.sample.take(kept), withheld=sample.withheld)
            learner, own_features = self._request(sample)
            predictor = learner.fit(rest, own_features, progress)
            rest.forget_shared()
        columns = source.sample.table.columns
        needed = [columns[j].name for j in predictor.inputs()]
        inputs = sample.table.locate(name for name in needed if name in sample.table.positions)
        targets = [(sample.classes or ()).index(label) for label in source.sample.classes or ()]
        return Borrowed(predictor, columns, inputs, np.array(targets or [0]), sample.n_targets)

    def _contents(self) -> Contents:
        sample, inputs = self.source.sample, self.source.predictor.inputs()
        return sample.shared("contents", lambda: Contents(sample, inputs))

    def _request(self, sample: Sample) -> tuple[Learner, Features]:
        """The source's own, less the unused inputs that these rows could not supply."""
        columns, required = self.source.sample.table.columns, self.source.predictor.inputs()
        tables = [part.table.as_columns(columns) for part in (sample, *sample.withheld)]
        missing = np.sum([table.ranges[2] for table in tables], axis=0)
        lacking = {j for j in range(len(columns)) if missing[j] and j not in required}
        learner = self.source.learner.without_columns({columns[j].name for j in lacking})
        return learner, tuple(j for j in self.source.features if j not in lacking)

    def _rows_allowed(self, sample: Sample) -> Ints:
        """The source's training rows that a fit on this sample may use."""
        contents = self._contents()
        ids, copies = contents.distinct.ids, contents.copy_numbers()
        trained, withheld = contents.counts([sample]), contents.counts(list(sample.withheld))
        if not contents.are_telling:
            return np.flatnonzero(copies >= withheld[ids])  # one for one
        allowed = withheld[ids] == 0
        n_rows = len(sample) + sum(map(len, sample.withheld))
        is_ordered = sample.groups is not None or sample.time is not None
        if is_ordered and trained.sum() + withheld.sum() >= n_rows / 5:
            # The tables are close kin, so the source's other rows may be of any group or time.
            allowed &= trained[ids] > 0
        return np.flatnonzero(allowed)


@dataclass(frozen=True, eq=False)
class Borrowed(Predictor):
    """A predictor that was fitted on another table, whose columns and classes it keeps."""

    predictor: Predictor
    columns: tuple[Column, ...]
    features: Features
    targets: Ints
    n_targets: int

    def estimate(self, table: Table) -> Estimate:
        theirs, empty = self.predictor.estimate(table.as_columns(self.columns))
        values = np.zeros((len(table), self.n_targets))
        values[:, self.targets] = theirs
        return Estimate(values, empty)

    def inputs(self) -> Features:
        return self.features

    def seconds_per_row(self) -> float:
        return self.predictor.seconds_per_row()

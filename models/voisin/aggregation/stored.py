"""A fitted model as a member, made to forget the rows that it is judged on."""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import InstanceOf
from pydantic.json_schema import SkipJsonSchema
from sklearn.base import BaseEstimator

from voisin.aggregation.given import ConstantValue
from voisin.aggregation.member import Member
from voisin.arrays import Floats, Ints
from voisin.distinct import Distinct
from voisin.predictor import Estimate, Features, Fit, Learner, Predictor
from voisin.progress import Progress
from voisin.sample import Sample
from voisin.table import Column, Table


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
            raise ValueError(f"it is a {'classification' if theirs else 'regression'} model.")
        if unknown := [label for label in theirs or () if label not in (ours or ())]:
            raise ValueError(f"it predicts the classes {unknown[:20]}, which the target lacks.")
        for column in self._needed():
            found = sample.table.columns[sample.table.positions[column.name]]
            if found.type != column.type:
                raise ValueError(
                    f"it takes {column.name!r} as a {column.type}, not a {found.type}."
                )

    def learns(self, sample: Sample) -> bool:
        return len(self._remembered([sample])) > 0

    def fit(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        source, forgotten = self.source, self._remembered(list(sample.withheld))
        predictor = source.predictor
        if len(forgotten) == len(source.sample):
            return ConstantValue(sample.mean)
        if len(forgotten):
            rest = source.sample.take(np.delete(np.arange(len(source.sample)), forgotten))
            rest = replace(rest, withheld=sample.withheld)
            predictor = source.learner.fit(rest, source.features, progress)
            rest.forget_shared()
        columns = source.sample.table.columns
        needed = [columns[j].name for j in predictor.inputs()]
        inputs = sample.table.locate(name for name in needed if name in sample.table.positions)
        classes = [
            sample.classes.index(label) for label in source.sample.classes or () if sample.classes
        ]
        return Borrowed(predictor, columns, inputs, np.array(classes or [0]), sample.n_targets)

    def _remembered(self, samples: list[Sample]) -> Ints:
        """The source's training rows that are also among these, matched one for one by content."""
        own = self.source.sample
        if not samples:
            return np.zeros(0, np.int64)
        present = samples[0].table.positions
        columns = [column for column in own.table.columns if column.name in present]
        contents = Distinct(_content(own, columns, own))
        ids = np.concatenate([contents.find(_content(part, columns, own)) for part in samples])
        wanted = np.bincount(ids[ids >= 0], minlength=len(contents))
        order = np.argsort(contents.ids, kind="stable")
        sorted_ids = contents.ids[order]
        copy_number = np.arange(len(order)) - sorted_ids.searchsorted(sorted_ids)
        return order[copy_number < wanted[sorted_ids]]


def _content(sample: Sample, columns: list[Column], reference: Sample) -> Floats:
    """The rows' features and target, coded as in `reference`."""
    y = sample.y
    if sample.classes and reference.classes:
        codes = {label: code for code, label in enumerate(reference.classes)}
        y = np.array([codes.get(label, -1) for label in sample.classes])[y.astype(np.int64)]
    content = np.column_stack([sample.table.as_columns(columns).values, y])
    # Twelve digits, so that a row is still itself after a trip through a spreadsheet.
    fractions, exponents = np.frexp(content)
    return np.nan_to_num(np.ldexp(np.round(fractions * 2.0**40), exponents - 40), nan=np.inf)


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

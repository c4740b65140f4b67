"""A fitted model as a member, made to forget the rows that it is judged on."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Annotated, Any, ClassVar, Literal

import numpy as np
from pydantic import InstanceOf
from pydantic.json_schema import SkipJsonSchema
from sklearn.base import BaseEstimator

from voisin.aggregation.fit import Fit
from voisin.aggregation.members.given import ConstantValue
from voisin.aggregation.members.member import Member
from voisin.data.predictor import Estimate, Features, Learner, Predictor
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Column, Table
from voisin.support.arrays import Ints
from voisin.support.errors import Refusal
from voisin.support.progress import Progress
from voisin.support.tags import stored

_NUMBERS = {"number", "boolean"}


@stored("model.referent")
@dataclass(frozen=True, eq=False)
class Referent:
    """The fit that a member's reference meant."""

    reference: str
    fit: Fit


@stored("member.model")
class StoredModel(Member, Learner):
    """A model that is already fitted. It gets no weight for remembering its training rows."""

    kind: Literal["model"] = "model"
    model: (
        str
        | Annotated[InstanceOf[BaseEstimator], SkipJsonSchema()]
        | Annotated[InstanceOf[Referent], SkipJsonSchema()]
    )
    """An id, a name, `name@3` or `name@alias`, pinned to the version that it means now. In
    Python, a fitted estimator."""

    uses_features: ClassVar[bool] = False

    def looked_up(self, models: Mapping[str, Any]) -> "StoredModel":
        """This member, holding the fit that it names. `models` has estimators by reference."""
        if isinstance(self.model, Referent):
            return self
        reference = self.model if isinstance(self.model, str) else "model"
        estimator: Any = models.get(reference) if isinstance(self.model, str) else self.model
        if not hasattr(estimator, "model_"):
            raise Refusal(
                f"The member {self.model!r} is not a fitted Voisin estimator. Pass one, wrapped in"
                " scikit-learn's FrozenEstimator if the aggregate will be cloned."
            )
        if self.features is not None:
            raise Refusal("A stored model keeps its own features; leave out `features`.")
        return self.model_copy(update={"model": Referent(reference, estimator.model_.fit)})

    @property
    def _referent(self) -> Referent:
        assert isinstance(self.model, Referent)
        return self.model

    def default_name(self) -> str:
        return self._referent.reference

    def _needed(self) -> list[Column]:
        columns = (self.known_columns()[j] for j in self._referent.fit.predictor.inputs())
        return [column for column in columns if not column.is_optional]

    def named_columns(self) -> list[str]:
        return [column.name for column in self._needed()]

    def known_columns(self) -> tuple[Column, ...]:
        return self._referent.fit.sample.table.columns

    def joint_columns(self) -> list[list[str]]:
        return self._referent.fit.learner.joint_columns()

    def check(self, sample: Sample, features: Features) -> None:
        theirs, ours = self._referent.fit.sample.target, sample.target
        if theirs.task != ours.task:
            raise Refusal(f"it is a {theirs.task} model.")
        hint = "" if self._referent.fit.has_rows else " Import it again, and name its `classes`."
        if unknown := [label for label in theirs.classes or () if ours.find(label) == UNSEEN]:
            raise Refusal(f"it predicts the classes {unknown[:20]}, which the target lacks.{hint}")
        for column in self._typed_as(sample.table, self._needed()):
            found = sample.table.columns[sample.table.positions[column.name]]
            if found.type != column.type:
                raise Refusal(
                    f"it takes {column.name!r} as a {column.type}, not a {found.type}. Read the"
                    f" table with types={column.name}:{column.type}."
                )
        self.check_rows(sample)

    def _typed_as(self, table: Table, columns: Sequence[Column]) -> tuple[Column, ...]:
        """An ONNX file does not say which of its numbers are true or false."""
        if self._referent.fit.has_rows:
            return tuple(columns)
        found = {column.name: column.type for column in table.columns}
        return tuple(
            replace(c, type=found[c.name]) if {c.type, found[c.name]} == _NUMBERS else c
            for c in columns
        )

    def is_unchecked(self) -> bool:
        return self._referent.fit.has_unknown_rows()

    def check_rows(self, sample: Sample) -> None:
        own = self._referent.fit.sample
        rows = replace(sample, table=sample.table.as_columns(own.table.columns), target=own.target)
        self._request(sample)[0].check_rows(rows)

    def learns(self, sample: Sample) -> bool:
        return any(fit.overlap.find(sample).max() >= 0 for fit in self._referent.fit.lineage())

    def fit(self, sample: Sample, features: Features, progress: Progress) -> Predictor:
        source = self._referent.fit
        predictor = source.predictor
        if any(map(self.learns, sample.withheld)):
            kept = self._rows_allowed(sample)
            if not len(kept):
                return ConstantValue(sample.mean)
            rest = replace(source.sample.take(kept), withheld=sample.withheld)
            learner, own_features = self._request(sample)
            predictor = learner.fit(rest, own_features, progress)
        columns = self._typed_as(sample.table, source.sample.table.columns)
        needed = [columns[j].name for j in predictor.inputs()]
        inputs = sample.table.locate(name for name in needed if name in sample.table.positions)
        places = list(map(sample.target.position, source.sample.target.classes or ()))
        return Borrowed(predictor, columns, inputs, np.array(places or [0]), sample.target.width)

    def _request(self, sample: Sample) -> tuple[Learner, Features]:
        """The source's own, less the unused inputs that these rows could not supply."""
        source = self._referent.fit
        columns, required = source.sample.table.columns, source.predictor.inputs()
        tables = [part.table.as_columns(columns) for part in (sample, *sample.withheld)]
        missing = np.sum([table.ranges[2] for table in tables], axis=0)
        lacking = {j for j in range(len(columns)) if missing[j] and j not in required}
        learner = source.learner.without_columns({columns[j].name for j in lacking})
        return learner, tuple(j for j in source.features if j not in lacking)

    def _rows_allowed(self, sample: Sample) -> Ints:
        """The source's training rows that a fit on this sample may use."""
        overlap = self._referent.fit.overlap
        trained = overlap.find(sample)
        withheld = np.concatenate([overlap.find(part) for part in sample.withheld])
        allowed = ~np.isin(overlap.records, withheld)
        is_ordered = sample.groups is not None or sample.time is not None
        shared = np.mean(np.append(trained, withheld) >= 0)
        if is_ordered and overlap.inputs_tell and shared >= 1 / 5:
            # The tables are close kin, so the source's other rows may be of any group or time.
            allowed &= np.isin(overlap.records, trained)
        return np.flatnonzero(allowed)


@stored("model.predictor")
@dataclass(frozen=True, eq=False)
class Borrowed(Predictor):
    """A predictor that was fitted on another table, whose columns and classes it keeps."""

    predictor: Predictor
    columns: tuple[Column, ...]
    features: Features
    places: Ints
    """Where its classes are among the aggregate's."""
    width: int

    def estimate(self, table: Table) -> Estimate:
        theirs, empty = self.predictor.estimate(table.as_columns(self.columns))
        values = np.zeros((len(table), self.width))
        values[:, self.places] = theirs
        return Estimate(values, empty)

    def inputs(self) -> Features:
        return self.features

    def prepare(self) -> None:
        self.predictor.prepare()

    def seconds_per_row(self) -> float:
        return self.predictor.seconds_per_row()

"""From what a user gives, to a sample and a learner that have been checked against each other."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np

from voisin.aggregation.aggregate import Aggregation
from voisin.aggregation.combination import Combination
from voisin.aggregation.members.builtin import builtin_dictionary
from voisin.aggregation.members.member import Member
from voisin.aggregation.request import Aggregate, spell_out
from voisin.data import encoding
from voisin.data.identifiers import ColumnWarning, identifier_warnings, is_identifier
from voisin.data.labels import Labels
from voisin.data.predictor import Features, Fit, Learner
from voisin.data.sample import Sample
from voisin.data.table import Column, Table
from voisin.reading import frames
from voisin.reading.frames import Frame
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal, rows_numbered
from voisin.support.progress import Progress
from voisin.support.threads import single_threaded_blas

Task = Literal["regression", "classification"]


@dataclass(frozen=True, eq=False)
class Source:
    """How a sample came from the user's table."""

    target: str
    row_numbers: Ints | None = None
    """Where its rows were, if some were left out."""
    n_rows_dropped: int = 0
    ignored: tuple[str, ...] = ()
    warnings: tuple[ColumnWarning, ...] = ()
    array_width: int | None = None
    """The number of columns, if the table was an array and so had no names."""


@dataclass(frozen=True, eq=False)
class Training:
    """A fit that is ready to run."""

    learner: Learner
    sample: Sample
    features: Features
    source: Source

    def run(self, progress: Progress) -> Fit:
        learner, sample = self.learner, self.sample
        with single_threaded_blas(), rows_numbered(self.source.row_numbers):
            predictor = learner.fit(sample, self.features, progress)
            predictor.seconds_per_row()
        sample.forget_shared()
        if isinstance(learner, Aggregation) and isinstance(predictor, Combination):
            learner = learner.without_unused_models(sample, self.features, predictor)
        return Fit(learner, sample, self.features, predictor)


@dataclass(frozen=True, eq=False)
class Request:
    """What to fit, apart from the rows."""

    method: Learner | Aggregate
    task: Task
    features: Sequence[str] | None = None
    seed: int = 0
    models: Mapping[str, Any] = field(default_factory=dict)
    """Fitted estimators, by the references that the dictionary uses."""
    reserved: Sequence[str | None] = ()
    """Columns that have another job, and so are not features by default."""
    target: str | None = None
    """Its column, if the table holds it."""

    def prepare(self, X: Frame | Floats, labels: Labels) -> Training:
        frame = array_columns(X) if isinstance(X, np.ndarray) else X
        features, ignored = self._features(frame, by_header=frame is X)
        members = self._members(features, labels)
        names = self._columns(frame, features, members or [])
        labels.check_length(len(frame[names[0]]))
        rows = labels.usable_rows()
        source = _source(X, features, ignored, labels, rows)
        labels = labels if rows is None else labels.take(rows)
        labels.check_can_be_split()
        with rows_numbered(rows):
            table = _table(X, frame, names, rows, members or [])
            classes = labels.classes() if self.task == "classification" else None
            sample = labels.sample(table, classes, self.seed)
            learner = self._learner(members, sample, len(features))
            learner.check(sample, table.locate(features))
        return Training(learner, sample, table.locate(features), source)

    def _features(self, frame: Frame, by_header: bool) -> tuple[list[str], list[str]]:
        """The model's features, and the identifiers that the default leaves out."""
        if self.features is not None:
            if len(set(self.features)) < len(self.features) or not len(self.features):
                raise Refusal("features must name at least one column, and none twice.")
            return list(self.features), []
        names = [name for name in frame if name != self.target and name not in self.reserved]
        ignored = {
            n for n in names if by_header and is_identifier(n, frames.as_series(n, frame[n]))
        }
        if len(ignored) == len(names):
            why = f": {names[:20]} look like identifiers. Name them in `features`" if names else ""
            raise Refusal(f"No column is left to be a feature{why}.")
        return [n for n in names if n not in ignored], [n for n in names if n in ignored]

    def _members(self, features: list[str], labels: Labels) -> list[Member] | None:
        if not isinstance(self.method, Aggregate) or self.method.dictionary is None:
            return None
        return spell_out(self.method.dictionary, _without_time(features, labels), self.models)

    def _columns(self, frame: Frame, features: list[str], members: list[Member]) -> list[str]:
        """The features, then the other columns that members use."""
        names = [*features, *(name for member in members for name in member.named_columns())]
        encoding.require_columns(frame, names)
        optional = [column.name for member in members for column in member.known_columns()]
        target = self.target
        if target in names:
            raise Refusal(f"The target {target!r} cannot also be a feature or a member.")
        return list(dict.fromkeys([*names, *(n for n in optional if n in frame and n != target)]))

    def _learner(self, members: list[Member] | None, sample: Sample, n_features: int) -> Learner:
        if not isinstance(self.method, Aggregate):
            return self.method
        members = members or builtin_dictionary(len(sample), n_features, sample.n_targets)
        return Aggregation(
            dictionary=members, solver=self.method.solver, n_draws=self.method.n_draws
        )


def array_columns(X: Floats) -> Frame:
    return {f"x{j}": column for j, column in enumerate(X.T)}


def _without_time(features: list[str], labels: Labels) -> list[str]:
    return [name for name in features if labels.time is None or name != labels.time.name]


def _source(
    X: Frame | Floats, features: list[str], ignored: list[str], labels: Labels, rows: Ints | None
) -> Source:
    source = Source(labels.y.name, rows, labels.y.null_count(), tuple(ignored))
    if isinstance(X, np.ndarray):
        return replace(source, array_width=X.shape[1])
    has_groups = labels.groups is not None
    warnings = identifier_warnings(X, _without_time(features, labels), ignored, has_groups)
    return replace(source, warnings=tuple(warnings))


def _table(
    X: Frame | Floats, frame: Frame, names: list[str], rows: Ints | None, members: list[Member]
) -> Table:
    if isinstance(X, np.ndarray) and names == list(frame):
        table = Table(tuple(map(Column, names)), X if rows is None else X[rows])
    else:
        series = {name: frames.as_series(name, frame[name]) for name in names}
        if rows is not None:
            series = {name: values[rows] for name, values in series.items()}
        columns = [encoding.describe(name, values) for name, values in series.items()]
        for known in (column for member in members for column in member.known_columns()):
            columns = [column.with_levels_of(known) for column in columns]
        table = encoding.encode(series, columns, range(len(columns)))[0]
    encoding.check_sizes(table)
    return table

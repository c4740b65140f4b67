"""Which of the user's columns a fit takes, and as what."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

import numpy as np
import polars as pl

from voisin.aggregation.members.member import Member
from voisin.data import encoding, identifiers
from voisin.data.column_warning import ColumnWarning
from voisin.data.predictor import Learner
from voisin.data.roles import Roles
from voisin.data.table import Column, Table
from voisin.data.words import is_text
from voisin.fitting.recipe import Recipe
from voisin.reading.frames import Frame, read_as
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal


@dataclass(frozen=True)
class Selection:
    """Columns by name."""

    required: list[str]
    optional: list[str]
    """Features that the textbook methods ignore, and that rows sent to the model may lack."""
    ignored: list[str]
    identifiers: list[str]
    """Those of the features that are repeated identifiers."""
    texts: list[str] = field(default_factory=list)

    @classmethod
    def of(cls, recipe: Recipe, X: Frame | Floats, y: pl.Series) -> "Selection":
        frame, names = as_columns(X), recipe.features
        if names is None:
            reserved = (recipe.target, recipe.sample_weight, recipe.groups)
            names = [name for name in frame if name not in reserved]
        elif len(set(names)) < len(names):
            raise Refusal("features must name at least one column, and none twice.")
        encoding.require_columns(frame, names)
        if isinstance(X, np.ndarray):
            return cls(names, [], [], [])
        columns = [encoding.column_of(frame, name) for name in names]
        repeated, texts = [], []
        if recipe.method.derives() and all(len(series) == len(y) for series in columns):
            usable = [series for series in columns if series.name not in (recipe.time, y.name)]
            repeated = identifiers.repeated_identifiers(usable, y)
            texts = [s.name for s in usable if not identifiers.has_its_header(s) and is_text(s)]
        if recipe.features is not None:
            return cls(names, [], [], repeated, texts)
        left_out = [series.name for series in columns if identifiers.is_identifier(series)]
        optional = [name for name in left_out if name in repeated or name in texts]
        ignored = [name for name in left_out if name not in optional]
        if len(ignored) == len(names):
            why = f": {names[:20]} look like identifiers. Name them in `features`" if names else ""
            raise Refusal(f"No column is left to be a feature{why}.")
        required = [name for name in names if name not in left_out]
        return cls(required, optional, ignored, repeated, texts)

    def suited_to(self, members: Sequence[Member]) -> "Selection":
        """A column that a member names is needed; one that it takes as given stays as given."""
        named = {name for member in members for name in member.named_columns()}
        as_given = {
            name
            for member in members
            if not (isinstance(member, Learner) and member.derives())
            for name in member.named_columns()
        }
        known = [column for member in members for column in member.known_columns()]
        kept = [name for name in self.identifiers if name not in as_given]
        return replace(
            self,
            optional=[name for name in self.optional if name not in named],
            identifiers=[*kept, *(column.name for column in known if column.is_identifier)],
            texts=[*self.texts, *(column.name for column in known if column.is_text)],
        )

    @property
    def features(self) -> list[str]:
        return [*self.required, *self.optional]

    def warnings(self, frame: Frame, roles: Roles) -> list[ColumnWarning]:
        plain = [
            n
            for n in without_time(self.required, roles)
            if n not in (*self.identifiers, *self.texts)
        ]
        ignored = self.ignored if roles.groups is None else []
        columns = (
            [encoding.column_of(frame, name) for name in names] for names in (plain, ignored)
        )
        return list(identifiers.identifier_warnings(*columns))

    def table(
        self, X: Frame | Floats, rows: Ints | None, members: Sequence[Member], target: str
    ) -> Table:
        """The required features, the other columns that members use, then the optional ones."""
        frame = as_columns(X)
        needed = [*self.required, *(name for member in members for name in member.named_columns())]
        encoding.require_columns(frame, needed)
        if target in needed:
            raise Refusal(f"The target {target!r} cannot also be a feature or a member.")
        known = [column for member in members for column in member.known_columns()]
        usable = [c for c in known if c.name in frame and c.name not in (target, *needed)]
        optional = [*self.optional, *(column.name for column in usable if column.is_optional)]
        others = [column.name for column in usable if column.name not in optional]
        names = list(dict.fromkeys([*needed, *others, *optional]))
        if isinstance(X, np.ndarray) and names == list(frame):
            table = Table(tuple(map(Column, names)), X if rows is None else X[rows])
        else:
            series = {name: self._values(frame, name, rows) for name in names}
            columns = [
                replace(
                    encoding.describe(name, values, read_as(frame, name)),
                    is_identifier=name in self.identifiers,
                    is_text=name in self.texts and not values.dtype.is_numeric(),
                    is_optional=name in optional,
                )
                for name, values in series.items()
            ]
            for other in known:
                columns = [column.with_levels_of(other) for column in columns]
            table = encoding.encode(series, columns, range(len(columns)))[0]
        encoding.check_sizes(table)
        return table

    def _values(self, frame: Frame, name: str, rows: Ints | None) -> pl.Series:
        series = (
            encoding.column_of(frame, name)
            if rows is None
            else encoding.column_of(frame, name)[rows]
        )
        return identifiers.as_levels(series) if name in self.identifiers else series


def as_columns(X: Frame | Floats) -> Frame:
    """An array's columns are named `x0`, `x1` and so on."""
    return {f"x{j}": column for j, column in enumerate(X.T)} if isinstance(X, np.ndarray) else X


def without_time(names: list[str], roles: Roles) -> list[str]:
    return [name for name in names if roles.time is None or name != roles.time.name]

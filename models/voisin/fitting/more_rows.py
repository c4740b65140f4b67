"""A model's training rows and some more, as one sample."""

from dataclasses import replace

import numpy as np
import polars as pl

from voisin.data import encoding
from voisin.data.roles import Roles
from voisin.data.sample import Sample
from voisin.data.table import UNSEEN, Column, Table
from voisin.data.target import Target
from voisin.fitting.description import Source
from voisin.fitting.queries import Intake
from voisin.reading.frames import Frame, as_type
from voisin.reading.names import match_names
from voisin.support.arrays import Floats
from voisin.support.errors import Refusal, quote, rows_numbered


def with_rows(
    old: Sample, source: Source, rows: Frame | Floats, roles: Roles
) -> tuple[Sample, Source]:
    """`roles` has the new rows' target, and the weights, groups and times of old rows and new."""
    table = Intake(_with_levels(old, rows), tuple(old.table.positions.values())).encode(rows)[0]
    target, n_old = _with_classes(old.target, roles.y), _count_old(old, source, roles)
    y = np.append(np.full(n_old, np.nan), _new_targets(table, roles.y, target))
    y[slice(len(old)) if source.row_numbers is None else source.row_numbers] = _recoded(old, target)
    whole = replace(roles, y=pl.Series(roles.y.name, y, nan_to_null=True))
    usable = whole.usable_rows()
    kept = np.arange(len(y)) if usable is None else usable
    if np.count_nonzero(kept < n_old) != len(old):
        raise Refusal("sample_weight must start with the weights that the model was fitted with.")
    joined = _joined(old.table, table.take(kept[len(old) :] - n_old))
    sample = whole.take(kept).sample(joined, Target(target.name), old.random_state)
    if sample.bounds[0] < 0 <= old.bounds[0]:
        target = replace(target, non_negative=False)
    n_dropped = source.n_rows_dropped + roles.y.null_count()
    source = replace(source, row_numbers=usable, n_rows_dropped=n_dropped)
    return replace(sample, target=target), source


def _new_targets(table: Table, labels: pl.Series, target: Target) -> Floats:
    """NaN where there is none."""
    roles, y = Roles(labels), np.full(len(table), np.nan)
    roles.check_length(len(table))
    usable = roles.usable_rows()
    rows = np.arange(len(table)) if usable is None else usable
    with rows_numbered(rows):
        y[rows] = roles.take(rows).sample(table.take(rows), target, 0).y
    return y


def _count_old(old: Sample, source: Source, roles: Roles) -> int:
    """The rows that the model's table had, with those that the fit left out."""
    last = -1 if source.row_numbers is None else int(source.row_numbers[-1])
    count = max(len(old) + source.n_rows_dropped, last + 1)
    if roles.sample_weight is not None:  # the last rows may have had a weight of 0
        count = max(count, len(roles.sample_weight) - len(roles.y))
    for name, had in (("sample_weight", old.weights), ("groups", old.groups), ("time", old.time)):
        given = getattr(roles, name)
        if had is not None if given is None else len(given) != count + len(roles.y):
            raise Refusal(
                f"{name} must have a value for each of the {count:,} rows that the model was fitted"
                f" on, and then for the {len(roles.y):,} new ones: a model keeps only their ranks"
                " or ratios."
            )
    return count


def _with_levels(old: Sample, rows: Frame | Floats) -> Sample:
    """New levels come last, so that every code keeps its meaning."""
    if isinstance(rows, np.ndarray):
        return old
    names = match_names([column.name for column in old.table.columns], rows)

    def grown(column: Column) -> Column:
        if column.type != "category" or column.name not in names:
            return column
        cells = as_type(column.name, rows[names[column.name]], "category", column.read_as)
        found = encoding.describe(column.name, pl.Series(cells, dtype=pl.String))
        return column.with_levels_of(replace(found, type="category"))

    return old.changed(table=replace(old.table, columns=tuple(map(grown, old.table.columns))))


def _with_classes(target: Target, y: pl.Series) -> Target:
    labels = y.drop_nulls().unique().sort() if target.classes else ()
    new = [label for label in labels if target.find(label) == UNSEEN]
    if not (target.classes and new):
        return target
    if isinstance(new[0], str) != isinstance(target.classes[0], str):
        raise Refusal(f"The new class {quote(new[0])} is not of the same type as the model's.")
    return Target.of(
        pl.Series(target.name, [*target.classes, *new], strict=False), "classification"
    )


def _recoded(old: Sample, target: Target) -> Floats:
    if not old.target.classes:
        return old.y
    positions = np.array(list(map(target.position, old.target.classes)), float)
    return positions[old.y.astype(np.int64)]


def _joined(first: Table, second: Table) -> Table:
    """Under the second's columns. Every text is among their levels: only vectors have contents."""
    vectors = {column.name: j for j, column in enumerate(second.columns) if column.length}
    contents = {name: np.vstack([first.cells(j), second.cells(j)]) for name, j in vectors.items()}
    return Table(second.columns, np.vstack([first.values, second.values]), contents)

"""A validation dataset: its rows as a sample, and what it repeats of training."""

from collections.abc import Iterator

from voisin.aggregation.overlap import Overlap
from voisin.data import encoding
from voisin.data.column_warning import ColumnWarning
from voisin.data.predictor import Features, Learner
from voisin.data.roles import Roles
from voisin.data.sample import Sample
from voisin.fitting.queries import Intake
from voisin.fitting.recipe import Recipe
from voisin.reading.frames import Frame, as_series
from voisin.support.errors import Refusal, rows_numbered


def validation_sample(recipe: Recipe, learner: Learner, training: Sample, frame: Frame) -> Sample:
    weights, groups = (n if n in frame else None for n in (recipe.sample_weight, recipe.groups))
    try:
        table, _ = Intake(training, tuple(range(len(training.table.columns)))).encode(frame)
        roles = Roles.of(frame, encoding.column_of(frame, recipe.target), weights, groups, None)
        test, rows = roles.to_score(table, training)
        with rows_numbered(rows):
            learner.check_rows(test)
    except Refusal as error:
        raise Refusal(f"In the validation dataset: {error}") from error
    return test


def leaks(
    recipe: Recipe, training: Sample, features: Features, test: Sample, frames: tuple[Frame, Frame]
) -> Iterator[ColumnWarning]:
    """Warn where a validation table repeats training's rows or groups."""
    n_repeated = int(Overlap(training, features).holds(test).sum())
    seen = {recipe.target: (n_repeated, "are training rows too")}
    if recipe.groups is not None and recipe.groups in frames[1]:
        own, theirs = (as_series("", frame[recipe.groups]).cast(str) for frame in frames)
        seen[recipe.groups] = int(theirs.is_in(own.implode()).sum()), "share a group with training"
    for column, (n_rows, fault) in seen.items():
        if n_rows > len(test) / 100:
            detail = f"{n_rows:,} validation rows {fault}, so the held-out risk is too low."
            yield ColumnWarning(column=column, reason="not_held_out", detail=detail)

"""The forecasts of a stream's `model` members, from the inputs of the merged rows."""

from collections.abc import Iterator

import numpy as np
import polars as pl

from voisin.data.target import Target
from voisin.estimators.base import Estimator
from voisin.estimators.onnx import answerable
from voisin.fitting.answer import Question
from voisin.streams.answer import StreamWarning
from voisin.streams.dictionary import Dictionary
from voisin.streams.replay import Replay
from voisin.streams.rows import input_name, take
from voisin.streams.settings import LARGEST
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import rows_numbered
from voisin.support.supervision import checkpoint
from voisin.support.threads import slices

_PLAIN = Question.model_construct()
_CHUNK_ROWS = 20_000


def add_forecasts(
    dictionary: Dictionary, replays: list[Replay], numbers: Ints, discreet: bool
) -> list[StreamWarning]:
    """Fill them in for the rows sent. `numbers` says where those were in the request."""
    cells = pl.concat([take(r.rows.cells, r.places) for r in replays if r.rows.cells is not None])
    inputs = {name: cells[input_name(name)].alias(name) for name in dictionary.inputs}
    truths = np.concatenate([replay.rows.steps.truths[replay.places] for replay in replays])
    ends = np.cumsum([len(replay.places) for replay in replays])
    warned: dict[tuple[str, str], list[Ints]] = {}
    for name, estimator in dictionary.models.items():
        member = _Member(name, estimator, dictionary.target, discreet)
        forecasts, awake = np.full_like(truths, np.nan), _with_inputs(dictionary, estimator, inputs)
        for chunk in slices(len(awake), _CHUNK_ROWS):
            checkpoint()
            rows = awake[chunk]
            with rows_numbered(numbers[rows]):
                forecasts[rows] = member.forecast(_some(inputs, rows), truths[rows])
            for column, reason, odd in member.warnings:
                warned.setdefault((column, reason), []).append(numbers[rows[odd]])
        for replay, own in zip(replays, np.split(forecasts, ends[:-1]), strict=True):
            replay.rows.steps.forecasts[replay.places, replay.rows.members.index(name)] = own
    return [
        StreamWarning(column=column, reason=reason, rows=np.unique(np.concatenate(rows)).tolist())
        for (column, reason), rows in warned.items()
    ]


def _with_inputs(
    dictionary: Dictionary, estimator: Estimator, inputs: dict[str, pl.Series]
) -> Ints:
    """A model sleeps in a row that lacks an input it cannot do without, or has only the ids."""
    names = [column.name for column in estimator.description_.inputs]
    telling = [name for name in names if name not in dictionary.settings.roles] or names
    is_told = np.zeros(len(inputs[names[0]]), bool)
    for name in telling:
        if not is_told.all():
            is_told |= inputs[name].is_not_null().to_numpy()
    return np.flatnonzero(is_told & answerable(estimator, inputs))


def _some(inputs: dict[str, pl.Series], rows: Ints) -> dict[str, pl.Series]:
    return {name: all_ if len(all_) == len(rows) else all_[rows] for name, all_ in inputs.items()}


class _Member:
    def __init__(self, name: str, estimator: Estimator, target: Target, discreet: bool) -> None:
        self._name, self._estimator, self._target, self._discreet = (
            name,
            estimator,
            target,
            discreet,
        )
        self.warnings: list[tuple[str, str, Ints]] = []
        """About the rows of the last call."""

    def forecast(self, inputs: dict[str, pl.Series], truths: Floats) -> Floats:
        """NaN where the model was trained on the row, since it would be judged on its memory."""
        answer = self._estimator.ask(inputs, _PLAIN, self._discreet)
        self.warnings = [(w.column, w.reason, np.array(w.rows)) for w in answer.warnings]
        values = np.zeros_like(truths)
        if answer.classes:
            values[:, list(map(self._target.position, answer.classes))] = answer.probabilities
        else:
            values[:, 0] = np.clip(answer.predictions, -LARGEST, LARGEST)
        for seen in self._seen(inputs, truths):
            values[seen] = np.nan
            self.warnings.append((self._name, "in_training", seen))
        return values

    def _seen(self, inputs: dict[str, pl.Series], truths: Floats) -> Iterator[Ints]:
        known = np.flatnonzero(~np.isnan(truths[:, 0]))
        # Whoever may not know the training rows could otherwise ask for them one by one.
        if len(known) and not self._discreet:
            target = self._target
            y = target.labels[truths[known].argmax(axis=1)] if target.classes else truths[known, 0]
            labelled = _some(inputs, known)
            if len(seen := known[self._estimator.was_trained_on(labelled, y, each_alone=True)]):
                yield seen

"""What a row costs a model, in time and memory, for each kind of answer."""

from dataclasses import dataclass
from typing import Self

import voisin
from voisin_service.operations.chunks import RowCost

_SECONDS_PER_BYTE = 1e-8  # to write an answer
_OBJECT_BYTES = 200  # of a neighbour or a member in an explanation


@dataclass(frozen=True)
class Costs:
    """Made as a model is loaded, since asking its speed builds its indexes."""

    predict: RowCost
    n_training_rows: int
    n_inputs: int
    n_members: int
    """Those that have a weight."""
    n_values: int
    """The numbers in one prediction: one for each class, or just one."""
    label_bytes: int

    @classmethod
    def of(cls, estimator: voisin.Estimator) -> Self:
        description = estimator.description_
        labels = description.classes or [0.0]
        # NumPy gives every label the room of the longest, at four bytes a character.
        label_bytes = 4 * max(len(str(label)) for label in labels)
        n_bytes = 8 * len(labels) + label_bytes
        # Each input is encoded, and may be named in a warning.
        n_bytes += sum(16 + len(column.name) for column in description.inputs)
        members = getattr(estimator.fitted_, "members", ())
        return cls(
            predict=RowCost(estimator.seconds_per_row + _SECONDS_PER_BYTE * n_bytes, n_bytes),
            n_training_rows=description.n_rows,
            n_inputs=len(description.inputs),
            n_members=sum(member.weight != 0 for member in members),
            n_values=len(labels),
            label_bytes=label_bytes,
        )

    def to_predict(self, question: voisin.Question) -> RowCost:
        if not (question.coverage or question.quantiles or question.confidence or question.slopes):
            return self.predict
        seconds, n_bytes = self.predict
        if question.coverage:  # a set may name every class
            n_bytes += self.n_values * (16 + self.label_bytes // 4)
        if question.coverage or question.quantiles:
            n_levels = len(question.quantiles or ())
            seconds, n_bytes = seconds + 5e-5 + 1e-6 * n_levels, n_bytes + 24 * n_levels
        if question.slopes:
            seconds += 2 * self.predict.seconds + 2e-4 * self.n_inputs
            n_bytes += 24 * self.n_inputs
        if question.confidence:  # a row may weigh every training row; the first one tunes a pilot
            seconds += 10 * self.predict.seconds + 2e-3 + 2e-7 * self.n_training_rows
            n_bytes += 128
        return RowCost(seconds, n_bytes)

    def to_explain(self, top: int, kept_bytes: int) -> RowCost:
        """`kept_bytes` is the most that one training row has in the columns to keep."""
        n_neighbors = min(top, self.n_training_rows)
        n_bytes = n_neighbors * (_OBJECT_BYTES + self.label_bytes + kept_bytes)
        n_bytes += (1 + self.n_members) * (_OBJECT_BYTES + self.label_bytes + 16 * self.n_values)
        # A row may weigh every training row.
        seconds = 10 * self.predict.seconds + 5e-8 * self.n_training_rows
        return RowCost(seconds + 10 * _SECONDS_PER_BYTE * n_bytes, self.predict.n_bytes + n_bytes)

"""The local average that answers each row, for the answers that only such a model gives."""

from collections.abc import Iterator

import numpy as np

from voisin.assessment.later import Forked
from voisin.assessment.local_parts import LocalPart, as_local
from voisin.data.predictor import Predictor
from voisin.data.table import Table
from voisin.local.kernel import KernelPredictor
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal

_NO_LINE = "slopes are those of a local line: fit the method `kernel` with degree=1."


def local_branches(
    predictor: Predictor, table: Table, refusal: str
) -> Iterator[tuple[LocalPart, Ints]]:
    whole = [(predictor, np.arange(len(table)))]
    for branch, rows in predictor.branches(table) if isinstance(predictor, Forked) else whole:
        if (part := as_local(branch)) is None:
            raise Refusal(refusal)
        yield part, rows


def slopes(predictor: Predictor, table: Table, column: int) -> dict[str, Floats]:
    """For each number, the slope of one column of the predictions. NaN where it is missing."""
    numbers = [j for j in table.numeric(predictor.inputs()) if table.columns[j].type != "boolean"]
    found = np.empty((len(numbers), len(table)))
    for part, rows in local_branches(predictor, table, _NO_LINE):
        if not (isinstance(part.predictor, KernelPredictor) and part.predictor.fitted.degree):
            raise Refusal(_NO_LINE)
        found[:, rows] = part.predictor.gradients(part.view(table.take(rows)), numbers)[..., column]
    if not numbers:
        raise Refusal("slopes are along numbers, and this model has none among its features.")
    return {table.columns[j].name: own for j, own in zip(numbers, found, strict=True)}

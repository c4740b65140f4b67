"""The kinds of validation that can be asked for, and the splits that each makes."""

from typing import Annotated, Literal

import numpy as np
from pydantic import Field

from voisin.aggregation.aggregate import Aggregate
from voisin.aggregation.fit import Fit
from voisin.assessment.risk import Predictions
from voisin.data import splits
from voisin.data.sample import SCORED_ROWS, Sample
from voisin.support.errors import Refusal
from voisin.support.settings import NotBoolean, Settings

_FOLDED_ROWS = 2000
_LOOSE_ERROR = 0.15  # a standard error of this share of the risk is too large
# What more folds may train on, as rows × (columns + 10), so that a fit stays within its time.
_AGGREGATE_CELLS, _LOCAL_CELLS = 450_000, 2_000_000
_FIXED_ROWS = 8000  # a fit's learned maps cost as much as these, at any size


class AutoValidation(Settings):
    """None below 10 rows, 5 folds up to 2,000 rows, and a holdout of a fifth above. Where heavy
    tails leave a regression's risk uncertain, as many more fifths as time allows."""

    kind: Literal["auto"] = "auto"


class KFold(Settings):
    """Each row is predicted by a fit on the other folds; with `time`, on the earlier ones."""

    kind: Literal["kfold"] = "kfold"
    folds: Annotated[int, Field(ge=2, le=1000), NotBoolean] = 5
    """The number of folds that are scored."""


class Holdout(Settings):
    """A share of the rows is predicted by a fit on the others; with `time`, the latest share."""

    kind: Literal["holdout"] = "holdout"
    fraction: Annotated[float, Field(gt=0, lt=1)] = 0.2
    """The share that is held out."""


class DatasetValidation(Settings):
    """Another labelled table is predicted by the final model."""

    kind: Literal["dataset"] = "dataset"
    dataset: str
    """Its id."""


class NoValidation(Settings):
    """No held-out risk, and so no intervals or sets."""

    kind: Literal["none"] = "none"


Validation = Annotated[
    AutoValidation | KFold | Holdout | DatasetValidation | NoValidation, Field(discriminator="kind")
]


def make_splits(validation: Validation, sample: Sample) -> list[splits.Split]:
    """`auto` gives none where the rows allow none; any other kind is then refused."""
    if isinstance(validation, AutoValidation):
        if len(sample) > _FOLDED_ROWS:
            return splits.holdout(sample, 0.2, "validation")
        return splits.folds(sample, 5, "validation") if len(sample) >= 10 else []
    if isinstance(validation, KFold):
        found, wanted = splits.folds(sample, validation.folds, "validation"), validation.folds
        n_found = splits.count_folds(sample, wanted) if found else 0
    elif isinstance(validation, Holdout):
        found, wanted = splits.holdout(sample, validation.fraction, "validation"), 1
        n_found = len(found)
    else:
        return []
    if n_found < wanted:
        unit = "times" if sample.time is not None else "rows" if sample.groups is None else "groups"
        raise Refusal(
            f"There are too few distinct {unit} for this validation: {wanted} folds were asked"
            f" for, and {n_found} can be made. Use fewer folds, or the kind `none`."
        )
    return found


def more_splits(validation: Validation, fit: Fit, scored: Predictions) -> list[splits.Split]:
    """The other fifths that `auto` tests, once its holdout has given these predictions."""
    sample = fit.sample
    is_holdout = isinstance(validation, AutoValidation) and len(sample) > _FOLDED_ROWS
    if not is_holdout or sample.target.classes or sample.time is not None:
        return []
    cells = _AGGREGATE_CELLS if isinstance(fit.learner, Aggregate) else _LOCAL_CELLS
    width = sum(column.length or 1 for column in sample.table.columns) + 10
    n_more = int(
        min(cells / (0.8 * (len(sample) + _FIXED_ROWS) * width), SCORED_ROWS / len(scored.y) - 1)
    )
    if n_more < 1 or not _is_uncertain(sample, scored):
        return []
    rest, everything = make_splits(validation, sample)[0].train, np.arange(len(sample))
    tests = [rest[test] for _, test in splits.folds(sample.take(rest), 4, "more")[:n_more]]
    return [splits.Split(np.delete(everything, test), test) for test in tests]


def _is_uncertain(sample: Sample, scored: Predictions) -> bool:
    """A holdout that missed the tail looks sure of itself, so the other targets have a say too."""
    risk, error = scored.mean(sample.target.losses(scored.values, scored.y))
    squares = sample.scores(1)[:, 0] ** 2
    by_targets = squares.std() / len(scored.y) ** 0.5
    return bool((error or 0.0) > _LOOSE_ERROR * risk or by_targets > _LOOSE_ERROR * squares.mean())

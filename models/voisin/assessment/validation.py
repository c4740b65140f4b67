"""The kinds of validation that can be asked for, and the splits that each makes."""

from typing import Annotated, Literal

from pydantic import Field

from voisin.data import splits
from voisin.data.sample import Sample
from voisin.support.errors import Refusal
from voisin.support.settings import NotBoolean, Settings


class AutoValidation(Settings):
    """None below 10 rows, 5 folds up to 2,000 rows, and a holdout of a fifth above."""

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
        if len(sample) > 2000:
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

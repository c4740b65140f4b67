"""Splits that hold out whole identifiers, such as patients, for the risk on new ones."""

from dataclasses import replace

import numpy as np

from voisin.aggregation.fit import Fit
from voisin.assessment.validation import AutoValidation, Validation, make_splits
from voisin.data.sample import Sample
from voisin.data.splits import Split
from voisin.support.errors import Refusal


def repeated_identifier(fit: Fit) -> int | None:
    """The column that names the smallest things, unless `groups` has settled the matter."""
    columns = fit.sample.table.columns
    found = [j for j, column in enumerate(columns) if column.is_identifier]
    if not found or fit.sample.groups is not None:
        return None
    return max(found, key=lambda j: len(columns[j].levels))


def by_identifier(sample: Sample, column: int) -> Sample:
    """The same rows with that column as their groups. A row that lacks it is on its own."""
    codes = sample.table.values[:, column]
    alone = np.arange(len(sample)) if sample.copies is None else sample.copies
    is_missing = codes == sample.table.columns[column].code(None)
    return replace(sample, groups=np.where(is_missing, codes.max() + 1 + alone, codes))


def new_group_splits(sample: Sample, column: int, validation: Validation) -> list[Split]:
    grouped = by_identifier(sample, column)
    try:
        return make_splits(validation, grouped)
    except Refusal:  # more folds than identifiers
        return make_splits(AutoValidation(), grouped)

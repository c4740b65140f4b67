"""Finding sentinels: values such as 999999999 or −999 that stand for "unknown"."""

from dataclasses import replace

import numpy as np

from voisin.data.sample import Sample
from voisin.support.arrays import Bools, Floats

_GAP = 8.0  # a sentinel lies this many times the other values' range away from them
_MOST_VALUES = 3  # at each end of a column
_FEWEST_ROWS = 20


def with_sentinels(sample: Sample, features: list[int]) -> Sample:
    """The same rows, in a table whose columns know their sentinels."""
    table, columns = sample.table, list(sample.table.columns)
    for j in features if len(sample) >= _FEWEST_ROWS else ():
        if found := _sentinels(table.values[:, j], sample):
            columns[j] = replace(columns[j], sentinels=found)
    if tuple(columns) == table.columns:
        return sample
    return replace(sample, table=replace(table, columns=tuple(columns)))


def _sentinels(values: Floats, sample: Sample) -> tuple[float, ...]:
    seen, counts = np.unique(values[~np.isnan(values)], return_counts=True)
    ends = range(_MOST_VALUES + 1)
    cuts = sorted(((low, high) for low in ends for high in ends), key=sum, reverse=True)
    for low, high in cuts[:-1]:
        stop = len(seen) - high
        if stop - low < 3:
            continue
        reach = _GAP * (seen[stop - 1] - seen[low])
        is_apart = (not low or seen[low] - seen[low - 1] > reach) and (
            not high or seen[stop] - seen[stop - 1] > reach
        )
        outer = np.r_[:low, stop : len(seen)]
        # Several far values that many rows hold are the top of a scale, such as 100 and 500.
        most = len(values) * (0.9 if max(low, high) == 1 else 0.01)
        if is_apart and counts[outer].sum() <= max(most, _MOST_VALUES):
            found = [value for value in seen[outer] if not _is_real(values == value, sample)]
            return tuple(map(float, found))
    return ()


def _is_real(rows: Bools, sample: Sample) -> bool:
    """A far value is a measurement when the target is far out too."""
    if sample.target.classes:
        return False
    others, own = sample.y[~rows], np.median(sample.y[rows])
    low, high = np.quantile(others, [0.01, 0.99])
    return not low - 2 * (high - low) <= own <= high + 2 * (high - low)

"""The one splitter, for tuning, cross-fitting and validation.

No split trains on a test row's group or copies, or on its present or future. Where the rows
allow no such split, the list of splits is empty.
"""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from voisin.data.sample import Sample
from voisin.support.arrays import Bools, Floats, Ints

# When the same groups run through time, a block is tested a third of its groups at a time.
_PANEL_PARTS = 3
_WATCHED_SHARE = 1 / 8


class Split(NamedTuple):
    train: Ints
    test: Ints


def folds(sample: Sample, n_folds: int, purpose: str) -> list[Split]:
    """Each row is tested once, except in the first block of time, which only trains."""
    if sample.time is None:
        fold = _shuffled_places(sample, purpose) % n_folds
        return _usable([(fold != i, fold == i) for i in range(min(n_folds, fold.max() + 1))])
    return _forward(sample, _even_cuts(n_folds), purpose)


def holdout(sample: Sample, fraction: float, purpose: str) -> list[Split]:
    """About `fraction` of the rows are tested: with `time`, the latest."""
    if sample.time is not None:
        return _forward(sample, np.array([1 - fraction]), purpose)
    place = _shuffled_places(sample, purpose)
    sizes = np.bincount(place)
    if sample.units is None:
        n_tested = max(1, min(round(fraction * len(sizes)), len(sizes) - 1))
        # Evenly spaced places take the same share of every class.
        tested = (np.arange(n_tested) + 0.5) * len(sizes) // n_tested
    else:
        # Any start of the golden ratio's order is evenly spaced too. Outsize groups come last.
        wanted = fraction * len(sample)
        line = np.argsort(np.arange(len(sizes)) * 0.618034 % 1 + (sizes > 1.5 * wanted))
        misses = np.abs(sizes[line].cumsum()[:-1] - wanted)
        tested = line[: misses.argmin() + 1] if len(misses) else line
    test = np.isin(place, tested)
    return _usable([(~test, test)])


def watching(sample: Sample) -> Sample:
    """The sample if it has watched rows; else most of its rows, with the others as those."""
    found = [] if sample.watched else holdout(sample, _WATCHED_SHARE, "watched")
    if not found:
        return sample
    watched = sample.take(found[0].test)
    return replace(sample.take(found[0].train), watched=watched.take(watched.some_rows()))


def unordered_folds(sample: Sample, n_folds: int, purpose: str) -> list[Split]:
    """Every row is tested, for a derived column that must not know the row's own target.

    With `time` a fold is a block of it, so that what holds only for a while looks as useless as
    it will be.
    """
    if sample.time is None or sample.groups is not None:
        return folds(sample.changed(time=None), n_folds, purpose)
    block = _blocks(sample.time, _even_cuts(n_folds - 1))
    if sample.copies is not None:
        _, first, unit = np.unique(sample.copies, return_index=True, return_inverse=True)
        block = block[first][unit]
    return _usable([(block != i, block == i) for i in range(n_folds)])


def _shuffled_places(sample: Sample, purpose: str) -> Ints:
    """A place for each group (or lone row) in a line that is shuffled, then sorted by class."""
    if sample.units is None:
        first = unit = np.arange(len(sample))
    else:
        _, first, unit = np.unique(sample.units, return_index=True, return_inverse=True)
    line = sample.random(purpose).permutation(len(first))
    if sample.target.classes:
        line = line[np.argsort(sample.y[first][line], kind="stable")]
    place = np.empty_like(line)
    place[line] = np.arange(len(line))
    return place[unit]


def count_folds(sample: Sample, n_folds: int) -> int:
    """How many of these folds the rows, groups and times allow. Copies may then merge some."""
    n_units = len(sample) if sample.groups is None else len(np.unique(sample.groups))
    if sample.time is None:
        return min(n_folds, n_units)
    return int(_blocks(sample.time, _even_cuts(n_folds)).max())


def _even_cuts(n_folds: int) -> Floats:
    return np.arange(1, n_folds + 1) / (n_folds + 1)


def _blocks(time: Floats, quantiles: Floats) -> Ints:
    """Each row's block of time, cut as near to these quantiles as equal times allow."""
    times, counts = np.unique(time, return_counts=True)
    if len(times) < 2:
        return np.zeros(len(time), np.int64)
    before = np.cumsum(counts)[:-1]  # the rows before each possible cut
    wanted = quantiles * len(time)
    nearest = np.searchsorted((before[:-1] + before[1:]) / 2, wanted)
    return np.searchsorted(times[np.unique(nearest) + 1], time, side="right")


def _forward(sample: Sample, quantiles: Floats, purpose: str) -> list[Split]:
    assert sample.time is not None
    block = _blocks(sample.time, quantiles)
    pairs = [(block < i, block == i) for i in range(1, block.max() + 1)]
    if sample.units is not None:
        place = _shuffled_places(sample, purpose)
        pairs = [part for pair in pairs for part in _apart(*pair, place)]
    return _usable(pairs)


def _apart(past: Bools, block: Bools, group: Ints) -> list[tuple[Bools, Bools]]:
    """Split a block of time so that the past holds none of the groups being tested."""

    def without(test: Bools) -> tuple[Bools, Bools]:
        return past & ~np.isin(group, group[test]), test

    if 2 * without(block)[0].sum() >= past.sum():
        return [without(block)]
    return [without(block & (group % _PANEL_PARTS == i)) for i in range(_PANEL_PARTS)]


def _usable(pairs: list[tuple[Bools, Bools]]) -> list[Split]:
    splits = [Split(np.flatnonzero(train), np.flatnonzero(test)) for train, test in pairs]
    return [split for split in splits if len(split.train) and len(split.test)]

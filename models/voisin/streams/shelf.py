"""Where a stream is kept: for each series, a head and blocks of rows in order of time.

A block holds whole times, and what was learned from all the blocks before it. So a row, however
late, is played again only from its own block on, and the usual one touches only the last.
"""

import sys
from bisect import bisect_right
from collections.abc import Collection, Iterator, Mapping
from operator import attrgetter
from typing import NamedTuple, Protocol

END = sys.float_info.max


class Block(NamedTuple):
    until: float
    """The next block's first time, or `END`."""
    data: bytes


class Head(NamedTuple):
    n_rows: int
    free_from: float
    """Rows of this time or later meet no stored row, and may use all that was learned."""
    learned: bytes


class Change(NamedTuple):
    """What a request does to one series."""

    head: Head
    weights: dict[str, float]
    """The newest."""
    since: float
    """The blocks whose `until` is later than this give way to these."""
    blocks: list[Block]


class Shelf(Protocol):
    """One moment of a stream."""

    def heads(self, series: Collection[str]) -> dict[str, Head]:
        """Those of these series that exist."""

    def blocks(self, since: Mapping[str, float]) -> dict[str, list[Block]]:
        """For each series, the blocks whose `until` is later than its time."""

    def scan(self, series: str | None, since: float) -> Iterator[tuple[str, Block]]:
        """The same for one series, or in order for all of them."""

    def newest(self, series: str | None) -> list[tuple[int, dict[str, float]]]:
        """The number of rows and the newest weights of one series, or of each."""


class MemoryShelf:
    def __init__(self) -> None:
        self._series: dict[str, Change] = {}

    def heads(self, series: Collection[str]) -> dict[str, Head]:
        return {name: self._series[name].head for name in series if name in self._series}

    def blocks(self, since: Mapping[str, float]) -> dict[str, list[Block]]:
        return {
            name: self._series[name].blocks[self._place(name, t) :] for name, t in since.items()
        }

    def scan(self, series: str | None, since: float) -> Iterator[tuple[str, Block]]:
        for name in self._names(series):
            yield from ((name, block) for block in self.blocks({name: since})[name])

    def newest(self, series: str | None) -> list[tuple[int, dict[str, float]]]:
        found = (self._series[name] for name in self._names(series))
        return [(each.head.n_rows, each.weights) for each in found]

    def apply(self, changes: Mapping[str, Change]) -> None:
        for name, change in changes.items():
            if name in self._series:
                kept = self._series[name].blocks[: self._place(name, change.since)]
                change = change._replace(blocks=kept + change.blocks)
            self._series[name] = change

    def _names(self, series: str | None) -> list[str]:
        return sorted(self._series if series is None else self._series.keys() & {series})

    def _place(self, series: str, time: float) -> int:
        return bisect_right(self._series[series].blocks, time, key=attrgetter("until"))

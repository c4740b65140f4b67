"""One series of one request: its stored rows, merged with those sent, and played again."""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from voisin.compiled.online import play
from voisin.compiled.online_state import Rule
from voisin.streams.learned import Learned
from voisin.streams.packing import pack, unpack_learned, unpack_rows
from voisin.streams.rows import Rows, merge
from voisin.streams.shelf import END, Block, Change, Head
from voisin.support.errors import Refusal
from voisin.support.supervision import checkpoint

# What one observation reads and writes, unless its time alone holds more.
BLOCK_BYTES = 2**17
LEAST_BLOCK_ROWS = 32
MOST_BYTES_A_TIME = 2**28


class Replay:
    """`blocks` run to the end, from one whose earlier rows every row sent may use."""

    def __init__(self, rule: Rule, head: Head | None, blocks: list[Block], sent: Rows) -> None:
        self._rule, self._head, self._untils = rule, head, [block.until for block in blocks]
        stored = [unpack_rows(block.data) for block in blocks]
        rows, self.places, self._is_changed = merge(stored, sent)
        self._n_added = len(rows) - sum(map(len, stored))
        if head is None:
            learned = Learned.nothing(rows.members, rows.steps.truths.shape[1], rule.is_auto)
        else:
            learned = unpack_learned(blocks[0].data if blocks else head.learned)
        members = tuple(sorted({*rows.members, *learned.members}))
        self.rows, self._learned = rows.among(members), learned.among(members)

    def answer(self) -> None:
        """Answer the rows sent."""
        rows = self.rows[: self.places[-1] + 1] if len(self.rows) > len(self.places) else self.rows
        unanswered = self._first_changed
        for start, stop in pairwise(self._cuts(rows, 0)) if self._is_changed.any() else ():
            checkpoint()
            unanswered = play(self._rule, self._learned.state, rows.steps, start, stop, unanswered)

    def store(self) -> Change | None:
        """Answer the rows sent and all later ones. Gives nothing if no row told anything new."""
        if not self._is_changed.any():
            return None
        rows, times = self.rows, self.rows.steps.times
        since = float(times[self._first_changed])
        last_kept = max((until for until in self._untils if until <= since), default=-math.inf)
        cuts = self._cuts(rows, int(times.searchsorted(last_kept)))
        if rows.row_bytes * np.diff(cuts).max() > MOST_BYTES_A_TIME:
            raise Refusal(
                f"One time of one series takes about {MOST_BYTES_A_TIME // rows.row_bytes:,} rows"
                " of this stream; use finer times, or a `series`."
            )
        # Packed once its rows are answered, with what was learned before them.
        blocks = [
            Block(float(times[stop]) if stop < len(rows) else END, pack(before, rows[start:stop]))
            for start, stop, before in self._play(rows, cuts)
        ]
        return Change(self._new_head(), self._learned.weights(self._rule), since, blocks)

    @property
    def _first_changed(self) -> int:
        return int(self.places[self._is_changed.argmax()])

    def _cuts(self, rows: Rows, start: int) -> list[int]:
        """Where blocks begin from `start` on, and where the last one ends."""
        times, cuts = rows.steps.times, [start]
        size = max(BLOCK_BYTES // rows.row_bytes, LEAST_BLOCK_ROWS) if len(rows) > 1 else 1
        while cuts[-1] + size < len(rows):
            cuts.append(int(times.searchsorted(times[cuts[-1] + size - 1], "right")))
        return cuts if cuts[-1] == len(rows) else [*cuts, len(rows)]

    def _play(self, rows: Rows, cuts: list[int]) -> Iterator[tuple[int, int, Learned]]:
        rule, learned, steps = self._rule, self._learned, rows.steps
        unanswered = self._first_changed
        if cuts[0]:
            unanswered = play(rule, learned.state, steps, 0, cuts[0], unanswered)
        for start, stop in pairwise(cuts):
            checkpoint()
            before = learned.copy()
            unanswered = play(rule, learned.state, steps, start, stop, unanswered)
            yield start, stop, before

    def _new_head(self) -> Head:
        times, truths = self.rows.steps[:2]
        n_rows, free_from = self._head[:2] if self._head else (0, -math.inf)
        last_truth = times[~np.isnan(truths[:, 0])].max(initial=-math.inf)
        after_all = math.nextafter(times[-1], math.inf), float(last_truth) + self._rule.delay
        return Head(n_rows + self._n_added, max(free_from, *after_all), pack(self._learned))

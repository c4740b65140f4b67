"""A request's work, in steps, so that no transaction need stay open while it is computed."""

from typing import NamedTuple

import numpy as np

from voisin.compiled.online_state import STREAM
from voisin.streams.answer import StreamAnswer, StreamWarning
from voisin.streams.dictionary import Dictionary
from voisin.streams.intake import Sent
from voisin.streams.learned import Learned
from voisin.streams.replay import BLOCK_BYTES, Replay
from voisin.streams.shelf import Block, Change, Head, Shelf
from voisin.streams.stored_models import add_forecasts
from voisin.support.supervision import need
from voisin.support.threads import each

# Stored bytes are unpacked, joined, merged and packed again.
_COPIES = 5
_FEW_ROWS = 16


class Outcome(NamedTuple):
    answer: StreamAnswer
    changes: dict[str, Change]


class Update:
    def __init__(self, dictionary: Dictionary, sent: Sent, storing: bool) -> None:
        self._dictionary, self._sent, self._storing = dictionary, sent, storing
        has_classes = bool(dictionary.target.classes)
        self._rule = dictionary.settings.compiled(has_classes, sent.layout.has_dates)
        self.heads: dict[str, Head] = {}
        self._blocks: dict[str, list[Block]] = {}

    def fetch(self, shelf: Shelf) -> None:
        """Read the part of the stream that these rows bear on."""
        if since := self.start_from(shelf.heads(self._sent.rows.keys())):
            self._blocks = shelf.blocks(since)

    def start_from(self, heads: dict[str, Head]) -> dict[str, float]:
        """Take the heads of the series, and say from when on their blocks are needed, if at all."""
        self.heads, self._blocks = heads, {}
        firsts = {name: float(self._sent.rows[name].steps.times[0]) for name in heads}
        return {
            name: time - self._rule.delay
            for name, time in firsts.items()
            if self._storing or time < heads[name].free_from
        }

    def run(self, discreet: bool = False) -> Outcome:
        dictionary, sent = self._dictionary, self._sent
        if len(sent) > _FEW_ROWS or self._blocks:
            need("replay", self._n_bytes())
        replays = [
            Replay(self._rule, self.heads.get(name), self._blocks.get(name, []), rows)
            for name, rows in sent.rows.items()
        ]
        numbers = np.concatenate([*sent.numbers.values()])
        warnings = (
            add_forecasts(dictionary, replays, numbers, discreet) if dictionary.models else []
        )
        changes = each(Replay.store if self._storing else Replay.answer, replays)
        made, bounds = (
            np.empty((len(numbers), dictionary.target.width)),
            np.empty((len(numbers), 2)),
        )
        for replay, own in zip(replays, sent.numbers.values(), strict=True):
            made[own] = replay.rows.steps.made[replay.places, STREAM]
            bounds[own] = replay.rows.steps.bounds[replay.places]
        answer = StreamAnswer.of(dictionary.target, made, bounds)
        answer.warnings, answer.ignored = warnings, sent.ignored
        if silent := np.flatnonzero(np.isnan(made[:, 0])).tolist():
            name = dictionary.target.name
            warnings.append(StreamWarning(column=name, reason="no_member", rows=silent))
        return Outcome(answer, {k: v for k, v in zip(sent.rows, changes, strict=True) if v})

    def _n_bytes(self) -> int:
        """An upper estimate of the memory that `run` takes."""
        members = tuple(self._dictionary.names(self._sent.layout))
        learned = Learned.nothing(members, self._dictionary.target.width, self._rule.is_auto).nbytes
        stored = sum(len(block.data) for blocks in self._blocks.values() for block in blocks)
        new = sum(rows.row_bytes * len(rows) for rows in self._sent.rows.values())
        n_states = 3 * len(self._sent.rows) + new // BLOCK_BYTES
        return _COPIES * stored + new + n_states * (learned + 4096)

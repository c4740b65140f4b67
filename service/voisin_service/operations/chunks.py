"""Answering many rows a chunk at a time, so that the work can pause, stop, or be refused."""

from collections.abc import Iterator
from typing import NamedTuple

from voisin.support.supervision import checkpoint, need
from voisin.support.threads import N_THREADS
from voisin_service.errors import TooLarge

CHUNK_BYTES = 2**23
# By an upper estimate, for each core.
CHUNK_SECONDS = 0.5
# Arrays are copied several times on their way to bytes.
_COPIES = 6


class RowCost(NamedTuple):
    """Rough upper estimates of what it takes to answer one row."""

    seconds: float
    n_bytes: int

    @property
    def chunk_rows(self) -> int:
        by_time = int(N_THREADS * CHUNK_SECONDS / self.seconds)
        return max(min(CHUNK_BYTES // self.n_bytes, by_time), 1)


class Chunks:
    """The slices of a request's rows, and a count of the bytes that their answers have taken.

    An answer is sent only once it is whole, so that a fault in the last row is still a refusal.
    """

    def __init__(self, n_rows: int, cost: RowCost, max_bytes: int) -> None:
        self.n_rows, self._cost, self._max_bytes = n_rows, cost, max_bytes
        self._n_bytes = 0

    def __iter__(self) -> Iterator[slice]:
        size = min(self._cost.chunk_rows, self.n_rows)
        need("chunk", _COPIES * size * self._cost.n_bytes)
        for start in range(0, self.n_rows, size):
            checkpoint()
            stop = min(start + size, self.n_rows)
            yield slice(start, stop)
            # The first rows may be unlike the rest, so a forecast must be well over the limit.
            forecast = self._n_bytes * self.n_rows // stop
            if self._n_bytes > self._max_bytes or forecast > 2 * self._max_bytes:
                raise too_large(self.n_rows, forecast, self._max_bytes)
            need("answer", self._n_bytes)

    def count(self, n_bytes: int) -> None:
        self._n_bytes += n_bytes


def too_large(n_rows: int, n_bytes: int, max_bytes: int) -> TooLarge:
    return TooLarge(
        f"Answering {n_rows:,} rows would take about {n_bytes:,} bytes, and VOISIN_MAX_ANSWER_SIZE "
        f"is {max_bytes:,}. Send about {max(n_rows * max_bytes // n_bytes, 1):,} or fewer at a "
        "time; or for predictions, upload them and use POST /v1/models/{ref}/batches."
    )

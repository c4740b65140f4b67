"""A stream in this process's memory."""

from collections.abc import Mapping
from typing import Any

import polars as pl

from voisin.estimators.base import Estimator
from voisin.streams.answer import StreamAnswer
from voisin.streams.dictionary import Dictionary
from voisin.streams.history import Time, history_table, rows_since, series_name, time_of
from voisin.streams.intake import take_in
from voisin.streams.rows import Rows
from voisin.streams.settings import Layout, StreamSettings
from voisin.streams.shelf import MemoryShelf
from voisin.streams.summary import Scored, StreamSummary
from voisin.streams.update import Update
from voisin.support.errors import Refusal, quote
from voisin.support.settings import Label


class Stream:
    """A convex aggregate whose weights follow the observations.

    It is a function of its merged rows, in whatever order they came. It can be pickled.

    Parameters
    ----------
    target, time : str
        The columns of the truth, and of dates or numbers.
    name : str, optional
    models : mapping, optional
        The fitted estimators that `model` members name. A member may also hold one itself.
    **settings
        The other fields of `StreamSettings`: `dictionary`, `series`, `key`, `loss`, `level`,
        `rule`, `delay`, `coverage` and `classes`.

    Examples
    --------
    >>> stream = Stream(target="y", time="day", rule="mlpol")
    >>> stream.observe({"day": [1], "low": [8], "high": [12]}).predictions
    array([10.])
    >>> stream.observe({"day": [1, 2], "y": [12, None], "low": [None, 9], "high": [None, 13]}
    ... ).predictions
    array([10., 13.])
    """

    def __init__(
        self,
        *,
        target: str,
        time: str,
        name: str | None = None,
        models: Mapping[str, Estimator] | None = None,
        **settings: Any,
    ) -> None:
        self.name = name
        self.settings = StreamSettings.parse({"target": target, "time": time} | settings)
        self._dictionary = Dictionary(self.settings, models or {})
        self._layout, self._shelf = Layout(), MemoryShelf()

    def observe(self, table: Any) -> StreamAnswer:
        """Store rows, or merge them into those of the same series, time and key.

        `table` is a data frame, a mapping of columns or a list of records. The last value sent for
        a cell wins, and a null never overwrites. Each row is answered without its own target or
        any later one, so a whole history is a backtest. A bad row refuses them all.
        """
        return self._update(table, storing=True)

    def predict(self, table: Any) -> StreamAnswer:
        """The same answer, and nothing is stored. Rows with no time get the newest weights."""
        return self._update(table, storing=False)

    def summary(self, series: Label | None = None, since: Time | None = None) -> StreamSummary:
        """The newest weights, and the risks of one series or of all, from a time on."""
        parts = [rows for _, rows in self._rows(series, since)]
        newest = self._shelf.newest(series_name(self._dictionary, series))
        return Scored(self._dictionary, self._layout, parts).summary(newest)

    def history(self, series: Label | None = None, since: Time | None = None) -> pl.DataFrame:
        """Each row's target, prediction, bounds and weights, by series, time and key."""
        return history_table(self._dictionary, self._layout, self._rows(series, since))

    def _update(self, table: Any, storing: bool) -> StreamAnswer:
        sent = take_in(self._dictionary, self._layout, table, storing)
        update = Update(self._dictionary, sent, storing)
        update.fetch(self._shelf)
        answer, changes = update.run()
        if storing:
            self._shelf.apply(changes)
            self._layout = sent.layout
        return answer

    def _rows(self, series: Label | None, since: Time | None) -> list[tuple[str, Rows]]:
        name, time = series_name(self._dictionary, series), time_of(self._layout, since)
        if name is not None and not self._shelf.newest(name):
            raise Refusal(f"The stream has no series {quote(name)}.")
        return list(rows_since(self._shelf.scan(name, time), time))

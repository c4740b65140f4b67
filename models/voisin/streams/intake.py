"""From the table of a request to checked rows, in order of series, time and key."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from voisin.data.identifiers import is_identifier
from voisin.reading import ColumnType, ReadAs, column_type, frames
from voisin.reading.cells import level_text
from voisin.reading.frames import Frame
from voisin.reading.names import match_names
from voisin.streams.dictionary import Dictionary, Source
from voisin.streams.rows import KEY, Rows, input_name, take
from voisin.streams.settings import (
    LARGEST,
    LATEST,
    LONGEST_TEXT,
    MICROSECONDS_A_DAY,
    SMALLEST,
    Layout,
    check_series,
)
from voisin.support.arrays import Bools, Floats, Ints
from voisin.support.errors import CellError, Refusal, quote, quote_all
from voisin.support.settings import Label
from voisin.support.supervision import checkpoint, need

_SUM_TOLERANCE = 0.02  # probabilities saved with two decimals do not add up to exactly 1
_SERIES_BYTES = 2048  # of its arrays' headers
_DTYPES: dict[ColumnType, pl.DataType] = {
    "number": pl.Float64(),
    "boolean": pl.Boolean(),
    "category": pl.String(),
    "datetime": pl.Datetime("us"),
    "vector": pl.List(pl.Float64),
}


class _Texts(NamedTuple):
    levels: list[str]
    """Sorted."""
    codes: Ints
    """Each row's level, or −1 for none."""


@dataclass
class Sent:
    layout: Layout
    """The stream's, once it has these rows."""
    rows: dict[str, Rows]
    """By series, which is "" in a stream that has none. A row with no time has an infinite one."""
    numbers: dict[str, Ints]
    """Where each of them was in the request."""
    ignored: list[str]

    def __len__(self) -> int:
        return sum(map(len, self.numbers.values()))


def take_in(
    dictionary: Dictionary, layout: Layout, table: Any, storing: bool, read_as: ReadAs | None = None
) -> Sent:
    """Rows that are not to be stored need no time and no key."""
    if isinstance(table, list) and all(isinstance(row, dict) for row in table):
        names = dict.fromkeys(name for row in table for name in row)
        table = {name: [row.get(name) for row in table] for name in names}
    if (frame := frames.as_frame(table)) is None:
        raise Refusal(
            f"A stream takes a data frame, a mapping of columns or a list of records; got"
            f" {type(table).__name__}."
        )
    return _Intake(dictionary, layout, frame, storing).read(read_as)


class _Intake:
    def __init__(self, dictionary: Dictionary, layout: Layout, frame: Frame, storing: bool) -> None:
        self.dictionary, self.settings, self.layout = dictionary, dictionary.settings, layout
        self.frame, self.storing = frame, storing
        self.given = match_names([*dictionary.types(layout), self.settings.time], frame)
        lengths = {len(frame[name]) if hasattr(frame[name], "__len__") else -1 for name in frame}
        if len(lengths) != 1 or min(lengths) < 1:
            raise Refusal("The table needs at least one row, and columns of one length.")
        self.n_rows = lengths.pop()

    def read(self, read_as: ReadAs | None) -> Sent:
        dictionary, settings = self.dictionary, self.settings
        times, shown = self._times()
        found, ignored = self._others()
        shown |= {"found": found} if found else {}
        if read_as and (read_as.date_order or read_as.decimal):
            shown |= {"date_order": read_as.date_order, "decimal": read_as.decimal}
        layout = self.layout.joined(Layout(**shown)) if shown else self.layout
        dictionary.check_size(layout)
        # The order of the members decides the last digits, so it must not be that of their arrival.
        members = tuple(sorted(dictionary.names(layout)))
        need("sent", 32 * self.n_rows * (len(members) + 6) * dictionary.target.width)
        truths, forecasts = self._truths(), self._forecasts(members, dictionary.sources(layout))
        series, keys = self._texts(settings.series, True), self._texts(settings.key, self.storing)
        check_series(len(series.levels))
        need("series", _SERIES_BYTES * len(series.levels))
        cells = self._cells(keys)
        truths[np.isinf(times) | (keys.codes < 0)] = np.nan
        sent, is_auto = Sent(layout, {}, {}, ignored), settings.rule == "auto"
        in_order = self._in_order(series.codes, times, keys.codes)
        for name, numbers in zip(series.levels, in_order, strict=True):
            checkpoint()
            own_members, own = self._present(members, forecasts[numbers])
            own_cells = None if cells is None else take(cells, numbers)
            sent.numbers[name] = numbers
            sent.rows[name] = Rows.unanswered(
                own_members, times[numbers], truths[numbers], own, is_auto, own_cells
            )
        return sent

    def _present(
        self, members: tuple[str, ...], forecasts: Floats
    ) -> tuple[tuple[str, ...], Floats]:
        """A series does not carry the columns that only other series have."""
        is_absent = np.atleast_1d(np.isnan(forecasts[:, :, 0]).all(axis=0)).tolist()
        if not any(is_absent):
            return members, forecasts
        kept = [
            j
            for j, name in enumerate(members)
            if name in self.dictionary.models or not is_absent[j]
        ]
        return tuple(members[j] for j in kept), np.ascontiguousarray(forecasts[:, kept])

    def _column(self, name: str, type: ColumnType) -> list[Any] | pl.Series | None:
        if name not in self.given:
            return None
        return frames.as_type(name, self.frame[self.given[name]], type, self.layout.read_as)

    def _series(self, name: str, type: ColumnType) -> pl.Series:
        if name not in self.given:
            return pl.Series(name, [None] * self.n_rows, _DTYPES[type])
        stored = frames.as_stored(name, self.frame[self.given[name]])
        typed = frames.as_type(name, stored, type, self.layout.read_as)
        assert isinstance(typed, pl.Series)
        return typed if typed.dtype == _DTYPES[type] else typed.cast(_DTYPES[type])

    def _numbers(self, *names: str) -> Floats:
        """A row for each of these columns."""
        numbers = np.empty((len(names), self.n_rows))
        for j, name in enumerate(names):
            values = self._column(name, "number")
            try:
                numbers[j] = values.to_numpy() if isinstance(values, pl.Series) else values
            except OverflowError:  # a whole number of hundreds of digits, which the reader names
                numbers[j] = self._series(name, "number").to_numpy()
        if (is_wrong := np.abs(numbers) > LARGEST).any():
            j = int(is_wrong.any(axis=1).argmax())
            _refuse(names[j], numbers[j], is_wrong[j], f"a stream takes up to ±{LARGEST:g}")
        return numbers

    def _require(self, name: str) -> None:
        if name not in self.given:
            raise Refusal(
                f"The table lacks the column {quote(name)}; it has {quote_all(self.frame)}."
            )

    def _times(self) -> tuple[Floats, dict[str, Any]]:
        """Dates count in microseconds. The second result holds fields of `Layout`."""
        name, shown = self.settings.time, dict[str, Any]()
        if name not in self.given and not self.storing:
            return np.full(self.n_rows, np.inf), shown
        self._require(name)
        type: ColumnType | None = self.layout.time_type
        if type is None:
            typed = frames.TypedFrame({name: self.frame[self.given[name]]})
            type = column_type(typed[name]) if typed[name].count() else None
            if type not in (None, "number", "datetime"):
                row = int(typed[name].is_not_null().arg_max() or 0)
                raise CellError(name, row, typed[name][row], "a time is a date or a number")
            shown = {"time_type": type, "date_order": typed.read_as(name).date_order}
        if type == "datetime":
            times = self._series(name, type).to_physical().to_numpy().astype(float)
        else:
            [times] = self._numbers(name)
            _refuse(
                name, times, np.abs(times) >= LATEST, "a time is a date, or a number below 9e15"
            )
        is_unknown = np.isnan(times)
        _refuse(name, times, is_unknown & self.storing, "an observation needs its time")
        unit = MICROSECONDS_A_DAY if type == "datetime" else 1
        if self.storing and (times % unit).any():
            shown["has_fractions"] = True
        return np.where(is_unknown, np.inf, times + 0.0), shown

    def _others(self) -> tuple[list[str], list[str]]:
        """Of the columns that are not known, the new members, and the rest."""
        found, ignored, known = [], [], set(self.given.values())
        if len(known) == len(self.frame) or not self.dictionary.is_open:
            return [], []
        typed, taken = frames.TypedFrame(self.frame), self.dictionary.names(self.layout)
        for name in (name for name in typed if name not in known):
            column = typed[name]
            if column_type(column) == "number" and not (is_identifier(column) or name in taken):
                found += [name] if column.count() else []
            elif column.count():
                ignored.append(name)
        self.given |= {name: name for name in found}
        return found, ignored

    def _truths(self) -> Floats:
        name, target = self.settings.target, self.dictionary.target
        if not target.classes:
            [truths] = self._numbers(name)
            if self.settings.loss == "percentage":
                rule = 'a percentage of 0 has no meaning, so use the loss "absolute"'
                _refuse(name, truths, np.abs(truths) < SMALLEST, rule)
            return truths[:, None]
        truths = np.full((self.n_rows, target.width), np.nan)
        if name in self.given and (labels := self._series(name, "category")).count():
            known = np.flatnonzero(labels.is_not_null().to_numpy())
            positions = target.positions(labels[known].replace(_synonyms(target.classes)))
            if len(strange := known[positions == target.width]):
                rule = f"the stream's classes are {quote_all(target.classes)}"
                raise CellError(name, int(strange[0]), labels[int(strange[0])], rule)
            truths[known] = positions[:, None] == np.arange(target.width)
        return truths

    def _forecasts(self, members: tuple[str, ...], sources: dict[str, Source]) -> Floats:
        width = self.dictionary.target.width
        if not self.dictionary.target.classes:
            # A model has no column, and so starts as NaN.
            columns = (sources[name].columns[0] if name in sources else "" for name in members)
            return np.ascontiguousarray(self._numbers(*columns).T)[:, :, None]
        forecasts = np.full((self.n_rows, len(members), width), np.nan)
        for j, source in enumerate(map(sources.get, members)):
            if source:
                forecasts[:, j] = self._probabilities(source, width)
        return forecasts

    def _probabilities(self, source: Source, width: int) -> Floats:
        values = np.zeros((self.n_rows, width))
        for name, position in zip(source.columns, source.classes, strict=True):
            values[:, position] = column = self._numbers(name)[0]
            _refuse(name, column, (column < 0) | (column > 1), "a probability lies within [0, 1]")
        if len(source.columns) == 1 and width == 2:
            values[:, 1 - position] = 1 - column
        totals = values.sum(axis=1)
        is_asleep = np.isnan(values[:, source.classes]).all(axis=1)
        is_wrong = ~(is_asleep | (abs(totals - 1) <= _SUM_TOLERANCE))
        _refuse(name, column, is_wrong, "the class_columns come together, and add up to 1")
        return values / totals[:, None]

    def _texts(self, name: str | None, is_needed: bool) -> _Texts:
        if name is None:
            return _Texts([""], np.zeros(self.n_rows, np.int64))
        if is_needed:
            self._require(name)
        column = self._column(name, "category")
        values = (
            column.to_list() if isinstance(column, pl.Series) else column or [None] * self.n_rows
        )
        texts = {value: level_text(value) for value in dict.fromkeys(values)}
        for value, text in texts.items():
            if is_needed if text is None else len(text) > LONGEST_TEXT or "\0" in text:
                rule = f"it takes text of 1 to {LONGEST_TEXT} characters, or a number"
                raise CellError(name, values.index(value), value, rule)
        levels = sorted(set(filter(None, texts.values())))
        places = dict(zip([None, *levels], range(-1, len(levels)), strict=True))
        codes = {value: places[text] for value, text in texts.items()}
        return _Texts(levels, np.fromiter(map(codes.__getitem__, values), np.int64, self.n_rows))

    def _cells(self, keys: _Texts) -> pl.DataFrame | None:
        inputs = self.dictionary.inputs.items()
        cells = {input_name(name): self._series(name, type) for name, type in inputs}
        if self.settings.key:
            cells[KEY] = pl.Series([*keys.levels, None], dtype=pl.String)[keys.codes]
        return pl.DataFrame(cells) if cells else None

    def _in_order(self, series: Ints, times: Floats, keys: Ints) -> list[Ints]:
        """For each series, the numbers of its rows by time and key."""
        order = np.lexsort((keys, times, series))
        if self.n_rows == 1:
            return [order]
        series, times, keys = series[order], times[order], keys[order]
        continues = series[1:] == series[:-1]
        repeats = continues & (times[1:] == times[:-1]) & (keys[1:] == keys[:-1])
        if len(at := np.flatnonzero(repeats & np.isfinite(times[1:]) & (keys[1:] >= 0))):
            raise self._repeated(*order[at[0] : at[0] + 2])
        return np.split(order, np.flatnonzero(~continues) + 1)

    def _repeated(self, first: int, second: int) -> Refusal:
        settings = self.settings
        advice = "" if settings.key else " If both belong, the stream needs a `series` or a `key`."
        return Refusal(
            f"Row {second} has the same {quote_all(settings.roles[1:])} as row {first}; send each"
            f" once in a request.{advice}"
        )


def _synonyms(classes: tuple[Label, ...]) -> dict[str, str]:
    """A yes-or-no target may be written as 1 and 0, or as true and false."""
    if classes != (0, 1):
        return {}
    no, yes = (str(level_text(label)) for label in classes)
    noes, yeses = ("0", "false", "False", "FALSE"), ("1", "true", "True", "TRUE")
    return dict.fromkeys(noes, no) | dict.fromkeys(yeses, yes)


def _refuse(name: str, values: Floats, is_wrong: Bools, rule: str) -> None:
    if is_wrong.any():
        row = int(is_wrong.argmax())
        raise CellError(name, row, float(values[row]), rule)

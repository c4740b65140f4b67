"""The units and currencies that numbers are written with."""

import re
from collections.abc import Iterable

import polars as pl

from voisin.support.errors import quote

from .errors import TableError, first_cell
from .options import ReadAs

_CURRENCY = r"(?:US|[RAC])?\p{Sc}|USD|EUR|GBP|CHF|JPY|CNY|CAD|AUD|INR|SEK|NOK|DKK|PLN|kr|zł"
SYMBOL = rf"{_CURRENCY}|%"
# These need no space before them. One letter does: 3m or 20s is as likely a label.
MEASURE = r"[kmµμ]g|[kcm]m|lbs?|oz|ft|m[lL2s]|min|k?Hz|kWh?|[kKMG]B|km/h|mph|°[CF]?"
WORD = r"(?:(?:sq|cu|fl)\.? )?\p{L}[\p{L}\p{M}0-9/.]*"
_PLURAL = re.compile(r"(?<=[^\W\d]{2})s$")


def is_measure(unit: str) -> bool:
    """Whether this is surely a unit, where another word may be part of a label, as in `3 stars`."""
    # Through polars, since `re` has no class of currency signs.
    return pl.Series([unit]).str.contains(f"^(?:{SYMBOL}|{MEASURE}|[gmshlLVW])$").all()


def distinct(units: Iterable[str]) -> list[str]:
    """One spelling of each unit, in order: `year` and `years` are the same."""
    return list({_PLURAL.sub("", unit): unit for unit in units}.values())


def check_as_trained(column: pl.Series, unit: str, training: ReadAs | None) -> None:
    """Refuse grams for a model of kilograms. Plain numbers in training say nothing of a unit."""
    trained = training.units.get(column.name) if training else None
    if trained is None and (column.dtype != pl.String or is_measure(unit)):
        return
    if trained is None or len(distinct([unit, trained])) > 1:
        raise TableError(
            f"{first_cell(column, column.is_not_null())}, in {quote(unit)}, but the model was "
            f"trained on {quote(trained) if trained else 'plain numbers'}; convert the column."
        )

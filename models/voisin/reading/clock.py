"""Reads times of day and durations as numbers of seconds."""

import polars as pl

SECONDS = "seconds"
"""The unit of such a column."""

# As in 23:01, 9:30 pm, 36:00:00, pandas' "1 days 12:00:00" and ISO 8601's PT1H30M.
CLOCK = (
    r"(?i)^(?:(?P<days>-?[0-9]+) days?,? \+?)?(?P<minus>-)?"
    r"(?P<hours>[0-9]+):(?P<minutes>[0-5][0-9])"
    r"(?::(?P<seconds>[0-5][0-9](?:[.,][0-9]+)?))?\s?(?P<half>[ap]m)?$"
    r"|^P\B(?:(?P<d>[0-9]+)D)?(?:T(?:(?P<h>[0-9]+)H)?(?:(?P<m>[0-9]+)M)?(?:(?P<s>[0-9.]+)S)?)?$"
)


def read_seconds(text: pl.Series) -> pl.Series:
    """Give the seconds, with null for each cell that is not a time."""
    days, hours, minutes, seconds = (
        pl.coalesce(name, name[0], pl.lit("0")).str.replace(",", ".").cast(float, strict=False)
        for name in ("days", "hours", "minutes", "seconds")
    )
    half = pl.col("half").str.to_lowercase()
    hours = pl.when(half.is_null()).then(hours).when(hours <= 12).then(hours % 12)
    hours += 12 * half.eq_missing("pm").cast(float)
    sign = pl.when(pl.col("minus").is_null()).then(1).otherwise(-1)
    total = 86_400 * days + sign * (3600 * hours + 60 * minutes + seconds)
    is_time = pl.coalesce("hours", "d", "h", "m", "s").is_not_null()
    parts = text.str.extract_groups(CLOCK).struct.unnest()
    return parts.select(pl.when(is_time).then(total).alias(text.name)).to_series()

"""What defines a stream, and what its rows have since shown of their columns."""

from functools import cached_property
from statistics import NormalDist
from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from voisin.aggregation.members.given import ColumnMember, Columns
from voisin.aggregation.members.stored import StoredModel
from voisin.compiled import online_state
from voisin.reading.options import DateOrder, DecimalMark, ReadAs
from voisin.support.errors import Refusal, quote_all
from voisin.support.settings import Label, NotBoolean, Result, Settings

StreamMember = Annotated[ColumnMember | Columns | StoredModel, Field(discriminator="kind")]
ColumnName = Annotated[str, Field(min_length=1, max_length=200)]

MICROSECONDS_A_DAY = 86_400 * 10**6
MOST_MEMBERS = 256
MOST_SERIES = 100_000
# Members times classes.
MOST_FORECASTS = 2048
# Characters of a series or a key.
LONGEST_TEXT = 200
# Regrets are squared, so the fourth powers of these must be finite.
LARGEST, SMALLEST = 1e60, 1e-60
# Whole numbers beyond this cannot all be told apart.
LATEST = 2.0**53

_LOSSES = {
    "squared": online_state.SQUARED,
    "absolute": online_state.ABSOLUTE,
    "percentage": online_state.PERCENTAGE,
    "pinball": online_state.PINBALL,
}


class StreamSettings(Settings):
    target: ColumnName
    """The column of the truth."""
    time: ColumnName
    """A column of dates or numbers."""
    dictionary: list[StreamMember] = Field([Columns()], min_length=1, max_length=MOST_MEMBERS)
    """The members. `columns` with no `names` takes every other numeric column, those that appear
    later too, except identifiers and a `model` member's inputs."""
    series: ColumnName | None = None
    """A column. Each of its values has weights of its own, and starts from equal ones."""
    key: ColumnName | None = None
    """A column that tells apart rows of one series and time. Such rows share their weights."""
    loss: Literal["squared", "absolute", "percentage", "pinball"] = "squared"
    """What the weights minimise. For classes it is `squared`, on the probabilities."""
    level: Annotated[float, Field(gt=0, lt=1)] | None = None
    """For `pinball`: the quantile that is forecast, such as 0.9."""
    rule: Literal["auto", "mlpol"] = "auto"
    """`auto` blends `mlpol` with exact aggregates of the recent and of the whole past."""
    delay: Annotated[float, Field(ge=0, le=LATEST), NotBoolean] = 0.0
    """A row's weights use only earlier times, and only those at least this much earlier, in the
    units of `time` (days, for dates). A week-ahead forecast has 7."""
    coverage: float = Field(0.9, gt=0, lt=1)
    """Of the intervals, or the sets of classes, which adapt to recent misses."""
    classes: list[Label] | None = Field(None, min_length=2, max_length=MOST_FORECASTS)
    """The target's classes, where the members do not name them all."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.loss == "pinball") != (self.level is not None):
            raise Refusal('loss "pinball" and level go together, as in "level": 0.9')
        if len(set(self.roles)) < len(self.roles):
            raise Refusal(f"target, time, series and key must differ; got {quote_all(self.roles)}")
        if any(member.features for member in self.dictionary):
            raise Refusal("a stream's members take no `features`; `columns` has `names`")
        return self

    @property
    def roles(self) -> list[str]:
        return [name for name in (self.target, self.time, self.series, self.key) if name]

    @property
    def references(self) -> list[str]:
        """Those of the `model` members that name a stored model."""
        named = (member.model for member in self.dictionary if isinstance(member, StoredModel))
        return [model for model in named if isinstance(model, str)]

    def compiled(self, has_classes: bool, has_dates: bool) -> online_state.Rule:
        return online_state.Rule(
            is_auto=self.rule == "auto",
            has_classes=has_classes,
            loss=_LOSSES[self.loss],
            level=self.level or 0.5,
            delay=float(round(self.delay * MICROSECONDS_A_DAY)) if has_dates else self.delay,
            coverage=self.coverage,
            normal_radius=-NormalDist().inv_cdf((1 - self.coverage) / 2)
            / (2 * NormalDist().pdf(0)),
        )


def check_series(n_series: int) -> None:
    if n_series > MOST_SERIES:
        raise Refusal(
            f"A stream takes up to {MOST_SERIES:,} series, and this would have {n_series:,}. Rows"
            " that may share their weights are told apart by `key`."
        )


class Layout(Result):
    """What the rows so far have shown."""

    time_type: Literal["number", "datetime"] | None = None
    has_fractions: bool = False
    """Whether any time is not a whole number, or a whole day."""
    found: tuple[str, ...] = ()
    """The columns that `columns` took for members, in order of arrival."""
    date_order: DateOrder | None = None
    decimal: DecimalMark | None = None

    @property
    def has_dates(self) -> bool:
        return self.time_type == "datetime"

    @cached_property
    def read_as(self) -> ReadAs:
        return ReadAs(format="arrow", date_order=self.date_order, decimal=self.decimal)

    def joined(self, later: "Layout") -> "Layout":
        if self.time_type and later.time_type and self.time_type != later.time_type:
            raise Refusal(
                f"The stream's times are of the type {self.time_type}, and these are not."
            )
        return Layout(
            time_type=self.time_type or later.time_type,
            has_fractions=self.has_fractions or later.has_fractions,
            found=tuple(dict.fromkeys(self.found + later.found)),
            date_order=later.date_order or self.date_order,
            decimal=later.decimal or self.decimal,
        )

"""Generated families of simple functions, with both signs, whose hull covers the target's range.

They take that range and the features' layout from the rows, and no row's own target.
"""

from dataclasses import dataclass, replace
from typing import Annotated, ClassVar, Literal

import numpy as np
from pydantic import Field
from scipy.special import eval_legendre

from voisin.aggregation.members.member import Bank, Member, require_one_number
from voisin.columns.design import Design, fit_design
from voisin.data.predictor import NO_ROWS, Features
from voisin.data.sample import Sample
from voisin.data.table import Table, medians
from voisin.data.target import Target
from voisin.support.arrays import Floats, Ints
from voisin.support.errors import Refusal
from voisin.support.settings import NotBoolean
from voisin.support.tags import stored


class Family(Member):
    takes_vectors: ClassVar[bool] = False

    def learns(self, sample: Sample) -> bool:
        return False

    def check(self, sample: Sample, features: Features) -> None:
        require_one_number(sample)


@stored("member.halfspaces")
class Halfspaces(Family):
    """Steps from the least target to the greatest, across random hyperplanes through the rows."""

    kind: Literal["halfspaces"] = "halfspaces"
    count: Annotated[int, Field(ge=2, le=100_000), NotBoolean] = 1000
    """The number of members. They come in pairs that face opposite ways."""

    def suffixes(self, sample: Sample, features: Features) -> list[str]:
        return [f"[{i // 2}]{'+-'[i % 2]}" for i in range(self.count)]

    def fit_bank(self, sample: Sample, features: Features) -> "StepBank":
        sample = sample.changed(table=sample.table.without_sentinels())
        design, matrix = fit_design(sample, features, most_indicators=32, means_from=None)
        random, n_planes = sample.random(f"halfspaces {self.name}"), (self.count + 1) // 2
        # A third of the planes cut one coordinate, a third two, and a third all of them.
        ranks = random.random((n_planes, matrix.shape[1])).argsort(axis=1)
        n_cut = np.resize([1, 2, matrix.shape[1]], n_planes)
        normals = random.normal(size=ranks.shape) * (ranks < n_cut[:, None])
        between = matrix[random.integers(len(matrix), size=(2, n_planes))].mean(axis=0)
        # The nudge keeps rows off the plane, where rounding would choose their side.
        offsets = (normals * between).sum(axis=1) + 1e-7 * random.normal(size=n_planes)
        sides = np.resize([sample.bounds, sample.bounds[::-1]], (self.count, 2))
        plane = np.arange(self.count) // 2
        return StepBank(design, normals[plane], offsets[plane], sides, sample.target)


@stored("halfspaces.bank")
@dataclass(frozen=True, eq=False)
class StepBank(Bank):
    design: Design
    normals: Floats
    offsets: Floats
    sides: Floats
    target: Target

    def evaluate(self, table: Table) -> tuple[Floats, Ints]:
        above = (
            self.normals @ self.design.matrix(table.without_sentinels()).T >= self.offsets[:, None]
        )
        return self.target.expand(np.where(above, self.sides[:, 1:], self.sides[:, :1])), NO_ROWS

    def inputs(self) -> Features:
        return self.design.numbers.features

    def take(self, members: Ints) -> "StepBank":
        normals, offsets = self.normals[members], self.offsets[members]
        return replace(self, normals=normals, offsets=offsets, sides=self.sides[members])

    def seconds_per_row(self) -> float:
        return 1e-9 * self.normals.size + 1e-8 * len(self.normals)


@stored("member.basis")
class Basis(Family):
    """For each numeric feature, over its training range, the first functions of a basis."""

    kind: Literal["basis"] = "basis"
    family: Literal["cosine", "legendre"] = "cosine"
    """cos(πku), or the Legendre polynomial of 2u − 1, for u from 0 to 1 over the range."""
    degree: Annotated[int, Field(ge=1, le=5000), NotBoolean] = 8
    """The highest frequency, or degree. The two extreme constants are members too."""

    def check(self, sample: Sample, features: Features) -> None:
        super().check(sample, features)
        if not sample.table.numeric(features):
            raise Refusal("it needs a numeric feature.")

    def _terms(self, sample: Sample, features: Features) -> list[tuple[int, int, int]]:
        numbers = sample.table.numeric(features)
        pairs = [(0, 0), *((j, k + 1) for j in numbers for k in range(self.degree))]
        return [(j, order, sign) for j, order in pairs for sign in (1, -1)]

    def suffixes(self, sample: Sample, features: Features) -> list[str]:
        names = [column.name for column in sample.table.columns]
        return [
            f"[{f'{names[j]}, {order}' if order else 0}]{'+' if sign > 0 else '-'}"
            for j, order, sign in self._terms(sample, features)
        ]

    def fit_bank(self, sample: Sample, features: Features) -> "WaveBank":
        columns, orders, signs = np.array(self._terms(sample, features)).T
        table = sample.table.without_sentinels()
        low, high, _ = np.nan_to_num(table.ranges, posinf=0.0, neginf=0.0)
        layout = np.array([medians(table.values), low, np.where(high > low, high - low, 1)])
        least, greatest = sample.bounds
        middle, heights = (least + greatest) / 2, signs * (greatest - least) / 2
        return WaveBank(self.family, columns, orders, layout, middle, heights, sample.target)


@stored("basis.bank")
@dataclass(frozen=True, eq=False)
class WaveBank(Bank):
    family: str
    columns: Ints
    orders: Ints
    layout: Floats
    """Three rows: each column's median, its least value and the width of its range."""
    middle: float
    heights: Floats
    target: Target

    def evaluate(self, table: Table) -> tuple[Floats, Ints]:
        fills, lows, widths = self.layout[:, self.columns, None]
        values, orders = table.without_sentinels().values[:, self.columns].T, self.orders[:, None]
        places = np.clip(np.where(np.isnan(values), fills, values) - lows, 0, widths) / widths
        if self.family == "cosine":
            waves = np.cos(np.pi * orders * places)
        else:
            waves = eval_legendre(orders, 2 * places - 1).clip(-1, 1)
        return self.target.expand(self.middle + self.heights[:, None] * waves), NO_ROWS

    def inputs(self) -> Features:
        return tuple(np.unique(self.columns[self.orders > 0]).tolist())

    def take(self, members: Ints) -> "WaveBank":
        columns, orders = self.columns[members], self.orders[members]
        return replace(self, columns=columns, orders=orders, heights=self.heights[members])

    def seconds_per_row(self) -> float:
        return 3e-8 * len(self.columns) + 5e-9 * int(self.orders.sum())

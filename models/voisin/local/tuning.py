"""Choosing a smoothing parameter from its risk curve."""

from collections.abc import Callable

import numpy as np

from voisin.support.arrays import Floats
from voisin.support.settings import Result
from voisin.support.tags import stored

Risks = Callable[[Floats], Floats]  # of parameter values in rising order
_CURVE_POINTS = 200


@stored("tuning_curve")
class TuningCurve(Result):
    """The risk of each value tried. Its least value is too low to be a held-out risk."""

    parameter: str
    """`n_neighbors`, `bandwidth`, `cell_width`, `n_cells`, or a tree's `cell_price`."""
    values: list[float]
    """In rising order."""
    squared: list[float]
    """Leave-one-out squared risk (cross-validated, for a tree's cells)."""
    n: int
    """The number of rows scored."""

    @classmethod
    def of(cls, parameter: str, values: np.ndarray, risks: Floats, n: int) -> "TuningCurve":
        """A long curve is thinned, but keeps its best point."""
        kept = np.arange(len(values))
        if len(kept) > _CURVE_POINTS:
            spaced = np.geomspace(1, len(values), _CURVE_POINTS).round().astype(int) - 1
            kept = np.union1d(spaced, [smoothest_best(risks)])
        return cls(
            parameter=parameter, values=values[kept].tolist(), squared=risks[kept].tolist(), n=n
        )

    def in_unit(self, unit: float) -> "TuningCurve":
        return self.model_copy(update={"values": [value * unit for value in self.values]})


def smoothest_best(risks: Floats) -> int:
    """The last of the least risks, to within rounding."""
    return int(np.flatnonzero(risks <= risks.min() * (1 + 1e-10) + 1e-24 * risks.max())[-1])


def geometric_grid(low: float, high: float, ratio: float, most: int) -> Floats:
    steps = np.ceil((np.log(high) - np.log(low)) / np.log(ratio))
    return np.geomspace(low, high, int(np.clip(steps + 1, 3, most)))


def refine(evaluate: Risks, values: Floats, risks: Floats, rounds: int) -> tuple[Floats, Floats]:
    """Add points to a curve around its best: at the vertex of a parabola, and on both sides."""
    for _ in range(rounds):
        best = smoothest_best(risks)
        if best in (0, len(values) - 1):
            break
        x, y = np.log(values[best - 1 : best + 2]), risks[best - 1 : best + 2]
        if x[2] - x[0] < 2e-3:
            break
        falling, rising = np.diff(y) / np.diff(x)
        share = falling / (falling - rising) if falling < 0 < rising else 0.5
        vertex = (x[0] + x[1]) / 2 + share * (x[2] - x[0]) / 2
        new = np.exp(vertex + (x[2] - x[0]) / 10 * np.array([-1.0, 0.0, 1.0]))
        values, risks = extend(evaluate, values, risks, new)
    return values, risks


def extend(evaluate: Risks, values: Floats, risks: Floats, new: Floats) -> tuple[Floats, Floats]:
    new = new[~np.isclose(new[:, None], values, rtol=1e-6, atol=0).any(axis=1)]
    if len(new):
        values, risks = np.append(values, new), np.append(risks, evaluate(new))
    order = np.argsort(values)
    return values[order], risks[order]

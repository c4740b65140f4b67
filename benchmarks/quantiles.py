"""The default model's quantiles against scikit-learn's quantile boosting, on the larger tables."""

import numpy as np
from benchmarks.real_tables import LARGE, Parts, Task, large_tables
from benchmarks.timing import print_table
from sklearn.ensemble import HistGradientBoostingRegressor

import voisin
from voisin.columns.derivation import derive
from voisin.columns.design import fit_design
from voisin.fitting.queries import Intake
from voisin.reading.frames import as_frame
from voisin.support.arrays import Array, Floats

LEVELS = np.array([0.05, 0.25, 0.5, 0.75, 0.95])
TARGET = 0.90


def pinball(quantiles: Floats, y: Array) -> float:
    errors = y[:, None] - quantiles
    return float(np.maximum(errors * LEVELS, errors * (LEVELS - 1)).mean())


def boosted(model: voisin.Estimator, parts: Parts) -> Floats:
    """One booster for each level, on the columns that Voisin derives."""
    fit, frame = model.model_.fit, as_frame(parts.test_X)
    assert frame is not None
    derivation, rows, features = derive(fit.sample, fit.features)
    design, matrix = fit_design(rows, features, most_indicators=8, means_from=9)
    table = Intake(fit.sample, fit.features).encode(frame)[0]
    test = design.matrix(derivation.apply(table) if derivation else table)
    boosters = (
        HistGradientBoostingRegressor(loss="quantile", quantile=level, random_state=0)
        for level in LEVELS
    )
    return np.column_stack([booster.fit(matrix, rows.y).predict(test) for booster in boosters])


def against_boosting(tasks: list[Task] = LARGE) -> None:
    ratios = []

    def line(parts: Parts) -> list[str]:
        model, y = voisin.AggregateRegressor().fit(parts.X, parts.y).validate(), parts.test_y
        found = model.answer(parts.test_X, quantiles=LEVELS).quantiles
        assert found is not None
        ratios.append(pinball(found, y) / pinball(boosted(model, parts), y))
        tails = np.mean(y < found[:, 0]), np.mean(y > found[:, -1])
        return [parts.task.item, f"{ratios[-1]:.3f}", *(f"{tail:.1%}" for tail in tails)]

    regressions = large_tables([task for task in tasks if not task.is_classification])
    header = ["Table", "Pinball loss ÷ boosting's", "Below the 5% quantile", "Above the 95%"]
    print_table(header, map(line, regressions))
    print(f"Geometric mean {np.exp(np.log(ratios).mean()):.3f}; the target is {TARGET:.2f}.")


if __name__ == "__main__":
    against_boosting()

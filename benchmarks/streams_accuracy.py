"""A stream's rule `auto` against `mlpol`, on real series and after changes of regime."""

import numpy as np
import polars as pl
from benchmarks.streams_series import OTHERS, TUNED_ON, Series, forecasts
from benchmarks.timing import print_table

import voisin

TARGET = 0.975
SETTLING_ROWS = 40
# The standard deviations of the members' errors, before and after row 300.
CHANGES = {
    "The best and the worst swap": [[1, 5, 3], [5, 1, 3]],
    "The same, and errors double": [[1, 4, 3, 3], [8, 2, 6, 6]],
    "A mild swap": [[1, 2, 2], [2, 1, 2]],
    "The best breaks": [[0.3, 1, 1.5], [10, 1, 1.5]],
    "A swap of 50 to 1": [[0.1, 5], [5, 0.1]],
}


def backtest(table: pl.DataFrame, rule: str) -> tuple[np.ndarray, float]:
    """Each row's squared error, and the coverage of the 90% intervals once they have settled."""
    answer, y = (
        voisin.Stream(target="y", time="step", rule=rule).observe(table),
        table["y"].to_numpy(),
    )
    is_covered = (answer.lower <= y) & (y <= answer.upper)
    return (answer.predictions - y) ** 2, is_covered[SETTLING_ROWS:].mean()


def on_real_series(title: str, chosen: list[Series]) -> None:
    rows, ratios = [], []
    for series in chosen:
        table = forecasts(series)
        (ours, coverage), (theirs, _) = backtest(table, "auto"), backtest(table, "mlpol")
        ratios.append(ours.mean() / theirs.mean())
        rows.append([series.item, f"{table.height:,}", f"{ratios[-1]:.3f}", f"{coverage:.1%}"])
    rows.append(
        [f"Geometric mean (target {TARGET})", "", f"{np.exp(np.log(ratios).mean()):.3f}", ""]
    )
    print_table([title, "Rows", "auto ÷ mlpol", "Coverage"], rows)


def after_a_change(name: str) -> list[str]:
    deviations, runs = np.repeat(CHANGES[name], 300, axis=0), {"auto": [], "mlpol": []}
    for seed in range(100, 140):
        errors = np.random.default_rng(seed).normal(size=deviations.shape) * deviations
        table = pl.DataFrame(100 + errors).with_columns(y=100.0, step=np.arange(600))
        for rule, results in runs.items():
            results.append(backtest(table, rule))
    ours, theirs = (np.array([squares[300:] for squares, _ in runs[rule]]) for rule in runs)
    ratios = [f"{ours[:, :n].mean() / theirs[:, :n].mean():.2f}" for n in (10, 30, 300)]
    coverages = [coverage for _, coverage in runs["auto"]]
    return [name, *ratios, f"{min(coverages):.1%} to {max(coverages):.1%}"]


def main() -> None:
    on_real_series("Series that the rule was tuned on", TUNED_ON)
    on_real_series("Other series", OTHERS)
    header = ["auto ÷ mlpol after a change", "10 rows", "30 rows", "300 rows", "Coverage"]
    print_table(header, map(after_a_change, CHANGES))


if __name__ == "__main__":
    main()

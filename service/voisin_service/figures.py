"""Numbers and names as people read them, in the terminal and in the report."""

import json
import math
from collections.abc import Mapping
from typing import Any

RARE_SHARE = 0.25
METHOD_SETTINGS = (
    *("n_neighbors", "kernel", "bandwidth", "degree", "ridge", "cells", "cell_width", "edges"),
    *("n_cells", "scaling", "on_empty", "solver", "n_draws"),
)


def number(value: float) -> str:
    """Four significant digits, and no exponent for ordinary sizes."""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e12 else f"{value:.4g}"


def percent(share: float) -> str:
    return f"{share:.1%}" if abs(share) < 100 else f"{number(100 * share)}%"


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def printable(text: str) -> str:
    """One line with no control characters, which could drive a terminal or break an SVG."""
    return "".join(character if character.isprintable() else " " for character in text)


def chosen_settings(fitted: Mapping[str, Any]) -> dict[str, str]:
    """The settings in a model's `fitted`, in full, so that sending them back repeats the fit."""
    # There, `n_cells` counts the occupied cells, and the edges of quantile cells are a result.
    n_cells = fitted.get("n_cells_per_number")
    fitted = {**fitted, "n_cells": n_cells, "edges": None if n_cells else fitted.get("edges")}
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name in METHOD_SETTINGS
        if (value := fitted.get(name)) is not None
    }


def rmse_with_error(squared: float, squared_se: float | None) -> str:
    rmse = squared**0.5
    error = None if squared_se is None else float(f"{squared_se / (2 * rmse or 1):.2g}")
    return f"RMSE {number(rmse)}" + ("" if error is None else f" ± {number(error)}")


def rate_with_error(rate: float, n: int) -> str:
    return f"{percent(rate)} ± {percent(binomial_error(rate, n))}"


def _off_the_ends(share: float, n: int) -> float:
    """With half a row more on each side, so that no error in 20 rows is not a certainty."""
    return (share * n + 0.5) / (n + 1)


def binomial_error(share: float, n: int) -> float:
    share = _off_the_ends(share, n)
    return math.sqrt(share * (1 - share) / n)


def auc_error(auc: float, n_positive: int, n_negative: int) -> float:
    """Hanley and McNeil's approximation."""
    auc = _off_the_ends(auc, min(n_positive, n_negative))
    among_positive, among_negative = auc / (2 - auc) - auc**2, 2 * auc**2 / (1 + auc) - auc**2
    total = auc * (1 - auc) + (n_positive - 1) * among_positive + (n_negative - 1) * among_negative
    return math.sqrt(total / (n_positive * n_negative))

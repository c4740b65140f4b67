"""Numbers and names as people read them, in the terminal and in the report."""

import json
from collections.abc import Mapping
from typing import Any

METHOD_SETTINGS = (
    *("n_neighbors", "kernel", "bandwidth", "degree", "ridge", "cells", "cell_width", "edges"),
    *("scaling", "on_empty", "solver", "n_draws"),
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
    return {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name in METHOD_SETTINGS
        if (value := fitted.get(name)) is not None
    }

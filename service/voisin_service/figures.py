"""Numbers and names as people read them, in the terminal and in the report."""

from collections.abc import Mapping
from typing import Any

_NOT_SETTINGS = ("kind", "members", "objective", "duality_gap", "rate", "max_abs_value")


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
    """The settings in a model's `fitted`, without its results."""
    return {
        name: _setting(value)
        for name, value in fitted.items()
        if name not in _NOT_SETTINGS and value is not None
    }


def _setting(value: Any) -> str:
    match value:
        case dict():
            return f"({', '.join(f'{name}: {_setting(item)}' for name, item in value.items())})"
        case list():
            return f"[{', '.join(map(_setting, value))}]"
        case float():
            return number(value)
    return str(value)

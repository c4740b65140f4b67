"""Keeps Python's cycle collector from holding up an API process."""

import gc


def collect_rarely() -> None:
    """Or it walks the imports again and again while they load, and later a large body's lists."""
    gc.set_threshold(50_000)


def spare_what_is_loaded() -> None:
    """Or each full collection stops every request to walk the imports."""
    gc.freeze()

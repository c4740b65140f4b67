"""Timing rivals side by side, and printing the results as Markdown."""

import multiprocessing
import re
import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import httpx

Work = Callable[[], Any]


def timed(work: Work) -> tuple[float, Any]:
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def best_time(work: Work, seconds: float = 1.0) -> tuple[float, Any]:
    """The least time over as many runs as fit in `seconds`: three at least, unless one is long."""
    # Threads of the last rival's BLAS or OpenMP spin for a moment after their work.
    time.sleep(0.15)
    times, spent, result = [], 0.0, None
    while spent < seconds or (len(times) < 3 and spent < 5 * seconds):
        elapsed, result = timed(work)
        times.append(elapsed)
        spent += elapsed
    return min(times), result


def in_new_process(work: Callable[..., Any], *arguments: Any) -> Any:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
        return pool.submit(work, *arguments).result()


def memory(field: str, pid: int | str = "self") -> float:
    """Megabytes by Linux's count: `VmRSS` now, or the peak `VmHWM`, which no child inherits."""
    status = Path(f"/proc/{pid}/status").read_text()
    return int(re.findall(rf"{field}:\s*(\d+)", status)[0]) / 1024


def post(client: httpx.Client, path: str, body: bytes) -> None:
    # With a timeout, httpx copies what is left of the body after each write to the socket.
    client.post(path, content=body, timeout=None).raise_for_status()


def race(
    name: str,
    ours: Work,
    peers: Mapping[str, Work],
    agree: Callable[[Any, Any], bool],
    target: float | None,
) -> list[str]:
    """A row of the table: our time against the fastest peer's, once the answers agree."""
    our_time, our_answer = best_time(ours)
    times = {}
    for peer, work in peers.items():
        times[peer], answer = best_time(work)
        if not agree(our_answer, answer):
            raise AssertionError(f"{name}: {peer} gives another answer.")
    fastest = min(times, key=times.__getitem__)
    ratio = times[fastest] / our_time
    verdict = "" if target is None else f"{target:g}×" + ("" if ratio >= target else ", missed")
    return [name, duration(our_time), fastest, duration(times[fastest]), f"{ratio:.1f}×", verdict]


def duration(seconds: float) -> str:
    for unit, size in (("s", 1.0), ("ms", 1e-3)):
        if seconds >= size:
            return f"{seconds / size:.3g} {unit}"
    return f"{seconds * 1e6:.3g} µs"


def print_table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> None:
    print(f"\n| {' | '.join(header)} |\n|{'---|' * len(header)}", flush=True)
    for row in rows:
        print(f"| {' | '.join(row)} |", flush=True)

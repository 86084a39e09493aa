"""Clocks and gauges."""

import math
import os
import re
import time
from collections.abc import Callable, Iterable, Mapping
from concurrent.futures import ThreadPoolExecutor, wait
from pathlib import Path
from typing import TypeVar

from .results import Figure

T = TypeVar("T")

MIB = 1 << 20
THREADS = len(os.sched_getaffinity(0))


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def rate(step: Callable[[T], object], items: Iterable[T], limit: float) -> float:
    """Steps a second, one for each item, until the items or `limit` seconds run out."""
    start = time.perf_counter()
    done = 0
    for item in items:
        step(item)
        done += 1
        if time.perf_counter() - start >= limit:
            break
    return done / (time.perf_counter() - start)


def by_turns(rounds: int, contenders: Mapping[str, Callable[[], float]]) -> list[Figure]:
    """Samples each contender once a round, so that a slow spell of the machine falls on all."""
    figures = [Figure(who, []) for who in contenders]
    for _ in range(rounds):
        for figure in figures:
            figure.samples.append(contenders[figure.who]())
    return figures


def resident_mib(pid: int, kind: str = "RssAnon") -> float:
    """A line of /proc/PID/status: RssAnon, or RssFile for mapped pages."""
    match = re.search(rf"^{kind}:\s*(\d+) kB", Path(f"/proc/{pid}/status").read_text(), re.M)
    if not match:
        raise RuntimeError(f"process {pid} has ended")
    return int(match[1]) / 1024


def resting_mib(pid: int) -> float:
    """Anonymous memory, once it has not fallen for two seconds."""
    before, now = math.inf, resident_mib(pid)
    while now < before:
        time.sleep(2)
        before, now = now, resident_mib(pid)
    return now


def watching(work: Callable[[], T], look: Callable[[], object], pause: float) -> T:
    """Does the work on another thread, and calls `look`, with pauses, until it is done."""
    with ThreadPoolExecutor(1) as pool:
        working = pool.submit(work)
        look()
        while not wait([working], pause).done:
            look()
        return working.result()


def disk_mib(directory: Path) -> float:
    return sum(path.lstat().st_blocks for path in directory.rglob("*")) * 512 / MIB

"""An object that lives in a process of its own, so that peers share no memory and no threads."""

import multiprocessing
import os
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar

P = ParamSpec("P")
R = TypeVar("R")
T = TypeVar("T")

_resident: list[Any] = []


def _create(make: Callable[[], object]) -> int:
    _resident.append(make())
    return os.getpid()


def _call(method: Callable[..., R], args: Any, kwargs: Any) -> R:
    return method(_resident[0], *args, **kwargs)


class Worker(Generic[T]):
    """`make` and all arguments are pickled. Take timings in the methods, not round `call`."""

    def __init__(self, make: Callable[[], T]) -> None:
        self._pool = ProcessPoolExecutor(1, multiprocessing.get_context("spawn"))
        self.pid = self._pool.submit(_create, make).result()

    def call(self, method: Callable[Concatenate[T, P], R], *args: P.args, **kwargs: P.kwargs) -> R:
        return self._pool.submit(_call, method, args, kwargs).result()

    def close(self) -> None:
        self._pool.shutdown(cancel_futures=True)

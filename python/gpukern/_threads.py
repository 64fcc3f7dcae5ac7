"""Threads that raise MemoryError, as any allocation does, when a limit leaves no room for one."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Any, TypeVar

T = TypeVar("T")


class Thread(threading.Thread):
    def start(self) -> None:
        with _refusal_as_shortage():
            super().start()


class Pool(ThreadPoolExecutor):
    def submit(self, fn: Callable[..., T], /, *args: Any, **kwargs: Any) -> Future[T]:
        with _refusal_as_shortage():
            return super().submit(fn, *args, **kwargs)


@contextlib.contextmanager
def _refusal_as_shortage() -> Iterator[None]:
    try:
        yield
    except RuntimeError as error:
        if "can't start new thread" not in str(error):  # Python has no type for it.
            raise
        raise MemoryError("no room for another thread (see ulimit -v and -u)") from None

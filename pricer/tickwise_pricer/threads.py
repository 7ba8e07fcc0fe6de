"""Work shared among threads. The kernels release the GIL, so threads are enough."""

import os
from collections import deque
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from threading import Semaphore
from typing import TypeVar

Task = TypeVar("Task")
Result = TypeVar("Result")


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def spread(
    function: Callable[[Task], Result], tasks: Sequence[Task], threads: int | None = None
) -> list[Result]:
    """The results in order, by the caller and whichever of ``threads - 1`` others are idle.

    Calls may nest: an inner one gets the threads that the outer ones have no work for. If tasks
    fail, the first one's error is raised.
    """
    threads = threads or cores()
    if threads == 1 or len(tasks) <= 1:
        return list(map(function, tasks))
    pool, idle = _crew(threads - 1, os.getpid())
    queue = iter(range(len(tasks)))
    results: dict[int, Result] = {}
    errors: dict[int, BaseException] = {}

    def work() -> None:
        for place in queue:
            try:
                results[place] = function(tasks[place])
            except BaseException as error:
                errors[place] = error
                deque(queue, maxlen=0)

    def assist() -> None:
        work()
        idle.release()

    wanted = range(min(threads, len(tasks)) - 1)
    assistants = [pool.submit(assist) for _ in wanted if idle.acquire(blocking=False)]
    work()
    for assistant in assistants:
        assistant.result()
    if errors:
        raise errors[min(errors)]
    return [results[place] for place in range(len(tasks))]


@cache
def _crew(size: int, _process: int) -> tuple[ThreadPoolExecutor, Semaphore]:
    """A forked process needs one of its own, because threads do not survive a fork."""
    return ThreadPoolExecutor(size, "pricer"), Semaphore(size)

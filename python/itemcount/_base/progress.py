"""A progress line on the terminal for slow work. Nested work shares the outer work's line."""

import dataclasses
import shutil
import sys
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar

DELAY, EVERY = 1.0, 0.2
"""The seconds before the line appears, and between its updates."""
_BAR = 24


@dataclasses.dataclass
class Step:
    """A piece of work. Its `total` is the number of tasks, or 0 if that is not known."""

    name: str
    total: int = 0
    unit: str = ""
    done: int = 0


class _Line:
    """The progress line. A thread draws it, because the work may be one long call of the core."""

    def __init__(self, step: Step, delay: float) -> None:
        self.steps, self._started, self._drawn = [step], time.monotonic(), 0
        self._delay, self._over = delay, threading.Event()
        self._thread = threading.Thread(target=self._follow, daemon=True)
        self._thread.start()

    def _follow(self) -> None:
        if self._delay and self._over.wait(self._delay):
            return
        self._draw()
        while not self._over.wait(EVERY):
            self._draw()
        self._draw(end="\n")

    def _draw(self, end: str = "") -> None:
        steps = self.steps.copy()
        text = f"{steps[0].name}, {time.monotonic() - self._started:.0f} s"
        if step := next((step for step in steps if step.total), None):
            bar = "#" * (_BAR * step.done // step.total)
            text += f" [{bar:<{_BAR}}] {step.done / step.total:4.0%} of {step.total:,} {step.unit}"
        text = text[: shutil.get_terminal_size().columns - 1]
        print(f"\r{text:<{self._drawn}}", end=end, file=sys.stderr, flush=True)
        self._drawn = len(text)

    def close(self) -> None:
        self._over.set()
        self._thread.join()


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


@contextmanager
def working(name: str, total: int = 0, unit: str = "", shown: bool | None = None) -> Iterator[Step]:
    """Shows the work's progress. By default it is `shown` on a terminal, after a delay."""
    step, line = Step(name, total, unit), _line.get()
    if line is not None:
        line.steps.append(step)
        try:
            yield step
        finally:
            line.steps.pop()
    elif shown or (shown is None and sys.stderr is not None and sys.stderr.isatty()):
        line = _Line(step, 0 if shown else DELAY)
        token = _line.set(line)
        try:
            yield step
        finally:
            _line.reset(token)
            line.close()
    else:
        yield step


def tracked[T, U](name: str, tasks: Sequence[T], unit: str, work: Callable[[T], U]) -> list[U]:
    """Does `work` on each of the tasks, and shows how many are done."""
    results = []
    with working(name, len(tasks), unit) as step:
        for task in tasks:
            results.append(work(task))
            step.done += 1
    return results

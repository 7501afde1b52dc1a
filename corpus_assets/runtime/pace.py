"""Works out a step's throughput and the time that it has left, from its progress so far."""

import time
from collections import deque
from dataclasses import dataclass, field

from corpus_assets.runtime.terminal_text import byte_size, duration

_LEAST_SECONDS = 5  # a shorter step says nothing reliable, and nobody waits for it
_WINDOW_SECONDS = 600  # only recent progress counts, since a cluster grows and shrinks


@dataclass
class _Step:
    marks: deque[tuple[float, int]] = field(default_factory=deque)  # when how much was done, at most one a second
    done_bytes: int = 0
    total_bytes: int = 0


class Pace:
    """Follows each step by its label. A step is measured in bytes if it reports them, and otherwise in tasks."""

    def __init__(self) -> None:
        self._steps: dict[str, _Step] = {}

    def processed(self, label: str, done_bytes: int, total_bytes: int) -> None:
        if step := self._steps.get(label):
            step.done_bytes, step.total_bytes = done_bytes, total_bytes

    def advance(self, label: str, done: int, total: int) -> str:
        """Record a step's progress, and return words such as `40 MB/s, about 2 h 5 min left`, or none if it is new."""
        if not done or label not in self._steps:
            self._steps[label] = _Step()
        step, now = self._steps[label], time.monotonic()
        amount, whole = (step.done_bytes, step.total_bytes) if step.total_bytes else (done, total)
        if not step.marks or now - step.marks[-1][0] >= 1:
            step.marks.append((now, amount))
        while len(step.marks) > 1 and now - step.marks[1][0] >= _WINDOW_SECONDS:
            step.marks.popleft()
        then, earlier = step.marks[0]
        if now - then < _LEAST_SECONDS or amount <= earlier:
            return ""
        rate = (amount - earlier) / (now - then)
        speed = f"{byte_size(rate)}/s" if step.total_bytes else _per_time(rate)
        return f"{speed}, about {duration((whole - amount) / rate)} left" if done < total else speed


def progress_line(label: str, done: int, total: int, pace: str) -> str:
    return f"{label}: {done:,} of {total:,}" + (f" ({pace})" if pace else "")


def _per_time(rate: float) -> str:
    if rate >= 1:
        return f"{rate:,.1f}/s"
    return f"{rate * 60:.1f}/min" if rate * 60 >= 1 else f"{rate * 3600:.1f}/h"

"""Commands print results to stdout and everything else to stderr. A user's text is never treated as markup."""

import re
import time
from collections.abc import Iterable, Sequence
from typing import Any, Self

from rich import box
from rich.console import Console
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TaskID, TextColumn, TimeElapsedColumn
from rich.table import Table

from corpus_assets.runtime.pace import Pace, progress_line
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.terminal_text import printable

_PLAIN_SECONDS = 10


def _console(stderr: bool) -> Console:
    console = Console(stderr=stderr, markup=False, highlight=False, emoji=False, soft_wrap=True)
    if not console.is_terminal:
        console.width = 1000
    return console


class ProgressBars(Observer):
    """Shows progress as bars on a terminal, and as an occasional line when stderr is not one."""

    def __init__(self) -> None:
        self._console = _console(stderr=True)
        columns = [TextColumn("{task.description}"), BarColumn(), MofNCompleteColumn(), TimeElapsedColumn()]
        columns.append(TextColumn("{task.fields[pace]}"))
        self._bars = Progress(
            *columns, console=self._console, refresh_per_second=4, disable=not self._console.is_terminal
        )
        self._tasks: dict[str, TaskID] = {}
        self._printed = 0.0
        self._pace = Pace()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._console.is_terminal:
            self._bars.stop()

    def progress(self, label: str, done: int, total: int) -> None:
        self._bars.start()  # not before: it starts a thread, and workers are forked first
        if label not in self._tasks:
            self._tasks[label] = self._bars.add_task(label, total=total, pace="")
        pace = self._pace.advance(label, done, total)
        self._bars.update(self._tasks[label], completed=done, total=total, pace=pace)
        if not self._console.is_terminal and (
            done == total or (done and time.monotonic() - self._printed > _PLAIN_SECONDS)
        ):
            self._console.print(progress_line(label, done, total, pace))
        if done in (0, total) or time.monotonic() - self._printed > _PLAIN_SECONDS:
            self._printed = time.monotonic()

    def processed(self, label: str, done_bytes: int, total_bytes: int) -> None:
        self._pace.processed(label, done_bytes, total_bytes)

    def inform(self, message: str) -> None:
        self._console.print(printable(message))

    def warn(self, message: str) -> None:
        self._console.print(f"Warning: {printable(message)}", style="yellow")


def print_table(headings: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
    """Print a table to stdout, with numeric columns aligned to the right."""
    cells = [[f"{value:,}" if isinstance(value, int) else printable(str(value)) for value in row] for row in rows]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False)
    for number, heading in enumerate(headings):
        numeric = number > 0 and all(re.match(r"$|-?[\d,.]+( ?\D{1,3})?$", row[number]) for row in cells)
        table.add_column(printable(heading), justify="right" if numeric else "left", overflow="fold")
    for row in cells:
        table.add_row(*row)
    _console(stderr=False).print(table, soft_wrap=False)

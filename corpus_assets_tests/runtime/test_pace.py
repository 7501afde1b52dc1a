"""A long step shows its throughput and the time left. The clock is made up, so nothing here waits."""

from types import SimpleNamespace
from unittest import mock

import pytest

from corpus_assets.runtime.pace import Pace
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.terminal import ProgressBars
from corpus_assets.runtime.terminal_text import duration
from corpus_assets_tests.support.text import documents


@pytest.fixture
def clock(monkeypatch):
    clock = SimpleNamespace(now=1000.0, monotonic=lambda: clock.now)
    for module in ("runtime.pace", "runtime.terminal", "defs.run_log"):
        monkeypatch.setattr(f"corpus_assets.{module}.time", clock)
    return clock


def test_the_terminal_and_the_run_log_count_the_time_left_in_bytes(clock, capsys):
    from corpus_assets.defs.run_log import RunLog

    context = mock.Mock()
    with ProgressBars() as bars:
        log = RunLog(context, bars)
        log.progress("Cleaning", 0, 100)
        clock.now += 60
        log.processed("Cleaning", 600_000_000, 3_000_000_000)  # the largest goes first: a fifth of the bytes
        log.progress("Cleaning", 1, 100)
    line = "Cleaning: 1 of 100 (10 MB/s, about 4 min left)"
    assert capsys.readouterr().err == f"{line}\n"
    context.log.info.assert_called_once_with(line)


def test_the_estimate_follows_a_cluster_that_grows(clock):
    pace, done = Pace(), 0
    for tasks_a_minute in [0] + [6] * 60 + [600] * 10:
        clock.now, done = clock.now + 60, done + tasks_a_minute
        words = pace.advance("Sorting", done, 42_360)
    assert words == "10.0/s, about 1 h 0 min left"


def test_a_step_that_runs_again_starts_afresh(clock):
    pace = Pace()
    pace.advance("Sorting", 0, 1)
    clock.now += 30
    assert pace.advance("Sorting", 1, 1) == "2.0/min"
    assert pace.advance("Sorting", 0, 9) == ""
    clock.now += 1
    assert pace.advance("Sorting", 1, 9) == ""
    clock.now += 9
    assert pace.advance("Sorting", 5, 9) == "30.0/min, about 8 s left"


def test_durations_are_rounded_to_their_size():
    assert list(map(duration, [0.2, 89, 3599, 7500, 3e5])) == ["1 s", "89 s", "1 h 0 min", "2 h 5 min", "3.5 days"]


def test_cleaning_and_tokenizing_report_their_bytes(project):
    texts = [documents(20, seed) for seed in (1, 2)]
    size = sum(project.write(f"a/{number}.jsonl", part).stat().st_size for number, part in enumerate(texts))
    text_bytes = sum(len(text.encode()) for part in texts for text in part)
    project.configure()
    observer = mock.Mock(Observer)
    project.run(steps={"raw_sources", "cleaned_text", "tokenizer", "document_tokens"}, observer=observer)
    last = {label: sizes for (label, *sizes), _ in observer.processed.call_args_list}
    assert last == {"Cleaning": [size, size], "Tokenizing": [text_bytes, text_bytes]}

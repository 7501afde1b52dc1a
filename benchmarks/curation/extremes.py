"""Each step on one huge document of each awkward shape: the worst CPU time at a tenth of the size, and in full."""

import argparse
import json
import time
from pathlib import Path

import pyarrow as pa

from corpus_assets.steps.protocol import TEXT, Operator
from corpus_assets.steps.registry import parse_step

STEPS = [
    *("gopher_repetition", "gopher_quality", "c4_quality", "fineweb_quality", "code_quality"),
    *("html", "language", "pii", "secrets", {"url_blocklist": {"domains": ["a.org"], "words": ["casino"]}}),
]
# A document is one of these, over and over.
SHAPES = {
    "prose": "The river rose through the night, and the road was under water.\n",
    "one line": "The river rose, and the road was under water. ",
    "one word": "a",
    "spaces": " ",
    "line breaks": "\r\n",
    "marks": '(".[-',
    "Chinese": "河水上涨。",
    "tags": "<div><p>a",
    "near addresses": "a@b.c 1.2.3.4.2001:a:",
    "near keys": "eyJ-sk-secret=://a:-----BEGIN PRIVATE KEY-----",
}


def batch_of(unit: str, size: int) -> pa.RecordBatch:
    text = unit * (size // len(unit.encode()))
    return pa.record_batch({TEXT: pa.array([text], pa.large_string()), "url": ["https://b.org/"]})


def _seconds(step: Operator, batch: pa.RecordBatch) -> float:
    started = time.process_time()
    step.apply(batch).validate(full=True)
    return time.process_time() - started


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.extremes", description=__doc__)
    parser.add_argument("steps", nargs="*", type=json.loads, help="each as JSON; by default all that need no model")
    parser.add_argument("--megabytes", type=float, default=100)
    options = parser.parse_args()
    size = int(options.megabytes * 1e6)
    for spelled in options.steps or STEPS:
        step = parse_step(spelled).located_in(Path.cwd())
        _seconds(step, batch_of(SHAPES["prose"], 1000))
        times = {
            shape: [_seconds(step, batch_of(unit, own)) for own in (size // 10, size)] for shape, unit in SHAPES.items()
        }
        shape = max(times, key=lambda shape: times[shape][1])
        tenth, whole = times[shape]
        print(f"{step.name:18} prose {times['prose'][1]:.2f} s; {shape}: {tenth:.2f} s, then {whole:.2f} s", flush=True)


if __name__ == "__main__":
    main()

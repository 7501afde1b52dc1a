import itertools
import json
import math
import pickle
import random
import subprocess
import sys

import numpy as np
import pytest

from corpus_assets.loader import TokenLoader, evaluate, heldout_windows
from corpus_assets.loader.permutation import permuted
from corpus_assets_tests.support.text import documents

RANK = """
import itertools, json, sys
from corpus_assets.loader import TokenLoader
manifest, context, rank, stop, state = sys.argv[1], *map(json.loads, sys.argv[2:])
loader = TokenLoader(manifest, context, rank=rank, world_size=8, seed=3, epochs=5)
if state:
    loader.load_state_dict(state)
samples = [sample.tolist() for sample in itertools.islice(loader, stop)]
assert not {"dagster", "torch", "numba", "pyarrow", "pydantic"} & set(sys.modules)
print(json.dumps([samples, loader.state_dict()]))
"""


def rank_stream(folder, rank, world_size):
    return np.concatenate([np.fromfile(file, "<u2") for file in sorted(folder.glob("train/*.bin"))[rank::world_size]])


def windows_of(stream, context):
    return {tuple(stream[at : at + context + 1].tolist()) for at in range(0, len(stream) - context, context)}


@pytest.mark.parametrize("size", [1, 2, 3, 16, 17, 1000, 4097])
def test_the_order_is_a_permutation(size):
    assert sorted(permuted(np.arange(size), size, 1, 2).tolist()) == list(range(size))


@pytest.mark.parametrize("context", [4096, 8192])
@pytest.mark.slow
def test_eight_processes_read_their_own_shards_and_resume_exactly(every_output, context):
    folder, rng = every_output[0].folder, random.Random(context)

    def run(stops, states):
        arguments = [map(json.dumps, (context, rank, stops[rank], states[rank])) for rank in range(8)]
        ranks = [
            subprocess.Popen([sys.executable, "-c", RANK, folder / "train/manifest.json", *own], stdout=subprocess.PIPE)
            for own in arguments
        ]
        return list(zip(*(json.loads(rank.communicate()[0]) for rank in ranks), strict=True))

    unbroken, _ = run([None] * 8, [None] * 8)
    before, states = run([rng.randint(1, len(unbroken[0]) - 1) for _ in range(8)], [None] * 8)
    after, _ = run([None] * 8, states)
    assert [a + b for a, b in zip(before, after, strict=True)] == list(unbroken)
    assert len({len(samples) for samples in unbroken}) == 1
    for rank, samples in enumerate(unbroken):
        assert set(map(tuple, samples)) <= windows_of(rank_stream(folder, rank, 8), context)


@pytest.mark.parametrize("context", [17, 40_000])
def test_an_epoch_has_each_window_once_in_an_order_of_its_own(every_output, context):
    folder = every_output[0].folder
    loader = TokenLoader(folder, context, epochs=2)
    samples = [tuple(sample.tolist()) for sample in pickle.loads(pickle.dumps(loader))]
    first, second = samples[: loader.samples_per_epoch], samples[loader.samples_per_epoch :]
    assert len(first) == len(second) == (len(rank_stream(folder, 0, 1)) - 1) // context
    assert set(first) == set(second) == windows_of(rank_stream(folder, 0, 1), context)
    assert context > 17 or second != first != [
        tuple(sample.tolist()) for sample in TokenLoader(folder, context, seed=1)
    ]


def run_world(folder, size, steps=None, state=None):
    """The samples of all ranks, step by step, and the state of the last rank."""
    ranks = [TokenLoader(folder, 500, rank=rank, world_size=size, seed=2, epochs=2) for rank in range(size)]
    for loader in ranks if state else ():
        loader.load_state_dict(json.loads(json.dumps(state)))
    taken = [[tuple(sample.tolist()) for sample in itertools.islice(loader, steps)] for loader in ranks]
    return [sample for step in zip(*taken, strict=True) for sample in step], ranks[-1].state_dict()


@pytest.mark.parametrize("size", [3, 11])
def test_a_world_that_does_not_divide_the_shards_reads_each_window_once(every_output, size):
    folder = every_output[0].folder
    samples, windows = run_world(folder, size)[0], windows_of(rank_stream(folder, 0, 1), 500)
    assert set(samples[: len(windows)]) == windows and len(samples) == 2 * len(windows) // size * size
    assert len(set(samples[len(windows) :])) == len(samples) - len(windows)


@pytest.mark.parametrize("sizes", [(8, 3, 3, 16, 1), (5, 8, 2, 1), (1, 4, 7)])
def test_a_run_goes_on_through_changes_of_world_size(every_output, sizes):
    folder, state, samples = every_output[0].folder, None, []
    for size in sizes[:-1]:
        more, state = run_world(folder, size, 13, state)
        samples += more
    samples += run_world(folder, sizes[-1], None, state)[0]
    unbroken = run_world(folder, sizes[0])[0]
    assert samples[: len(unbroken)] == unbroken[: len(samples)] and abs(len(samples) - len(unbroken)) < max(sizes)


def test_what_cannot_work_is_refused(every_output, project):
    folder = every_output[0].folder
    with pytest.raises(ValueError, match="lower context_length"):
        TokenLoader(folder, 10**7)
    state = TokenLoader(folder, 8).state_dict()
    for wrong, message in [({"seed": 1}, "seed 1"), ({"lanes": 3}, "valid lanes"), ({"workers": 2}, "workers")]:
        with pytest.raises(ValueError, match=message):
            TokenLoader(folder, 8).load_state_dict(state | wrong)
    project.write("a/a.jsonl", documents(5))
    with pytest.raises(ValueError, match="saved with release"):
        TokenLoader(project.build().folder, 8).load_state_dict(state)


@pytest.mark.parametrize("split", ["validation", "validation-small", "test"])
def test_evaluation_scores_every_token_once(every_output, split):
    folder = every_output[0].folder
    streams = {file.stem: np.fromfile(file, "<u2").tolist() for file in folder.glob(f"{split}/*.bin")}
    for source, tokens in streams.items():
        windows = [window for window in heldout_windows(folder, split, 100) if window.source == source]
        assert np.concatenate([window.labels for window in windows]).tolist() == tokens
        assert np.concatenate([window.input_ids for window in windows]).tolist() == [0, *tokens[:-1]]
    shared = [window for rank in range(3) for window in heldout_windows(folder, split, 100, rank=rank, world_size=3)]
    assert sorted(np.concatenate([window.labels for window in shared]).tolist()) == sorted(sum(streams.values(), []))

    overall, sources = evaluate(folder, split, 100, lambda window: len(window.labels) * len(window.source))
    assert {name: score.loss for name, score in sources.items()} == {name: len(name) for name in streams}
    size = sum(len(every_output[0].tokenizer.decode(tokens).encode()) for tokens in streams.values())
    assert overall.bits_per_byte == pytest.approx(
        sum(len(name) * len(own) for name, own in streams.items()) / math.log(2) / size
    )

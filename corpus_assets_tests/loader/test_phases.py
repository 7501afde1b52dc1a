"""The loader on a release with phases."""

import itertools
import json

import numpy as np
import pytest

from corpus_assets.loader import TokenLoader, heldout_windows
from corpus_assets_tests.support.phased import phased
from corpus_assets_tests.support.project import Project

LENGTHS = {"main": 64, "anneal": 64, "long": 128}


@pytest.fixture(scope="module")
def folder(tmp_path_factory, tokenizer_file):
    project = Project(tmp_path_factory.mktemp("phases"), tokenizer_file)
    return phased(project, outputs=[{"format": "flat"}, {"format": "megatron", "shards": 4}]).build().folder


def steps(loaders, count=None):
    return [sample.tolist() for step in itertools.islice(zip(*loaders, strict=True), count) for sample in step]


def world(folder, size, lengths=LENGTHS):
    return [TokenLoader(folder, lengths, rank=rank, world_size=size, global_batch_size=12) for rank in range(size)]


def test_it_goes_through_the_phases_in_order_each_at_its_own_length(folder):
    loader, seen = TokenLoader(folder, LENGTHS), {}
    for _ in range(loader.samples_per_epoch):
        seen.setdefault(loader.phase, []).append(next(loader).tolist())
    assert list(seen) == list(LENGTHS) and loader.phases == {name: len(samples) for name, samples in seen.items()}
    for name, length in LENGTHS.items():
        tokens = np.concatenate(
            [np.fromfile(file, "<u2") for file in sorted(folder.glob(f"phases/{name}/train/*.bin"))]
        )
        windows = [tokens[start : start + length + 1].tolist() for start in range(0, len(tokens) - length, length)]
        assert sorted(seen[name]) == sorted(windows)
    assert steps([TokenLoader(folder / "phases/long", 128)]) == seen["long"]
    assert {window.source for window in heldout_windows(folder, "validation", 64)} == {"web", "books"}


@pytest.mark.parametrize("new_size", [1, 3, 4])
def test_it_resumes_around_a_border_on_any_world_size_and_no_batch_spans_one(folder, new_size):
    whole, border = steps(world(folder, 2)), world(folder, 2)[0].phases["main"]
    assert all(len(set(map(len, whole[start : start + 12]))) == 1 for start in range(0, len(whole), 12))
    for given in (border - 12, border, border + 12):
        before = steps(old := world(folder, 2), given // 2)
        for loader in (new := world(folder, new_size)):
            loader.load_state_dict(json.loads(json.dumps(old[0].state_dict())))
        assert before + steps(new) == whole


def test_only_a_phase_that_has_not_begun_may_get_another_length(folder):
    steps(old := world(folder, 1, 64), 24)
    world(folder, 1)[0].load_state_dict(old[0].state_dict())
    with pytest.raises(ValueError, match=r"saved with context_length \[64\], and the loader has \[32\]"):
        world(folder, 1, 32)[0].load_state_dict(old[0].state_dict())
    with pytest.raises(ValueError, match="the phases are main, anneal, long"):
        TokenLoader(folder, {"main": 64})
    with pytest.raises(ValueError, match="phase anneal has only 4,000 tokens"):
        TokenLoader(folder, LENGTHS | {"anneal": 5000})

"""What keeps the global steps' memory small must not change their results."""

import shutil
from collections import Counter
from functools import partial

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_assets.kernels import stretches
from corpus_assets.kernels.hashes import scramble
from corpus_assets.kernels.keys import positions_in, where
from corpus_assets.kernels.sorting import by_class, shuffled
from corpus_assets.runtime import frames
from corpus_assets.runtime.key_ranges import KeyedRows, as_rows, by_key_range
from corpus_assets.runtime.memory import Sizes
from corpus_assets.runtime.progress import Observer
from corpus_assets.runtime.runner import Runner
from corpus_assets.runtime.store import Store
from corpus_assets_tests.support.project import TINY, thread_workers
from corpus_assets_tests.support.text import documents

KEYS = st.lists(st.integers(0, 12), max_size=40)


@pytest.fixture(autouse=True, scope="module")
def short_stretches():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(stretches, "STRETCH", 7)
        patch.setattr(frames, "FRAME_BYTES", 64)
        yield


@given(KEYS, KEYS)
def test_positions_are_the_first_whichever_side_is_longer(known, wanted):
    found = positions_in(np.array(known, np.int64), np.array(wanted, np.int64))
    assert found.tolist() == [known.index(key) if key in known else -1 for key in wanted]


@given(KEYS)
def test_the_lean_sorts_equal_numpys(keys):
    keys, numbers = np.array(keys, np.int32), np.arange(len(keys), dtype=np.int32)
    ordered, offsets = by_class(numbers, keys, 13)
    assert ordered.tolist() == np.argsort(keys, kind="stable").tolist()
    assert np.diff(offsets).tolist() == np.bincount(keys, minlength=13).tolist()
    assert where(keys > 4).tolist() == np.flatnonzero(keys > 4).tolist()
    uids = numbers.astype(np.int64) * 977
    assert shuffled(numbers, uids, 3).tolist() == np.argsort(scramble(uids, 3)).tolist()


@given(parts=st.lists(KEYS, max_size=5), rows_held=st.integers(5, 100))
@settings(max_examples=25)
def test_equal_keys_meet_in_one_range_in_their_order(tmp_path_factory, parts, rows_held):
    store, keys = Store(tmp_path_factory.mktemp("ranges")), [key for part in parts for key in part]
    rows = as_rows(scramble(np.array(keys, np.int64), 1), np.arange(len(keys)))
    inputs = [
        KeyedRows(partial(np.copy, own), len(own))
        for own in np.split(rows, np.cumsum(list(map(len, parts)), dtype=int))
    ]
    runner = Runner(thread_workers(Sizes(1, 48 * rows_held)), Observer())
    ranges = [found for _, found in by_key_range(runner, store, "Test", inputs, lambda own: own[:, 1].tolist())]
    assert sorted(number for own in ranges for number in own) == list(range(len(keys)))
    assert all(own == sorted(own) for own in ranges)
    assert set(Counter(key for own in ranges for key in {keys[number] for number in own}).values()) <= {1}
    assert not list(store.folder.glob("*/*"))


@given(parts=st.lists(KEYS, max_size=6), dtype=st.sampled_from(["u1", "<u4"]), random=st.randoms())
@settings(max_examples=40)
def test_any_ranges_come_back_from_frames(tmp_path_factory, parts, dtype, random):
    folder, values = tmp_path_factory.mktemp("frames"), [value for part in parts for value in part]
    for name, appended in [("parts", parts), ("whole", [values])]:
        with frames.FrameWriter(folder / name, dtype) as writer:
            for part in appended:
                writer.append(np.array(part, dtype))
    assert (folder / "parts").read_bytes() == (folder / "whole").read_bytes()
    stored, bounds = (
        frames.Frames(folder / "parts"),
        [sorted(random.choices(range(len(values) + 1), k=2)) for _ in "abcd"],
    )
    starts, stops = np.array(bounds).T
    expected = [values[start:stop] for start, stop in bounds]
    assert stored.ranges(starts, stops - starts).lists().to_pylist() == expected
    assert [stored.span(*own).tolist() for own in bounds] == expected


@pytest.mark.slow
def test_a_release_is_the_same_gathered_or_sorted_and_in_any_ranges(project, monkeypatch):
    texts = documents(90, words=(500, 900))
    texts += [*texts[:10], *(f"{text} more" for text in texts[5:20])]
    for part in range(3):
        project.write(
            f"a/{part}.jsonl", [{"text": text, "site": f"s{n % 61}"} for n, text in enumerate(texts)][part::3]
        )
    project.source(group={"field": "site"}).configure(
        dedup={"exact": True, "near": True},
        split={"validation": 20_000, "test": 10_000},
        outputs=[{"format": "megatron", "shards": 3}],
    )
    with monkeypatch.context() as patch:
        patch.setattr(stretches, "STRETCH", 1 << 20)
        patch.setattr(frames, "FRAME_BYTES", 1 << 17)
        patch.setattr("corpus_assets.stages.write.stream.write_runs", None)  # long documents need no runs
        whole = project.build()
    assert set(whole.manifest["counts"]["removed"]) == {"exact_duplicate", "near_duplicate"}
    sums = (whole.folder / "SHA256SUMS").read_bytes()
    shutil.rmtree(project.folder / "out")
    assert (project.build(sizes=Sizes(TINY.batch_bytes, 2000)).folder / "SHA256SUMS").read_bytes() == sums

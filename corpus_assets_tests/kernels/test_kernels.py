import itertools
import random

import numpy as np
import pytest
from datasketch import MinHash
from hypothesis import given, settings
from hypothesis import strategies as st

from corpus_assets.kernels import similarity
from corpus_assets.kernels.components import Components
from corpus_assets.kernels.hashes import scramble, token_sums
from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.lexer import as_sets, lex, shingle, squeeze
from corpus_assets.kernels.minhash import permutations, sign
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.runtime.shuffle import Runs, read_range, runs_in, write_runs
from corpus_assets.runtime.store import Store
from corpus_assets_tests.support.text import AWKWARD, documents, jaccard, lexical_tokens, shingles


def ragged(rows, dtype=np.uint64):
    return Ragged(np.array([value for row in rows for value in row], dtype), offsets_from(list(map(len, rows))))


TEXTS = st.lists(st.lists(st.sampled_from(AWKWARD), max_size=40).map("".join), max_size=12)
# Runs of one character carry words, spaces and wide characters over the kernels' blocks of 64 bytes.
_RUNS = st.tuples(st.sampled_from(AWKWARD), st.sampled_from([1, 1, 2, 7, 9, 21, 31, 32, 62, 63, 64, 65, 130]))
TEXTS |= st.lists(st.lists(_RUNS.map(lambda run: run[0] * run[1]), max_size=12).map("".join), max_size=6)
ROWS = st.lists(st.lists(st.integers(0, 2**32 - 1), max_size=9), min_size=1, max_size=30)


@pytest.mark.slow
@given(TEXTS | st.lists(st.text()))
def test_squeeze_is_pythons_split_and_join(texts):
    squeezed, characters = squeeze(Ragged.from_texts(texts))
    expected = [" ".join(text.split()) for text in texts]
    assert squeezed.strings().to_pylist() == expected
    assert characters.tolist() == list(map(len, expected))


@given(TEXTS)
def test_each_lexical_token_has_a_hash_of_its_own(texts):
    hashes = lex(Ragged.from_texts(texts))
    pairs = {
        pair for row, text in enumerate(texts) for pair in zip(lexical_tokens(text), hashes[row].tolist(), strict=True)
    }
    assert len(pairs) == len({token for token, _ in pairs}) == len({value for _, value in pairs})


@pytest.mark.parametrize("letter", ["a", "é", "ḁ", "𐐀"])
def test_a_word_has_one_hash_wherever_it_stands(letter):
    words = [f"{'b' * (length % 4)}{letter * (length // 4)}{last}" for length in range(0, 560, 3) for last in "xy"]
    alone = lex(Ragged.from_texts(words)).values.tolist()
    assert len(set(alone)) == len(words)
    for before in range(66):
        placed = lex(Ragged.from_texts([f"{' ' * before}{word}中\u2003{word}" for word in words])).values.reshape(-1, 3)
        assert placed[:, 0].tolist() == placed[:, 2].tolist() == alone


@given(TEXTS, st.integers(1, 5))
def test_shingle_sets_overlap_as_the_real_ones_do(texts, width):
    sets = as_sets(shingle(lex(Ragged.from_texts(texts)), width))
    hashed, real = [set(sets[row].tolist()) for row in range(len(texts))], [shingles(text, width) for text in texts]
    assert sets.lengths.tolist() == list(map(len, real))
    assert all(
        len(hashed[a] & hashed[b]) == len(real[a] & real[b]) for a, b in itertools.combinations(range(len(texts)), 2)
    )


@pytest.mark.parametrize("spread", [2**64, 2**40, 5])
def test_sets_are_sorted_and_distinct_however_the_hashes_crowd(spread):
    rng = random.Random(spread)
    pool = [2**64 - 2 - rng.randrange(spread - 2) for _ in range(300)]
    rows = [rng.choices(pool, k=rng.choice([0, 1, 2, 50, 900])) for _ in range(60)]
    assert as_sets(ragged(rows)).lists().to_pylist() == [sorted(set(row)) for row in rows]


def test_signatures_equal_datasketchs():
    rows = shingle(lex(Ragged.from_texts(documents(20, words=(5, 3000)))), 5)
    for row, signature in enumerate(sign(rows, permutations(64))):
        reference = MinHash(num_perm=64, seed=1, hashfunc=lambda value: value & 0xFFFFFFFF, scheme="affine32")
        reference.update_batch(rows[row].tolist())
        assert signature.tolist() == reference.hashvalues.tolist()


@pytest.mark.parametrize(("seed", "threshold"), [(0, 0.8), (1, 0.8), (2, 0.5), (3, 0.9), (4, 1.0), (5, 0.7)])
def test_the_join_equals_comparing_all_pairs(seed, threshold):
    rng = random.Random(seed)
    sets = [set(rng.sample(range(60), rng.randint(1, 30))) for _ in range(8)]
    while len(sets) < 300:
        sets.append(rng.choice(sets) ^ set(rng.sample(range(90), rng.randint(0, 4))) or {0})
    roles = [rng.choice([similarity.FREE] * 5 + [similarity.LINK_ONLY]) for _ in sets]
    linkable = [rng.random() < 0.8 for _ in sets]
    hashed = ragged([sorted(scramble(np.array(list(own)) + 1, 7).tolist()) for own in sets])
    # The same cluster twice: the second must not see the first.
    twice = Ragged.joined([hashed, hashed]), np.array([0, 300, 600]), np.array(roles * 2), np.array(linkable * 2)
    both = similarity.join_similar(*twice, threshold)
    found = similarity.Matches(*(column[300:] for column in both))
    assert all(np.array_equal(column[:300], column[300:]) for column in both)

    survivors, expected, actual = [], Components(300), Components(300)
    for row, own in enumerate(sets):
        best = max((jaccard(own, sets[other]) for other in survivors), default=0)
        if roles[row] == similarity.FREE and best >= threshold:
            assert found.twin[row] in survivors
            assert found.similarity[row] == jaccard(own, sets[found.twin[row]]) == best
        else:
            assert found.twin[row] == -1
            survivors += [row] * (roles[row] == similarity.FREE)
    pairs = itertools.combinations(np.flatnonzero(linkable), 2)
    expected.join(np.array([(a, b) for a, b in pairs if jaccard(sets[a], sets[b]) >= threshold]))
    actual.join(found.links[found.links[:, 0] >= 0])
    assert actual.roots().tolist() == expected.roots().tolist()


@given(st.lists(st.tuples(st.integers(0, 5), st.sampled_from([0, 1, 2**63]))))
def test_first_equal_compares_all_128_bits(keys):
    assert first_equal(np.array(keys, np.uint64).reshape(-1, 2)).tolist() == list(map(keys.index, keys))


@given(st.lists(st.tuples(st.integers(0, 19), st.integers(0, 19))))
def test_components_are_those_of_merging_sets(pairs):
    components, sets = Components(20), [{node} for node in range(20)]
    components.join(np.array(pairs).reshape(-1, 2))
    for one, other in pairs:
        for node in (merged := sets[one] | sets[other]):
            sets[node] = merged
    assert components.roots().tolist() == list(map(min, sets))


def test_a_checksum_adds_up_from_parts_and_sees_order():
    whole, swapped = token_sums(ragged([[1, 2, 3, 4], [2, 1, 3, 4]], np.uint16))
    assert token_sums(ragged([[1], [2, 3, 4]], np.uint32), np.array([0, 1])).sum(dtype=np.uint32) == whole != swapped


@given(rows=ROWS, random=st.randoms(), spill_above=st.sampled_from([None, 0]), run_bytes=st.integers(1, 500))
@settings(max_examples=30)
def test_rows_come_back_from_disk_by_destination(tmp_path_factory, rows, random, spill_above, run_bytes):
    places = np.array(random.sample(range(len(rows)), len(rows)))
    first, last = sorted(random.choices(range(len(rows) + 1), k=2))
    entry = Store(tmp_path_factory.mktemp("runs")).entry(Runs, "runs")
    write_runs(entry, ((places[at : at + 3], ragged(rows[at : at + 3])) for at in range(0, len(rows), 3)), run_bytes)
    found = read_range(runs_in([entry]), first, last, spill_above)
    assert found.lists().to_pylist() == [rows[number] for number in np.argsort(places)[first:last]]

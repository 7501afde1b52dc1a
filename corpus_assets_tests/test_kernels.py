import itertools
import random

import numpy as np
import pytest
from datasketch import MinHash

from corpus_assets.dedup.uids import make_unique
from corpus_assets.kernels import similarity
from corpus_assets.kernels.components import Components
from corpus_assets.kernels.hashes import scramble, token_sums
from corpus_assets.kernels.keys import first_equal
from corpus_assets.kernels.lexer import as_sets, lex, shingle, squeeze
from corpus_assets.kernels.minhash import permutations, sign
from corpus_assets.kernels.ragged import Ragged, offsets_from
from corpus_assets.runtime.shuffle import Runs, read_range, runs_in, write_runs
from corpus_assets.runtime.store import Store
from corpus_assets_tests.support.text import awkward, documents, jaccard, lexical_tokens, shingles


def ragged(rows, dtype=np.uint64):
    return Ragged(np.array([value for row in rows for value in row], dtype), offsets_from(list(map(len, rows))))


@pytest.fixture
def texts():
    rng = random.Random(1)
    return [awkward(rng) for _ in range(2000)]


def test_squeeze_is_pythons_split_and_join(texts):
    squeezed, characters = squeeze(Ragged.from_texts(texts))
    expected = [" ".join(text.split()) for text in texts]
    assert squeezed.strings().to_pylist() == expected
    assert characters.tolist() == list(map(len, expected))


def test_each_lexical_token_has_a_hash_of_its_own(texts):
    hashes = lex(Ragged.from_texts(texts))
    pairs = {
        pair for row, text in enumerate(texts) for pair in zip(lexical_tokens(text), hashes[row].tolist(), strict=True)
    }
    assert len(pairs) == len({token for token, _ in pairs}) == len({value for _, value in pairs})


@pytest.mark.parametrize("width", [1, 2, 5])
def test_shingle_sets_overlap_as_the_real_ones_do(texts, width):
    sets = as_sets(shingle(lex(Ragged.from_texts(texts[:150])), width))
    hashed, real = [set(sets[row].tolist()) for row in range(150)], [shingles(text, width) for text in texts[:150]]
    assert sets.lengths.tolist() == list(map(len, real))
    assert all(len(hashed[a] & hashed[b]) == len(real[a] & real[b]) for a, b in itertools.combinations(range(150), 2))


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
    found = similarity.join_similar(hashed, np.array(roles), np.array(linkable), threshold)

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
    actual.join(found.links)
    assert actual.roots().tolist() == expected.roots().tolist()


def test_first_equal_compares_all_128_bits():
    keys = np.random.default_rng(0).integers(0, 12, (500, 2)).astype(np.uint64)
    assert first_equal(keys).tolist() == [keys.tolist().index(key) for key in keys.tolist()]


def test_colliding_uids_are_told_apart_and_the_first_stays():
    uids = np.array([5, 0, 5, 0, 5])
    make_unique(uids)
    assert uids[:2].tolist() == [5, 0] and len(set(uids)) == 5 and uids.min() >= 0


def test_a_checksum_adds_up_from_parts_and_sees_order():
    whole, swapped = token_sums(ragged([[1, 2, 3, 4], [2, 1, 3, 4]], np.uint16))
    assert token_sums(ragged([[1], [2, 3, 4]], np.uint32), np.array([0, 1])).sum(dtype=np.uint32) == whole != swapped


@pytest.mark.parametrize("spill_above", [None, 0])
def test_rows_come_back_from_disk_by_destination(tmp_path, spill_above):
    rng = random.Random(0)
    rows = [[rng.randrange(99) for _ in range(rng.randint(0, 9))] for _ in range(200)]
    places = np.array(rng.sample(range(200), 200))
    entry = Store(tmp_path).entry(Runs, "runs")
    write_runs(entry, ((places[at : at + 7], ragged(rows[at : at + 7])) for at in range(0, 200, 7)), 1000)
    assert len(runs_in([entry])) > 5
    assert read_range(runs_in([entry]), 30, 170, spill_above).lists().to_pylist() == [
        rows[n] for n in np.argsort(places)[30:170]
    ]

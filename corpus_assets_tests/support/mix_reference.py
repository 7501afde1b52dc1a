"""Says in plain Python what a plan must be, and reads what a release's token files really hold."""

from collections import Counter, defaultdict

import numpy as np


def copies_in(folder):
    """Map each uid in the Megatron train files under `folder` to the length of each of its copies."""
    found = defaultdict(list)
    for index in sorted(folder.glob("train/*.idx")):
        uids = np.load(index.with_suffix(".ids.npy"))
        lengths = np.frombuffer(index.read_bytes(), "<i4", len(uids), 34)
        assert index.with_suffix(".bin").stat().st_size == 2 * lengths.sum()
        for uid, length in zip(uids.tolist(), lengths.tolist(), strict=True):
            found[uid].append(length)
    return dict(found)


def strata_of(division, documents, share=1.0, path=()):
    """Yield each stratum's path, wanted share and documents, and whether its share is fixed or only natural."""
    groups = defaultdict(list)
    for document in documents:
        value = document[division.get("by", "source")]
        groups["null" if value is None else str(value)].append(document)
    entries = {str(value): entry for value, entry in division.get("shares", {}).items()}
    given = {value: entry.get("share") if isinstance(entry, dict) else entry for value, entry in entries.items()}
    given = {value: part for value, part in given.items() if part is not None}
    weights = {
        value: sum(member["tokens"] * member["repeat"] for member in members) ** division.get("alpha", 1)
        for value, members in groups.items()
        if value not in given
    }
    for value, members in groups.items():
        part = given[value] if value in given else (1 - sum(given.values())) * weights[value] / sum(weights.values())
        if isinstance(entries.get(value), dict):
            yield from strata_of(entries[value], members, share * part, (*path, value))
        else:
            yield (*path, value), share * part, members, value in given or "alpha" in division


def check_plan(documents, phases, written):
    """Assert promise 13. A phase has the recipe's keys and the function `admits`; `written` is from `copies_in`."""
    uses, boundaries = Counter(), set()
    for document in documents:
        for phase in phases:
            lengths = written[phase["name"]].get(document["uid"], [])
            uses[document["uid"]] += -(-len(lengths) // document["repeat"])
            assert not lengths or phase["admits"](document)
            assert len(lengths) <= phase.get("max_repeat", 1) * document["repeat"]
            if len(lengths) % document["repeat"] or set(lengths) - {document["tokens"]}:
                boundaries.add(document["uid"])
    assert set().union(*written.values()) <= {document["uid"] for document in documents}
    strata_count = 0
    for phase in phases:
        own, admitted = written[phase["name"]], list(filter(phase["admits"], documents))
        total, longest = sum(map(sum, own.values())), max(member["tokens"] * member["repeat"] for member in admitted)
        assert total == phase.get("tokens", total)
        if not phase.keys() & {"tokens", "shares", "alpha"}:
            assert all(uses[member["uid"]] for member in admitted)
            continue
        pools = defaultdict(float)
        for path, share, members, is_fixed in strata_of(phase, admitted):
            strata_count += 1
            pools[path if is_fixed else path[:-1]] += sum(sum(own.get(m["uid"], [])) for m in members) - share * total
            whole = [member["uid"] for member in members if member["uid"] not in boundaries]
            spare = [uses[uid] for uid in whole if uses[uid] < phase.get("max_repeat", 1)]
            assert all(uses[uid] - 1 <= min(spare, default=uses[uid]) for uid in whole if uid in own), (phase, path)
        assert max(map(abs, pools.values())) <= longest, (phase, pools)
    assert len(boundaries) <= strata_count

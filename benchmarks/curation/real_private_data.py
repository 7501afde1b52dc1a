"""`pii` and `secrets`: precision and recall on real text, from a labelled sample of loosely found candidates.

Each distinct value counts once in each source. The values of one half, chosen by their hash, are for developing the
steps, and this measures the other half. It samples, for each kind and source, those that the step replaces and those
that it leaves, and weighs each sample by the size of its stratum.

The labels are model-labelled, and stored by digest. A candidate without one is printed, and stops the measurement.
These are true: an address that could receive mail, even a made-up one; a public address of a host or network; a
literal key, token or password, even a published or made-up one. Logins, message ids, public keys, hashes and
placeholders are false.
"""

import argparse
import hashlib
import ipaddress
import json
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable
from pathlib import Path

from benchmarks.curation.candidates import KINDS, Candidate, candidates, documents
from corpus_assets.steps.mappers.pii import Pii
from corpus_assets.steps.support.secret_patterns import find_keys
from corpus_assets.steps.support.secret_values import find_assigned, find_in_urls

LABELS = Path(__file__).with_name("private_data_labels.json")
_FINDERS = dict(
    zip(KINDS, [[Pii().find_emails], [Pii().find_ips], [find_keys, find_assigned, find_in_urls]], strict=True)
)
_SAMPLE_SIZES = {True: 30, False: 60}  # by whether the step replaces them; a miss is the rarer mistake

Strata = dict[tuple[str, str, bool], list[Candidate]]


def is_replaced(candidate: Candidate) -> bool:
    """Tell whether the step replaces any of the value."""
    start, end = len(candidate.before), len(candidate.before + candidate.value)
    text = candidate.before + candidate.value + candidate.after
    return any(span[0] < end and span[1] > start for find in _FINDERS[candidate.kind] for span in find(text))


def _hash(candidate: Candidate) -> bytes:
    return hashlib.sha256(candidate.name.encode()).digest()


def _could_be_true(candidate: Candidate) -> bool:
    """Rule out the numbers that are no public address in any context, and the step's own replacement."""
    if candidate.kind != KINDS[1]:
        return candidate.name != Pii().email_replacement
    try:
        address = ipaddress.ip_address(candidate.value)
    except ValueError:
        return False
    return address.is_global and not address.is_multicast


def stratified(found: Iterable[Candidate]) -> Strata:
    """Group the distinct candidates of the measured half by kind, source and verdict, each group in a seeded order."""
    distinct: dict[tuple[str, str, str], Candidate] = {}
    for candidate in found:
        if _hash(candidate)[0] % 2 and _could_be_true(candidate):
            key = candidate.kind, candidate.source, candidate.name
            distinct[key] = min(distinct.get(key, candidate), candidate, key=lambda other: other.digest)
    strata: Strata = defaultdict(list)
    for candidate in sorted(distinct.values(), key=lambda candidate: _hash(candidate)[1:]):
        strata[candidate.kind, candidate.source, is_replaced(candidate)].append(candidate)
    return dict(sorted(strata.items()))


def report(strata: Strata) -> None:
    """Print the counts of each stratum and the estimates for each kind, or else the candidates that need a label."""
    stored = json.loads(LABELS.read_text())
    labels = {digest: label == "true" for label, lines in stored.items() for digest in " ".join(lines).split()}
    samples = {key: members[: _SAMPLE_SIZES[key[2]]] for key, members in strata.items()}
    if unlabelled := [member for sample in samples.values() for member in sample if member.digest not in labels]:
        for member in unlabelled:
            print(member.digest, member.kind, repr(f"{member.before[-60:]}⟦{member.value[:60]}⟧{member.after[:20]}"))
        sys.exit(f"Add these {len(unlabelled)} digests to {LABELS.name}.")
    true, total = defaultdict[tuple[str, bool], float](float), Counter[tuple[str, bool]]()
    for (kind, source, replaced), sample in samples.items():
        size, true_in_sample = len(strata[kind, source, replaced]), sum(labels[member.digest] for member in sample)
        true[kind, replaced] += size * true_in_sample / len(sample)
        total[kind, replaced] += size
        verdict = "replaced" if replaced else "left"
        print(f"{kind}, {source}: {size} {verdict}; {true_in_sample} true among {len(sample)} labelled")
    for kind in KINDS:
        if found := true[kind, True]:
            print(
                f"{kind}: precision {found / total[kind, True]:.1%}, recall {found / (found + true[kind, False]):.1%}"
            )


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.curation.real_private_data", description=__doc__)
    parser.add_argument("paths", type=Path, nargs="+", help="folders of text, or JSON Lines of pages with `html`")
    texts = (document for path in parser.parse_args().paths for document in documents(path))
    report(stratified(candidate for source, text in texts for candidate in candidates(source, text)))


if __name__ == "__main__":
    main()

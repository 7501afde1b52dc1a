"""Computes the counts and distributions that the manifest, the card, the report and Dagster show."""

import numpy as np

from corpus_assets.kernels.keys import look_up, sum_by
from corpus_assets.release.layout import SMALL, SPLITS
from corpus_assets.release.manifest import Counts, Family
from corpus_assets.stages.clean.reasons import Reason, is_removal
from corpus_assets.stages.dedup.duplicates import LINK_KINDS
from corpus_assets.stages.provenance.document_facts import DocumentFacts
from corpus_assets.stages.split.selection import Selection
from corpus_assets.stages.tokenize.tokenized_corpus import Tokenized

_LARGEST_FAMILIES = 10
_SIMILARITY_BINS = 50


def count_documents(facts: DocumentFacts) -> Counts:
    data, corpus, selection, reason_names = facts.data, facts.corpus, facts.selection, facts.reason_names
    names = corpus.source_names
    totals = np.zeros((3, len(SPLITS) + 1, len(names)), np.int64)  # documents, tokens and bytes
    removed = np.zeros((len(names), len(reason_names)), np.int64)
    by_length = np.zeros((len(names), 32), np.int64)
    for number, rows in facts.stretches():
        reasons = selection.reason[rows]
        if block := corpus.inputs.get(number):
            removed[block.piece.code] += np.bincount(reasons[is_removal(reasons)], minlength=len(reason_names))
        documents = rows.start + np.flatnonzero(reasons == Reason.KEPT)
        known = facts.kept(number, documents)
        sources = facts.sources(number, documents)
        small = look_up(selection.small, documents)[0]
        copies = known["copies"].astype(np.int64)
        amounts = [np.ones_like(copies), known["length"] * copies, known["bytes"] * copies]
        for total, values in zip(totals, amounts, strict=True):
            np.add.at(total.reshape(-1), known["split"].astype(np.int64) * len(names) + sources, values)
            np.add.at(total[-1], sources[small], values[small])
        np.add.at(by_length.reshape(-1), sources.astype(np.int64) * 32 + np.frexp(known["length"])[1] - 1, 1)

    def counts(values: np.ndarray) -> dict[str, int]:
        return dict(zip(["documents", "tokens", "bytes"], values.tolist(), strict=True))

    def by_reason(values: np.ndarray) -> dict[str, int]:
        named: dict[str, int] = {}
        for code in filter(values.__getitem__, facts.codes_in_order):
            named[reason_names[code]] = named.get(reason_names[code], 0) + int(values[code])
        return named

    splits = {
        split: counts(split_totals.sum(axis=1))
        | {"sources": {names[code]: counts(split_totals[:, code]) for code in np.flatnonzero(split_totals[0])}}
        for split, split_totals in zip([*SPLITS, SMALL], totals.transpose(1, 0, 2), strict=True)
        if split_totals[0].any()
    }
    records = np.zeros(len(names), np.int64)
    for block in corpus.inputs.values():
        removed[block.piece.code] += block.unnumbered()
    for file in corpus.records.files:
        records[file.code] += file.count
    sources_counts = [
        {"code": code, "name": name, "records": int(records[code]), "removed": by_reason(removed[code])}
        | counts(totals[:, :-1, code].sum(axis=1))
        | {"documents_by_log2_length": np.trim_zeros(by_length[code], "b").tolist()}
        for code, name in enumerate(names)
    ]
    copies = data.duplicates.removed
    near = data.duplicates.similarity[data.duplicates.reason[copies] == Reason.NEAR_DUPLICATE]
    bins = np.minimum((near * _SIMILARITY_BINS + 1e-9).astype(np.int64), _SIMILARITY_BINS - 1)
    families, largest = _families(data, selection)
    return Counts.model_validate(
        {
            "records": int(records.sum()),
            "removed": by_reason(removed.sum(axis=0)),
            **counts(totals[:, :-1].sum(axis=(1, 2))),
            "truncated": len(selection.truncated),
            "splits": splits,
            "sources": sources_counts,
            "near_duplicates_by_similarity": np.bincount(bins, minlength=_SIMILARITY_BINS).tolist(),
            "families": families,
            "further_copies": int(selection.copies.sum(dtype=np.int64) - totals[0, :-1].sum()),
            "largest_families": largest,
        }
    )


def _families(data: Tokenized, selection: Selection) -> tuple[int, list[Family]]:
    """Return the number of families that have a kept document, and the families with the most tokens."""
    corpus = data.corpus
    roots, lengths = data.families.root.copy(), selection.length
    _, first, inverse = np.unique(data.families.family[: corpus.first_record], return_index=True, return_inverse=True)
    roots[: corpus.first_record] = first[inverse]
    tokens = sum_by(roots, lengths, len(roots))
    repeated = np.flatnonzero(selection.copies > 1)
    np.add.at(tokens, roots[repeated], lengths[repeated].astype(np.int64) * (selection.copies[repeated] - 1))
    link_roots, link_kinds = roots[data.families.link[:, 0]], data.families.link_kind
    families, largest, sources = int(np.count_nonzero(tokens)), [], corpus.sources()
    for _ in range(_LARGEST_FAMILIES):
        root = int(tokens.argmax())
        if not tokens[root]:
            break
        members = np.flatnonzero(roots == root)
        kept = members[lengths[members] > 0]
        openers = members[data.families.opens_group[members]]
        shown = [
            name
            for number, rows, _ in corpus.by_block(openers[:5])
            for name in corpus.blocks[number].group_names(rows).to_pylist()
        ]
        kinds = np.bincount(link_kinds[link_roots == root], minlength=len(LINK_KINDS))
        largest.append(
            Family(
                family=int(data.families.family[root]),
                split=SPLITS[selection.split[kept[0]]],
                tokens=int(tokens[root]),
                documents=len(kept),
                groups=len(openers),
                some_groups=shown,
                sources=[corpus.source_names[code] for code in np.unique(sources[kept])],
                joined_by={kind: int(count) for kind, count in zip(LINK_KINDS, kinds, strict=True) if count},
            )
        )
        tokens[root] = 0
    return families, largest

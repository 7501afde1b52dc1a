"""Writes the tables that describe each family: its groups, and the links between them."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.release import layout as release
from corpus_assets.release.tables import read_batches, write_table
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.dedup.duplicates import LINK_KINDS
from corpus_assets.stages.provenance.document_facts import STRETCH, Columns, DocumentFacts


def _group_keys(corpus: Corpus, documents: np.ndarray) -> np.ndarray:
    order, keys = np.argsort(documents), np.empty(len(documents), np.int64)
    for number, rows, place in corpus.by_block(documents[order]):
        keys[order[place]] = corpus.blocks[number].groups(rows)
    return keys


def write_families(folder: Path, facts: DocumentFacts, previous: Path | None) -> None:
    """Write the tables of groups and of links. Finished documents keep the links that the `previous` release lists."""
    data = facts.data

    def groups() -> Iterator[Columns]:
        for number, rows in facts.stretches():
            if len(documents := rows.start + np.flatnonzero(data.families.opens_group[rows])):
                identity = facts.identity(number, documents)
                names = data.corpus.blocks[number].group_names(facts.rows(number, documents))
                yield identity | {"source": facts.sources(number, documents), "group": names}

    def links() -> Iterator[Columns | pa.Table]:
        pairs, kinds = data.families.link, data.families.link_kind
        for start in range(0, len(pairs), STRETCH):
            left, right = pairs[start : start + STRETCH].T
            uids = data.duplicates.uid
            yield {"family": data.families.family[left], "uid": uids[left], "other_uid": uids[right]} | {
                "group_key": _group_keys(data.corpus, left),
                "other_group_key": _group_keys(data.corpus, right),
                "kind": pa.array(LINK_KINDS).take(kinds[start : start + len(left)]),
            }
        finished = pa.array(np.unique(data.families.family[: data.corpus.first_record]))
        for batch in read_batches(previous / release.LINKS) if previous and len(finished) else ():
            yield batch.filter(pc.is_in(batch["family"], finished))

    write_table(folder, release.FAMILIES, groups())
    write_table(folder, release.LINKS, links())

"""The tables that say what makes each family, and the one that a later build continues from."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from corpus_assets.cleaning.cleaned_text import KEY_KINDS
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.dedup.duplicates import LINK_KINDS
from corpus_assets.kernels.batches import chunks
from corpus_assets.kernels.keys import look_up
from corpus_assets.provenance.document_facts import STRETCH, Columns, DocumentFacts
from corpus_assets.release import layout as release
from corpus_assets.release.tables import HELDOUTS, digest_array, read_batches, write_table

_HELDOUT_GROUP_ROWS = 1024
_HELDOUT_BATCH = 8_000_000


def write_families(folder: Path, facts: DocumentFacts, heldouts: Path | None) -> None:
    data = facts.data

    def groups() -> Iterator[Columns]:
        for number, rows in [*facts.stretches(frozen=True), *facts.stretches()]:
            if len(documents := rows.start + np.flatnonzero(data.families.opens_group[rows])):
                identity = facts.identity(number, documents)
                names = data.corpus.blocks[number].text.group_names(identity["group_key"])
                yield identity | {"source": facts.sources(number, documents), "group": names}

    def links() -> Iterator[Columns | pa.Table]:
        pairs, kinds = data.families.link, data.families.link_kind
        keys = data.corpus.groups()
        for start in range(0, len(pairs), STRETCH):
            one, other = pairs[start : start + STRETCH].T
            uids = data.duplicates.uid
            yield {"family": data.families.family[one], "uid": uids[one], "other_uid": uids[other]} | {
                "group_key": keys[one],
                "other_group_key": keys[other],
                "kind": pa.array(LINK_KINDS).take(kinds[start : start + len(one)]),
            }
        if heldouts:
            frozen = pa.array(np.unique(data.corpus.frozen_column(lambda frozen: frozen.family, np.int64)))
            for batch in read_batches(heldouts.with_name(Path(release.LINKS).name)):
                yield batch.filter(pc.is_in(batch["family"], frozen))

    write_table(folder, release.FAMILIES, groups())
    write_table(folder, release.LINKS, links())


def write_heldouts(folder: Path, facts: DocumentFacts) -> None:
    """Every member of a held-out family, with its keys. Only kept ones come with their content."""
    data, selection = facts.data, facts.selection
    roots = data.families.root
    held_out = np.zeros(len(roots), bool)
    held_out[roots[selection.split > release.TRAIN]] = True
    member = held_out[roots]
    del roots, held_out

    def members() -> Iterator[Columns]:
        for number, rows in facts.stretches():
            documents = rows.start + np.flatnonzero(member[rows])
            text, local = data.texts[number], documents - data.corpus.offsets[number]
            text.read_ahead(local)
            sizes = text.lengths(local)
            yield from (_member_rows(facts, number, documents[own]) for own in chunks(sizes, _HELDOUT_BATCH))

    if member.any():
        write_table(folder, release.HELDOUTS, members(), _HELDOUT_GROUP_ROWS)


def _member_rows(facts: DocumentFacts, number: int, documents: np.ndarray) -> Columns:
    block = facts.corpus.blocks[number]
    columns = facts.origin(documents) | facts.kept(number, documents)
    columns["source"] = pa.array(facts.corpus.source_names).take(columns["source"])
    columns["reason"], columns["kept_uid"], columns["similarity"] = facts.removal(documents)
    columns["small"] = look_up(facts.selection.small, documents)[0]
    columns["group"] = block.text.group_names(columns["group_key"])
    for kind in KEY_KINDS:
        columns[f"{kind}_digest"] = digest_array(getattr(block.text, f"{kind}_digest")[facts.rows(number, documents)])
        columns[f"{kind}_chars"] = getattr(block.text, f"{kind}_chars")[facts.rows(number, documents)]
    removed = facts.selection.reason[documents] != Reason.KEPT
    content = facts.data.texts[number].take(documents - facts.corpus.offsets[number]).emptied(removed)
    filled, blank = ("token_ids", "text") if block.pretokenized else ("text", "token_ids")
    columns[filled] = content.lists() if block.pretokenized else content.strings()
    columns[blank] = pa.nulls(len(documents), HELDOUTS.field(blank).type)
    return columns

"""Families: the connected components of groups and of the ties that dedup found, removed copies included."""

from typing import Self

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.cleaning.reasons import Reason
from corpus_assets.context import Context
from corpus_assets.dedup.duplicates import Duplicates
from corpus_assets.kernels.components import Components
from corpus_assets.kernels.keys import first_equal
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry

NO_FAMILY = -1


class FamiliesInfo(Info):
    families: int  # those with a document that survives dedup
    groups: int
    links: int
    largest_family_documents: int


class Families(Entry[FamiliesInfo]):
    kind = "families"
    version = 2
    family, root = Column(), Column()  # per document: the uid of its family's first document, and that document
    opens_group = Column()  # per document: whether it is the first of a named group in its source
    link, link_kind = Column(), Column()  # per tie that joined two families

    @classmethod
    def of(cls, context: Context, duplicates: Duplicates) -> Self:
        return context.store.entry(cls, duplicates.key)


def join_families(entry: Families, corpus: Corpus, duplicates: Duplicates) -> None:
    """Writes `entry`, from the documents' groups and the ties that dedup found."""
    linked, records = duplicates.linked, duplicates.record
    groups = corpus.groups()
    listed = linked.copy()
    listed[: corpus.frozen] = True
    grouped = np.flatnonzero(listed & (groups != 0)).astype(np.int32)
    first = grouped[first_equal(groups[grouped])]
    group_count = int(np.count_nonzero(first == grouped))
    in_source = first_equal(np.stack([groups[grouped], corpus.sources()[grouped].astype(np.int64)], axis=1))
    opens_group = np.zeros(corpus.count, bool)
    opens_group[grouped[in_source]] = True
    del groups, listed, in_source

    components = Components(corpus.count)
    components.join(np.stack([first, grouped], axis=1))
    del first, grouped
    links = duplicates.link
    joined = components.join(links)
    root = components.roots()
    family = duplicates.uid[root]
    family[~linked] = NO_FAMILY
    family[: corpus.frozen] = corpus.frozen_column(lambda frozen: frozen.family, np.int64)
    family[records[records >= 0]] = family[: corpus.frozen][records >= 0]
    kept = duplicates.reason == Reason.KEPT
    sizes = np.bincount(root[linked & kept])
    with entry.create() as draft:
        draft.append(family=family, root=root, opens_group=opens_group)
        draft.append(link=links[joined], link_kind=duplicates.link_kind[joined])
        draft.info = FamiliesInfo(
            families=int(np.count_nonzero(sizes)) + len(np.unique(family[: corpus.frozen][kept[: corpus.frozen]])),
            groups=group_count,
            links=int(joined.sum()),
            largest_family_documents=int(sizes.max(initial=0)),
        )

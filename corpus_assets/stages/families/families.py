"""Joins documents into families: the connected components of groups and of dedup's ties, removed copies included."""

import numpy as np

from corpus_assets.kernels.components import Components
from corpus_assets.kernels.stretches import stretches
from corpus_assets.runtime.info import Info
from corpus_assets.runtime.store import Column, Entry
from corpus_assets.stages.clean.corpus import Corpus
from corpus_assets.stages.clean.reasons import Reason
from corpus_assets.stages.context import Context
from corpus_assets.stages.dedup.duplicates import Duplicates
from corpus_assets.stages.families.groups import group_ties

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


def join_families(
    entry: Families,
    context: Context,
    corpus: Corpus,
    duplicates: Duplicates,
    finished: np.ndarray,
    later_ties: tuple[np.ndarray, np.ndarray] | None,
) -> None:
    """Write `entry`, from the documents' groups and the ties that dedup found.

    `finished` has the family of each finished document, which it keeps and shares with its record. `later_ties`
    has further pairs of documents, and their kinds.
    """
    components, opens_group, group_count = Components(corpus.count), np.zeros(corpus.count, bool), 0
    for ties in group_ties(context, corpus, duplicates):
        components.join(ties.pairs)
        opens_group[ties.openers] = True
        group_count += ties.groups
    links, kinds = duplicates.link, duplicates.link_kind
    if later_ties and len(later_ties[0]):
        links, kinds = np.concatenate([links, later_ties[0]]), np.concatenate([kinds, later_ties[1]])
    joined = components.join(links)
    root = components.roots()

    records = duplicates.record
    given = np.append(np.arange(len(finished)), records[records >= 0]), np.append(finished, finished[records >= 0])
    sizes = np.zeros(corpus.count, np.int32)
    with entry.create() as draft:
        for rows in stretches(corpus.count):
            linked = duplicates.linked[rows]
            family = np.where(linked, duplicates.uid[root[rows]], NO_FAMILY)
            here = (given[0] >= rows.start) & (given[0] < rows.stop)
            family[given[0][here] - rows.start] = given[1][here]
            draft.append(family=family)
            np.add.at(sizes, root[rows][linked & (duplicates.reason[rows] == Reason.KEPT)], np.int32(1))
        draft.append(root=root, opens_group=opens_group, link=links[joined], link_kind=kinds[joined])
        still_held_out = np.unique(finished[duplicates.reason[: len(finished)] == Reason.KEPT])
        draft.info = FamiliesInfo(
            families=int(np.count_nonzero(sizes)) + len(still_held_out),
            groups=group_count,
            links=int(joined.sum()),
            largest_family_documents=int(sizes.max(initial=0)),
        )

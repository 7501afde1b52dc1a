"""Families: the connected components of groups and of the ties that dedup found, removed copies included."""

import numpy as np

from corpus_assets.cleaning.corpus import Corpus
from corpus_assets.context import Context
from corpus_assets.kernels.components import Components
from corpus_assets.kernels.keys import first_equal
from corpus_assets.runtime.store import Entry

NO_FAMILY = -1


def join_families(context: Context, corpus: Corpus, fates: Entry) -> Entry:
    """Columns per document: family (the uid of its first document), root (that document), and opens_group.

    Per tie that joined two families: link, link_kind.
    """
    entry = context.cache.entry("families", fates.key)
    if entry.ready():
        return entry
    linked, records = fates.load("linked"), fates.load("record")
    groups = corpus.column("group", np.int64)
    listed = linked.copy()
    listed[: corpus.frozen] = True
    grouped = np.flatnonzero(listed & (groups != 0)).astype(np.int32)
    first = grouped[first_equal(groups[grouped])]
    del groups, listed
    opens_group = np.zeros(corpus.count, bool)
    opens_group[first] = True

    components = Components(corpus.count)
    components.join(np.stack([first, grouped], axis=1))
    del first, grouped
    links = fates.load("link")
    joined = components.join(links)
    root = components.roots()
    family = fates.mapped("uid")[root]
    family[~linked] = NO_FAMILY
    family[: corpus.frozen] = corpus.frozen_column("family", np.int64)
    family[records[records >= 0]] = family[: corpus.frozen][records >= 0]
    sizes = np.bincount(root[linked])
    with entry.create() as draft:
        draft.append(family=family, root=root, opens_group=opens_group)
        draft.append(link=links[joined], link_kind=fates.load("link_kind")[joined])
        draft.info.update(
            families=int(np.count_nonzero(sizes)) + len(np.unique(family[: corpus.frozen])),
            groups=int(opens_group.sum()),
            links=int(joined.sum()),
            largest_family_documents=int(sizes.max(initial=0)),
        )
    return entry

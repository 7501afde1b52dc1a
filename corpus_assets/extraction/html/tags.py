"""Tells the elements that start a new line from those that stand within one."""

from turbohtml import Element

_BLOCK_NAMES = """
    address article aside blockquote body caption center dd details dialog dir div dl dt fieldset figcaption figure
    footer form h1 h2 h3 h4 h5 h6 header hgroup hr legend li listing main menu nav ol p plaintext pre search section
    summary table tbody td tfoot th thead tr ul xmp"""
BLOCK_TAGS = frozenset(_BLOCK_NAMES.split())


def holds_blocks(element: Element) -> bool:
    return next(element.iter_elements(BLOCK_TAGS), None) is not None

"""Describes why a document was removed, in the words that the commands share."""

from collections.abc import Mapping

_KEYS = {"text": "text", "read": "text as read", "solution": "solution"}


def removal(reason: str | None, detail: str | None) -> str:
    """Describe a document's removal from its reason and detail."""
    if reason == "joined" and detail:
        return f"joined to its repository's document, as {detail}"
    return f"removed as {reason}" + (f": {detail}" if detail else "")


def exact_cause(digests: Mapping[str, bytes], twin_digests: Mapping[str, bytes]) -> str | None:
    """Say which key an exact duplicate shares with its twin. Return None if that is their text, or is unknown."""
    shared = [(kind, other) for kind in digests for other in twin_digests if digests[kind] == twin_digests[other]]
    if not shared or ("text", "text") in shared:
        return None
    kind, other = (_KEYS[key] for key in shared[0])
    return f"it has the same {kind} as its twin" if kind == other else f"its {kind} is its twin's {other}"


def shown_similarity(reason: str | None, similarity: float | None) -> str:
    """Format a removed document's similarity. An exact duplicate's is always 1, even if only its solution matches."""
    return "" if similarity is None or reason == "exact_duplicate" else f"similarity {similarity:.3f}"


def twin_label(reason: str | None) -> str:
    """Return the label for the document that a removed one's `kept_uid` names: heldout, document or twin."""
    return {"heldout_relative": "heldout", "joined": "document"}.get(reason or "", "twin")

"""Describes why a document was removed, in the words that the commands share."""


def removal(reason: str | None, detail: str | None) -> str:
    """Describe a document's removal from its reason and detail."""
    if reason == "joined" and detail:
        return f"joined to its repository's document, as {detail}"
    return f"removed as {reason}" + (f": {detail}" if detail else "")


def twin_label(reason: str | None) -> str:
    """Return the label for the document that a removed one's `kept_uid` names: heldout, document or twin."""
    return {"heldout_relative": "heldout", "joined": "document"}.get(reason or "", "twin")

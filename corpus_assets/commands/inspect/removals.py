"""The words in which the commands tell a removed document's fate."""


def removal(reason: str | None, detail: str | None) -> str:
    if reason == "joined" and detail:
        return f"joined to its repository's document, as {detail}"
    return f"removed as {reason}" + (f": {detail}" if detail else "")


def twin_label(reason: str | None) -> str:
    """What the document of `kept_uid` is to it."""
    return {"heldout_relative": "heldout", "joined": "document"}.get(reason or "", "twin")

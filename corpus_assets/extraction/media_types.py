"""Lets a reader tell the steps what kind of text a document is, so that only HTML is parsed as HTML."""

# A column that a reader or a step may give, null where the type is unknown. Steps see it, and it is not stored.
MEDIA_TYPE = "_media_type"
HTML, PLAIN = "text/html", "text/plain"
EXTRACTED = "text/markdown"  # text with the marks that the step `html` or a reader of documents added

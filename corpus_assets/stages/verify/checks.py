"""The names of the verification checks, and what each one promises."""

CHECKS = {
    "checksums": "SHA256SUMS lists every other file, and each matches",
    "structure": "Indexes, headers and schemas are well formed and agree with the manifest",
    "framing": "Each document has its end token, and any start token, in place",
    "id_range": "Every id lies inside the vocabulary",
    "control_ids": "No control id occurs inside a document, but for the markers that its source has",
    "token_content": "Each document's ids are the ones that its text was encoded to",
    "text_content": "Each row of a text output has its document's text, source and columns",
    "uid_union": "Each output holds exactly the documents of the provenance, each in its split and as often as it says",
    "accounting": "Each input record is kept or removed, once, and the manifest's counts are right",
    "duplicates": "No two kept documents share a text, and each near duplicate names a survivor at the threshold",
    "families": "No family or group crosses splits",
    "exclusions": "What the recipe excludes is in no file",
    "tokenizer": "The tokenizer is the recorded one, and its sample lies in train",
    "budget": "The token budget is met exactly, and each source is repeated as the recipe says",
    "shards": "Train shards are not empty, are as even as their documents allow, and share a document's copies evenly",
    "continuity": "Frozen heldouts have the token files that they had in the previous release",
    "loader": "Ranks own separate shards, get equal numbers of samples, and resume exactly on any world size",
}

"""The names of the verification checks, what each one promises, and the recipes that it applies to."""

from corpus_assets.recipe.model import Recipe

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
    "phases": "Each phase has its tokens and shares, and uses no document again while a less used one is left",
    "shards": "Train shards are not empty, those written together are even, and they share a document's copies evenly",
    "continuity": "Frozen heldouts have the token files that they had in the previous release",
    "loader": "Ranks get equal numbers of samples, own separate shards unless appended to, and resume exactly",
}
# A release lists one of these only if it has what the check is about.
OPTIONAL_CHECKS = {
    "loss_masks": "Each token has the loss mask that its document was given, and padding has no loss",
    "labels": "Labels leave out padding, masked tokens and each document's first, and boundaries are the documents'",
}


def checks_for(recipe: Recipe) -> dict[str, str]:
    """Return the checks that can apply to a release of this recipe, each with its promise."""
    tokens = recipe.token_outputs
    is_all_text = not any(source.pretokenized for source in recipe.sources)
    applies = {
        "framing": tokens and (recipe.tokenizer or any(source.eos_id is not None for source in recipe.sources)),
        "id_range": tokens,
        "control_ids": tokens and is_all_text,
        "token_content": tokens,
        "text_content": recipe.text_outputs,
        "duplicates": recipe.dedup.exact or recipe.dedup.near,
        "families": recipe.split,
        "exclusions": recipe.exclude.groups or recipe.exclude.uids,
        "tokenizer": recipe.tokenizer,
        "budget": recipe.repeats or (recipe.budget and recipe.budget.tokens),
        "phases": recipe.mixes,
        "continuity": recipe.split and tokens,
        "loader": any(output.indexed_dataset for output in tokens),
        "loss_masks": any(source.masks_loss for source in recipe.sources),
        "labels": any(output.manifest_keys().get("labels") for output in tokens),
    }
    return {name: promise for name, promise in (CHECKS | OPTIONAL_CHECKS).items() if applies.get(name, True)}

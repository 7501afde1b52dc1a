"""Settles the tokenizer, the start and end tokens and the range of ids before any work, and checks they agree."""

from collections.abc import Callable
from dataclasses import dataclass

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts.continuity import Continuation, edit_refused
from corpus_assets.outputs.protocol import TokenOutput
from corpus_assets.pipeline.inputs import Inputs
from corpus_assets.pipeline.source_markups import SourceMarkups, settle_markups
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import TRASH_TOKENIZER
from corpus_assets.stages.clean.cleaner import TokenLimits
from corpus_assets.stages.context import Context
from corpus_assets.stages.ingest.pieces import Piece
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer, inherited, loaded, trained_for_trash
from corpus_assets.tokenizer.chat_template import own_chat_format
from corpus_assets.tokenizer.companions import chat_template
from corpus_assets.tokenizer.trainer import trained_framing
from corpus_assets.tokenizer.vocabulary import Framing


@dataclass(frozen=True)
class TokenSpace:
    """What is known about the token ids before any text is read."""

    tokenizer: StoredTokenizer | None  # None if it is yet to be trained, or if no source names one
    framing: Framing
    limits: TokenLimits
    markups: SourceMarkups
    warnings: list[str]


def given_tokenizer(context: Context, continuation: Continuation) -> StoredTokenizer | None:
    """Return the tokenizer if it needs no training: the previous release's, or the one that the recipe loads."""
    settings, previous = context.recipe.tokenizer, continuation.previous
    if previous and continuation.same_tokenizer:
        kept = inherited(context.store, previous.folder / "tokenizer", previous)
        # The first releases dropped a tokenizer's chat template, so it is then loaded again.
        if not context.recipe.uses_chat_template:
            return kept
        if chat_template(kept.vocabulary().companions) and (
            continuation.heldouts or not _wrong_turn_ends(context, kept)
        ):
            return kept
    return loaded(context, settings.load, "tokenizer.load", settings) if settings and settings.load else None


def _wrong_turn_ends(context: Context, kept: StoredTokenizer) -> bool:
    """Tell whether an earlier release's template gets the recipe's `eos` or `bos` in the place of the model's own."""
    settings, before = context.recipe.tokenizer, own_chat_format(kept.vocabulary(), "the last release")
    assert settings and settings.load
    framing = {"eos_token": settings.eos, "bos_token": settings.bos}
    if not (suspects := [name for name, token in framing.items() if token and before.variables.get(name) == token]):
        return False
    try:
        model = loaded(context, settings.load, "tokenizer.load", settings)
        now = own_chat_format(model.vocabulary(), "the model")
    except CorpusError:  # a refresh needs only the release's own copy
        return False
    same_model = (model.info.sha256, now.template) == (kept.info.sha256, before.template)
    return same_model and any(now.variables.get(name) != before.variables[name] for name in suspects)


def _tokenizer_warnings(context: Context, continuation: Continuation, tokenizer: StoredTokenizer | None) -> list[str]:
    """Warn if the frozen heldouts' chats have the recipe's `eos` or `bos` in the place of the model's own tokens."""
    previous, frozen = continuation.previous, continuation.heldouts and continuation.same_tokenizer
    if not (previous and frozen and tokenizer and context.recipe.uses_chat_template):
        return []
    if not _wrong_turn_ends(context, tokenizer):
        return []
    return [
        f"the chats of release {previous.id} have the recipe's tokenizer.eos or bos where the model has its own "
        "token, and new chats stay like its frozen heldouts; build with --fresh to get the model's tokens"
    ]


def trash_tokenizer(
    context: Context, continuation: Continuation, space: Callable[[], TokenSpace], pieces: list[Piece]
) -> StoredTokenizer | None:
    """Return the tokenizer that `clean.trash` counts with, or None if the recipe lacks that filter."""
    trash, previous = context.recipe.clean.trash, continuation.previous
    if not trash:
        return None
    if previous and continuation.same_trash:
        return inherited(context.store, previous.folder / TRASH_TOKENIZER)
    if trash.named_tokenizer:
        return loaded(context, trash.tokenizer, "clean.trash.tokenizer")
    return space().tokenizer or trained_for_trash(context, pieces)


def settle_token_space(context: Context, inputs: Inputs, continuation: Continuation) -> TokenSpace:
    """Work out the build's tokenizer, framing, largest id and markups.

    Raise `CorpusError` if the sources, the outputs and the heldouts disagree on tokenizers, end tokens or dtypes.
    """
    recipe, previous = inputs.recipe, continuation.previous
    settings, tokenizer = recipe.tokenizer, given_tokenizer(context, continuation)
    tokenizer = _common_tokenizer(context, inputs, tokenizer)
    framing = _framing(inputs, tokenizer)
    if previous and continuation.heldouts and recipe.text_outputs and not previous.manifest.all_encoded_here:
        raise edit_refused(f"outputs ({recipe.text_outputs[0].format} needs text, and sources were tokens)", previous)
    if previous and continuation.heldouts and not continuation.encodes_heldouts_anew:
        old, new = previous.manifest.tokenizer, tokenizer and tokenizer.info
        if old and new and old.vocabulary != new.vocabulary:
            raise edit_refused("the sources' tokenizer", previous)
        if previous.manifest.framing.model_copy(update={"markers": {}}) != framing.describe():
            raise edit_refused("outputs or eos_id (the token that ends documents)", previous)
    largest = tokenizer.info.largest_id if tokenizer else settings.vocab_size - 1 if settings else None
    _require_fitting_dtypes(recipe, max([largest or 0, *framing.after]))
    limit = min((output.largest_id for output in recipe.token_outputs), default=0) if largest is None else largest
    markups = settle_markups(recipe, tokenizer, continuation)
    warnings = _tokenizer_warnings(context, continuation, tokenizer)
    return TokenSpace(tokenizer, framing, TokenLimits(limit, framing.eos), markups, warnings)


def _common_tokenizer(
    context: Context, inputs: Inputs, recipe_tokenizer: StoredTokenizer | None
) -> StoredTokenizer | None:
    """Return the tokenizer that the recipe and its sources name, if any. Raise if their vocabularies differ."""
    known = [("the recipe", recipe_tokenizer)] if recipe_tokenizer else []
    for source in inputs.sources:
        if name := source.settings.tokenizer:
            owner = f"source {source.settings.name}"
            known.append((owner, loaded(context, name, f"tokenizer of {owner}")))
    for owner, entry in known[1:]:
        if entry.info.vocabulary != known[0][1].info.vocabulary:
            raise CorpusError(
                f"sources: {known[0][0]} and {owner} have different tokenizers, so their ids cannot be mixed; "
                "build both from text with one tokenizer"
            )
    return known[0][1] if known else None


def _framing(inputs: Inputs, tokenizer: StoredTokenizer | None) -> Framing:
    """Decide the ids that go before and after each document. Raise if the sources and the tokenizer disagree."""
    recipe = inputs.recipe
    if recipe.tokenizer and recipe.tokenizer.train:
        return trained_framing(recipe.tokenizer)
    if recipe.unit == "characters":
        return Framing()
    roles = tokenizer.info.roles if tokenizer else {}
    sources = [source.settings for source in inputs.sources if source.settings.pretokenized]
    if len(sources) == len(inputs.sources) and not any(output.needs_eos for output in recipe.token_outputs):
        return Framing()
    if sources and recipe.tokenizer and recipe.tokenizer.bos:
        raise CorpusError(
            f"tokenizer.bos: source {sources[0].name} holds token ids, which pass through unchanged; remove bos"
        )
    ends = {f"source {source.name}": source.eos_id for source in sources if source.eos_id is not None}
    if "eos_token" in roles and (recipe.tokenizer or not ends):
        ends["the tokenizer"] = roles["eos_token"].id
    if not ends:
        raise CorpusError(f"eos_id: an output needs the id that ends documents; give it in source {sources[0].name}")
    if len(set(ends.values())) > 1:
        listed = ", ".join(f"{id} in {owner}" for owner, id in ends.items())
        raise CorpusError(f"eos_id: it is {listed}, so the tokenizers differ; make them agree")
    eos = next(iter(ends.values()))
    if tokenizer and eos > tokenizer.info.largest_id:
        raise CorpusError(
            f"eos_id: {eos} lies outside the tokenizer's {tokenizer.info.vocab_size:,} entries; correct it"
        )
    return Framing((roles["bos_token"].id,) if recipe.tokenizer and recipe.tokenizer.bos else (), (eos,))


def _require_fitting_dtypes(recipe: Recipe, largest: int) -> None:
    """Raise `CorpusError` if an output's dtype cannot hold the id `largest`."""
    for number, output in enumerate(recipe.outputs):
        if isinstance(output, TokenOutput) and largest > output.largest_id:
            raise CorpusError(
                f"outputs[{number}].dtype: {output.dtype} holds ids up to {output.largest_id:,}, and the tokenizer's "
                f"reach {largest:,}; remove dtype or choose a wider one"
            )

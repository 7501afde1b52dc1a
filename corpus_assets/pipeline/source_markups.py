"""Works out each source's markup from the recipe and the tokenizer, before any text is read."""

from functools import cache
from typing import NamedTuple

from corpus_assets.errors import CorpusError
from corpus_assets.heldouts.continuity import Continuation, edit_refused
from corpus_assets.recipe.model import Recipe
from corpus_assets.release.layout import Json
from corpus_assets.stages.tokenize.markup import Markup
from corpus_assets.stages.tokenize.vocabularies import StoredTokenizer
from corpus_assets.steps.encoding.fim import USUAL_TOKENS, Fim
from corpus_assets.tokenizer.chat_template import ChatFormat, own_chat_format
from corpus_assets.tokenizer.repository_format import RepositoryFormat
from corpus_assets.tokenizer.vocabulary import Vocabulary


class SourceMarkups(NamedTuple):
    """The markup of the inputs and of the frozen heldouts, by source name. Sources without markers are left out."""

    inputs: dict[str, Markup]
    heldouts: dict[str, Markup]  # frozen heldouts keep the markup that they were released with


def settle_markups(recipe: Recipe, tokenizer: StoredTokenizer | None, continuation: Continuation) -> SourceMarkups:
    """Work out the markup of every source, and of the frozen heldouts.

    `tokenizer` is None if it is yet to be trained. Raise `CorpusError` if it lacks a needed template or token.
    """
    vocabulary = cache(lambda: tokenizer.vocabulary() if tokenizer else None)
    inputs = {name: _markup(recipe, name, declared, vocabulary()) for name, declared in recipe.markup().items()}
    for name, markup in inputs.items():
        if missing := _missing_controls(recipe, markup, vocabulary()):
            raise CorpusError(
                f"repositories of source {name}: the tokenizer has no control token {' or '.join(missing)}; list both "
                "markers under tokenizer.special_tokens, or name the tokenizer's own under repositories.tokens"
            )
    previous = continuation.previous
    if not (previous and continuation.heldouts):
        return SourceMarkups(inputs, {})
    heldouts = {}
    for name, declared in continuation.settings.markup.items():
        before = Vocabulary.read(previous.folder / "tokenizer") if previous.manifest.tokenizer else None
        released = _markup(recipe, name, declared, before)
        needed = (released.fim and released.fim.tokens) or (released.chat and released.chat.markers) or ()
        rendered_alike = not released.chat or released.chat == _chat(name, declared["chat"], vocabulary())
        lacking = set(needed) - _tokens(recipe, vocabulary()) or _missing_controls(recipe, released, vocabulary())
        if not rendered_alike or lacking:
            raise edit_refused(f"tokenizer (the chat template or the markers of source {name})", previous)
        heldouts[name] = released
    return SourceMarkups(inputs, heldouts)


def _markup(recipe: Recipe, name: str, declared: Json, vocabulary: Vocabulary | None) -> Markup:
    """Resolve one source's item of `Recipe.markup()`, given as `declared`, against the tokenizer's vocabulary."""
    if "chat" in declared:
        return Markup(
            chat=_chat(name, declared["chat"], vocabulary), bos=recipe.tokenizer.bos if recipe.tokenizer else None
        )
    repository = RepositoryFormat(*declared["repositories"]) if "repositories" in declared else None
    if "fim" not in declared:
        return Markup(repository=repository)
    fim, known = Fim.model_validate(declared["fim"]), _tokens(recipe, vocabulary)
    choices = [fim.tokens] if fim.tokens else list(USUAL_TOKENS)
    if not (tokens := next((choice for choice in choices if set(choice) <= known), None)):
        listed = ", ".join(sorted(known)[:20]) or "none"
        remedy = "add them to tokenizer.special_tokens" if recipe.trains_tokenizer else f"it has {listed}"
        raise CorpusError(
            f"steps: fim needs the tokens {', '.join(choices[0])}, which the tokenizer lacks; {remedy}. "
            "Other tokens for the prefix, middle and suffix go under fim.tokens"
        )
    fim, version = fim.model_copy(update={"tokens": tokens}), declared.get("fim_version", 1)
    return Markup(repository=repository, fim=fim, fim_version=version, seed=recipe.seed)


def _missing_controls(recipe: Recipe, markup: Markup, vocabulary: Vocabulary | None) -> list[str]:
    """List the repository markers that are not special tokens of the tokenizer.

    They must be special, or a file that spells one out would be encoded to the marker's id.
    """
    if not (recipe.tokenizer and markup.repository):
        return []
    plain = {token["content"] for token in vocabulary.added_tokens if not token["special"]} if vocabulary else set()
    return [token for token in markup.repository if token not in _tokens(recipe, vocabulary) - plain]


def _chat(name: str, markers: list[str] | None, vocabulary: Vocabulary | None) -> ChatFormat | None:
    """Return the chat format with these `markers`, or else the tokenizer's own, or None without a tokenizer."""
    if markers:
        return ChatFormat(markers=tuple(markers))
    return own_chat_format(vocabulary, f"source {name}") if vocabulary else None


def _tokens(recipe: Recipe, vocabulary: Vocabulary | None) -> set[str]:
    """Return the tokens that can serve as markers: the tokenizer's added tokens, or those it will be trained with."""
    if vocabulary:
        return {token["content"] for token in vocabulary.added_tokens}
    return set(recipe.tokenizer.special_tokens if recipe.tokenizer else ())

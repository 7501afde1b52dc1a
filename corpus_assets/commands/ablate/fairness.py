"""Checks what could make a comparison of releases unfair, apart from the text that is scored."""

from corpus_assets.commands.ablate.candidates import Candidate
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.runtime.progress import Observer
from corpus_assets.tokenizer.vocabulary import Vocabulary

_PROBE = "Two  Caf\u00e9s,\n\tat 12.50!"


def check_fairness(candidates: list[Candidate], own_tokens: bool, observer: Observer) -> None:
    """Warn of what limits the comparison, and raise `CorpusError` if it cannot be fair.

    `own_tokens` says whether the runs read the releases' token files as they are, with any loss masks.
    """
    lossy = [candidate for candidate in candidates if _loses_text(candidate)]
    tokenizers = {candidate.manifest.tokenizer.sha256 for candidate in lossy if candidate.manifest.tokenizer}
    if lossy and not own_tokens:
        cause = f"{lossy[0].label} has only token ids, and its tokenizer loses case, accents or spacing"
        remedy = "add `{format: documents}` to the recipe's outputs, and build again"
        if len(lossy) < len(candidates) or len(tokenizers) > 1:
            raise CorpusError(f"{cause}, so the models would differ by that and not by the corpus; {remedy}")
        observer.warn(f"{cause}, as do all the releases, so outside text scores badly; to keep the text, {remedy}")
    frozen = [candidate.manifest.frozen_settings for candidate in candidates if candidate.manifest.tokenizer]
    encodings = {
        fingerprint(settings.tokenizer, sorted(map(fingerprint, settings.markup.values()))) for settings in frozen
    }
    if len(encodings) > 1 and not own_tokens:
        observer.warn(
            "the releases differ in their tokenizer or in markers such as those of `fim`, and the runs read only their "
            "text, so they cannot show what that difference does"
        )
    for candidate in candidates:
        if pilot := candidate.manifest.pilot:
            observer.warn(
                f"{candidate.label} is a pilot on {pilot.share * 100:g}%, in which dedup finds fewer duplicates than "
                "in the whole corpus; to judge dedup, compare full builds"
            )
        if candidate.manifest.loss_tokens and not own_tokens:
            observer.warn(
                f"{candidate.label} has loss masks, but the models learn all of its text; masks apply if every "
                "release has a megatron output and the tokenizer of --model"
            )


def _loses_text(candidate: Candidate) -> bool:
    if not candidate.documents.is_decoded:
        return False
    tokenizer = Vocabulary.read(candidate.folder / "tokenizer").tokenizer
    return bool(tokenizer.decode(tokenizer.encode(_PROBE, add_special_tokens=False).ids).strip() != _PROBE)

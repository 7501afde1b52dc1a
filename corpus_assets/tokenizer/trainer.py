"""A byte-level BPE or a WordPiece tokenizer is trained here. The same sample always gives the same file."""

from collections.abc import Callable, Iterable, Iterator

from tokenizers import Regex, Tokenizer, decoders, models, normalizers, pre_tokenizers, processors, trainers

from corpus_assets.errors import CorpusError
from corpus_assets.kernels.ragged import Ragged
from corpus_assets.tokenizer.settings import EOS, Normalizer, TokenizerSettings
from corpus_assets.tokenizer.vocabulary import Framing, Vocabulary
from corpus_assets.tokenizer.word_cuts import (
    CL100K_PATTERN,
    MARKS_SINGLE_DIGITS_PATTERN,
    O200K_PATTERN,
    SINGLE_DIGITS_PATTERN,
    punctuation_cuts,
)

_SPARE_ENTRIES = 256  # to make up for WordPiece entries that turn out to be spelled alike
_WORDPIECE_SPECIALS = ["<pad>", "<s>", "</s>", "<unk>", "<cls>", "<sep>", "<mask>"]
_PASSAGE_CHARS = 4096  # training time grows with the square of a word's length, so long texts are cut

TextSample = Callable[[], Iterable[Ragged]]


def trained_framing(settings: TokenizerSettings) -> Framing:
    """Return the ids that go before and after each document, for a tokenizer trained with these settings."""
    if settings.train == "bpe":
        return Framing(after=(0,))
    before = (_WORDPIECE_SPECIALS.index("<cls>"),) if settings.cls else ()
    after = (_WORDPIECE_SPECIALS.index("<sep>"),) if settings.sep else ()
    return Framing(before, after)


def train_up_to(settings: TokenizerSettings, sample: TextSample) -> Vocabulary:
    """Train a tokenizer whose size is as near to `vocab_size` as the sample allows."""
    return _train_bpe(settings, sample) if settings.train == "bpe" else _train_wordpiece(settings, sample)


def train_vocabulary(settings: TokenizerSettings, sample: TextSample) -> Vocabulary:
    """Train a tokenizer of exactly `vocab_size` entries, or raise CorpusError if the sample does not allow it."""
    vocabulary = train_up_to(settings, sample)
    size = vocabulary.tokenizer.get_vocab_size()
    if size < settings.vocab_size:
        raise CorpusError(
            f"tokenizer.vocab_size: the sample of {sum(len(texts.values) for texts in sample()):,} bytes fills only "
            f"{size:,} of {settings.vocab_size:,} entries; lower vocab_size to {size:,} or less, add text, "
            "or raise tokenizer.family_share or tokenizer.sample_bytes"
        )
    if size > settings.vocab_size:
        raise CorpusError(
            f"tokenizer.vocab_size: the sample's characters alone need {size:,} entries, not {settings.vocab_size:,}; "
            "raise it, or set normalizer.force_english_keyboard"
        )
    return vocabulary


def _passages(sample: TextSample) -> Iterator[Ragged]:
    for texts in sample():
        whole = texts.strings().to_pylist()
        yield Ragged.from_texts(
            [text[start : start + _PASSAGE_CHARS] for text in whole for start in range(0, len(text), _PASSAGE_CHARS)]
        )


def _texts(sample: TextSample) -> Iterator[str]:
    for passages in _passages(sample):
        yield from passages.strings().to_pylist()


def _normalizer(options: Normalizer) -> normalizers.Normalizer:
    """Build the normalizer for these options, with the steps of the cramming project in the same order."""
    steps = [
        normalizers.Replace("``", '"'),
        normalizers.Replace("''", '"'),
        normalizers.NFD() if options.strip_accents else normalizers.NFKC(),
        options.force_lowercase and normalizers.Lowercase(),
        options.strip_accents and normalizers.StripAccents(),
        normalizers.Replace(Regex(" {2,}"), " "),
        options.force_english_keyboard and normalizers.Replace(Regex(r"[^\x00-\x7F]+"), ""),
        options.whitespace_escape and normalizers.Replace(" ", "\u4e00"),
    ]
    return normalizers.Sequence([step for step in steps if step is not False])


def _split_pattern(settings: TokenizerSettings) -> str:
    if settings.keep_marks:
        return MARKS_SINGLE_DIGITS_PATTERN if settings.split_digits else O200K_PATTERN
    return SINGLE_DIGITS_PATTERN if settings.split_digits else CL100K_PATTERN


def _train_bpe(settings: TokenizerSettings, sample: TextSample) -> Vocabulary:
    import rustbpe

    normalizer = _normalizer(settings.normalizer) if settings.normalizer else None
    texts = map(normalizer.normalize_str, _texts(sample)) if normalizer else _texts(sample)
    reserved, pattern = settings.control_tokens(), _split_pattern(settings)
    trainer = rustbpe.Tokenizer()
    trainer.train_from_iterator(texts, settings.vocab_size - len(reserved), buffer_size=2048, pattern=pattern)
    ranks = {bytes(token): rank for token, rank in sorted(trainer.get_mergeable_ranks(), key=lambda pair: pair[1])}

    # Byte-level files spell each byte as a printable character: itself, or one from U+0100 on.
    unprintable = [byte for byte in range(256) if byte <= 32 or 127 <= byte <= 160 or byte == 173]
    spelling = {byte: 256 + number for number, byte in enumerate(unprintable)}

    def spell(token: bytes) -> str:
        return token.decode("latin-1").translate(spelling)

    if taken := sorted(set(reserved) & set(map(spell, ranks))):
        raise CorpusError(f"tokenizer.special_tokens: {taken[0]!r} is an ordinary token too; spell it like <|name|>")
    entries = {token: id for id, token in enumerate([*reserved, *map(spell, ranks)])}
    merges = [tuple(map(spell, _halves(token, ranks))) for token in ranks if len(token) > 1]
    tokenizer = Tokenizer(models.BPE(entries, merges))
    tokenizer.normalizer = normalizer
    tokenizer.pre_tokenizer = pre_tokenizers.Sequence(
        [
            pre_tokenizers.Split(Regex(pattern), "isolated"),
            pre_tokenizers.ByteLevel(add_prefix_space=False, use_regex=False),
        ]
    )
    tokenizer.decoder = decoders.ByteLevel()
    tokenizer.add_special_tokens(reserved)
    return Vocabulary(tokenizer.to_str(), {"eos_token": EOS})


def _halves(token: bytes, ranks: dict[bytes, int]) -> list[bytes]:
    """Return the two tokens that were merged to make `token`.

    The trainer reports only ranks, so the earlier merges are replayed on the token's bytes.
    """
    parts = [token[at : at + 1] for at in range(len(token))]
    while len(parts) > 2:
        first = min(map(bytes.__add__, parts, parts[1:]), key=lambda pair: ranks.get(pair, len(ranks)))
        merged: list[bytes] = []
        for part in parts:
            if merged and merged[-1] + part == first:
                merged[-1] = first
            else:
                merged.append(part)
        parts = merged
    return parts


def _train_wordpiece(settings: TokenizerSettings, sample: TextSample) -> Vocabulary:
    options = settings.normalizer or Normalizer()

    def tokenizer_with(entries: dict[str, int] | None) -> Tokenizer:
        tokenizer = Tokenizer(models.WordPiece(entries, unk_token="<unk>"))
        tokenizer.normalizer = _normalizer(options)
        tokenizer.pre_tokenizer = pre_tokenizers.Whitespace()
        tokenizer.decoder = decoders.WordPiece()
        return tokenizer

    # The trainer numbers its ##x entries in hash order, which decides ties. Listing them first fixes that order.
    draft = tokenizer_with(None)
    inner, cuts = set[str](), punctuation_cuts(bert=False)
    for passages in _passages(sample):
        units = passages if options.whitespace_escape else cuts.split(passages)[0]
        for unit in units.strings().unique().to_pylist():
            for word, _ in draft.pre_tokenizer.pre_tokenize_str(draft.normalizer.normalize_str(unit)):
                inner.update(word[1:])
    # It also varies if a merge such as `##` and `###` spells an entry that it has. So a space stands in for the prefix.
    pinned = _WORDPIECE_SPECIALS + [f" {character}" for character in sorted(inner)]
    trainer = trainers.WordPieceTrainer(
        vocab_size=settings.vocab_size + _SPARE_ENTRIES,
        special_tokens=pinned,
        continuing_subword_prefix=" ",
        show_progress=False,
    )
    draft.train_from_iterator(_texts(sample), trainer)
    entries, trained = dict[str, int](), draft.get_vocab()
    for entry in sorted(trained, key=trained.__getitem__):
        if len(entries) < settings.vocab_size or len(entry.lstrip(" ")) == 1:
            entries.setdefault(entry.replace(" ", "##"), len(entries))

    tokenizer = tokenizer_with(entries)
    tokenizer.add_special_tokens(_WORDPIECE_SPECIALS)
    before = "<cls> " if settings.cls else ""
    after = " <sep>" if settings.sep else ""
    tokenizer.post_processor = processors.TemplateProcessing(
        single=f"{before}$A{after}",
        pair=f"{before}$A{after} $B{after}",
        special_tokens=[(token, _WORDPIECE_SPECIALS.index(token)) for token in ("<cls>", "<sep>")],
    )
    roles = {f"{role}_token": f"<{role}>" for role in ("cls", "mask", "pad", "sep", "unk")}
    return Vocabulary(tokenizer.to_str(), {"bos_token": "<s>", "eos_token": "<sep>"} | roles)

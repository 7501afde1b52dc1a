"""The step `fim`."""

from typing import Annotated

from pydantic import Field

from corpus_assets.settings import Fraction, Text
from corpus_assets.steps.encoding_protocol import EncodingStep

USUAL_TOKENS = (
    ("<|fim_prefix|>", "<|fim_middle|>", "<|fim_suffix|>"),
    ("<fim_prefix>", "<fim_middle>", "<fim_suffix>"),
)


class Fim(EncodingStep):
    """Rearranges a share of the documents for fill-in-the-middle training.

    It acts when a document is encoded (`stages/tokenize/infilling.py`), so that the other steps, dedup and
    screening see the text in its own order.
    """

    version = 2

    rate: Fraction = 0.5
    """The share of the documents that are cut at two random characters and rearranged."""
    spm_rate: Fraction = 0.5
    """The share of the rearranged documents that have the suffix first (SPM); the others are in PSM order."""
    tokens: Annotated[tuple[Text, ...], Field(min_length=3, max_length=3)] | None = None
    """The special tokens for the prefix, middle and suffix; by default `<|fim_prefix|>` or `<fim_prefix>`, and so on.
    """

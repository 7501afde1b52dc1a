"""Published tokenizers, for the tests that compare with them."""

from functools import cache
from pathlib import Path

import pytest

from corpus_assets.errors import CorpusError
from corpus_assets.tokenizer.pretrained import load_vocabulary

GPT2, ROBERTA, SMOLLM2 = "openai-community/gpt2", "FacebookAI/roberta-base", "HuggingFaceTB/SmolLM2-135M-Instruct"
BERT, T5, XLMR = "google-bert/bert-base-uncased", "google-t5/t5-small", "FacebookAI/xlm-roberta-base"


@cache
def published(name):
    """Skips the test where the Hub cannot be reached."""
    try:
        return load_vocabulary(Path(__file__).parent, name, "load")
    except CorpusError as error:
        pytest.skip(str(error))

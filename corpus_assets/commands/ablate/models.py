"""Makes the model that each run starts from: a tiny Llama, or the one that `--model` names."""

from pathlib import Path
from typing import Any

import torch
import transformers
import xxhash

from corpus_assets.commands.ablate.settings import Settings
from corpus_assets.commands.ablate.windows import SMALL_VOCABULARY
from corpus_assets.errors import CorpusError
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.tokenizer.pretrained import load_vocabulary, with_framing_tokens
from corpus_assets.tokenizer.vocabulary import Vocabulary

# Chosen by bits per byte on software manuals. On so few tokens, one layer with its own output weights learns more than
# two layers or tied weights, and is faster.
_TINY: dict[str, Any] = {
    "vocab_size": SMALL_VOCABULARY,
    "hidden_size": 64,
    "intermediate_size": 128,
    "num_hidden_layers": 1,
    "num_attention_heads": 2,
    "tie_word_embeddings": False,
    "initializer_range": 0.06,
}


class StartingModel:
    """The architecture, first weights and any tokenizer that all runs of an ablation share."""

    def __init__(self, settings: Settings) -> None:
        self._name, self._pretrained = settings.model, bool(settings.model) and not settings.from_scratch
        self.device = "cuda" if torch.cuda.is_available() else "cpu"
        self.vocabulary: Vocabulary | None = None  # without one, each run trains its own
        transformers.logging.disable_progress_bar()
        if self._name:
            self._config = self._load(transformers.AutoConfig)
            self.vocabulary = _vocabulary_of(self._name)
            self._check_sizes(self.vocabulary, settings.context_length)
        else:
            self._config = transformers.LlamaConfig(**_TINY, max_position_embeddings=settings.context_length)
        model = self.create(0)
        self._check_causal(model)
        self.identity = self._fingerprint(model)

    @property
    def description(self) -> str:
        if self._pretrained:
            return str(self._name)
        return f"{self._name or 'a tiny Llama'} from scratch"

    def create(self, seed: int) -> Any:
        """Return a new model on the device. `seed` draws the weights that are not loaded."""
        torch.manual_seed(seed)
        if self._pretrained:
            return self._load(transformers.AutoModelForCausalLM, dtype=torch.float32).to(self.device)
        try:
            model = transformers.AutoModelForCausalLM.from_config(
                self._config, dtype=torch.float32, trust_remote_code=False
            )
        except ValueError as error:
            raise self._unusable(error) from None
        return model.to(self.device)

    def _check_sizes(self, vocabulary: Vocabulary, context_length: int) -> None:
        config = self._config.get_text_config()
        if context_length > (most := getattr(config, "max_position_embeddings", context_length)):
            raise CorpusError(f"--context-length: {self._name} takes at most {most:,} tokens; lower it")
        if (entries := vocabulary.describe().largest_id + 1) > config.vocab_size:
            raise CorpusError(
                f"--model: the tokenizer of {self._name} has {entries:,} entries, and its model only "
                f"{config.vocab_size:,}; save the two that belong together in one folder"
            )

    def _check_causal(self, model: Any) -> None:
        """Refuse an encoder such as BERT, which transformers loads as a causal model although it sees the answer."""
        with torch.no_grad():
            logits = model.eval()(input_ids=torch.tensor([[5, 6], [5, 7]], device=self.device)).logits
        if not torch.allclose(logits[0, 0], logits[1, 0], atol=1e-4):
            raise CorpusError(f"--model: {self._name} looks at later tokens, so its loss means nothing; give a decoder")

    def _fingerprint(self, model: Any) -> str:
        """Fingerprint the model by its content, since a folder or a Hub name may hold another one tomorrow."""
        weights = xxhash.xxh3_128()
        for tensor in model.state_dict().values() if self._pretrained else ():
            weights.update(tensor.cpu().numpy().tobytes())
        config = {key: value for key, value in self._config.to_dict().items() if key != "_name_or_path"}
        tokenizer = self.vocabulary and [self.vocabulary.describe().sha256, self.vocabulary.roles]
        return fingerprint(str(config), weights.hexdigest(), tokenizer, self.device, torch.__version__)

    def _load(self, kind: Any, **options: Any) -> Any:
        folder = Path(str(self._name)).expanduser()
        name, _, revision = (str(folder), "", "") if folder.exists() else str(self._name).partition("@")
        try:
            return kind.from_pretrained(name, revision=revision or "main", trust_remote_code=False, **options)
        except Exception as error:  # the Hub's client and safetensors raise errors of their own
            raise self._unusable(error) from None

    def _unusable(self, error: Exception) -> CorpusError:
        cause = " ".join(str(error).split()).partition(". ")[0][:300]
        return CorpusError(
            f"--model: transformers cannot load {self._name} as a causal language model ({cause}); give a folder that "
            "`save_pretrained` wrote or a Hub id, with --from-scratch if it has no weights"
        )


def _vocabulary_of(name: str) -> Vocabulary:
    vocabulary = load_vocabulary(Path.cwd(), name, "--model")
    try:
        return with_framing_tokens(vocabulary, None, None)
    except CorpusError:
        raise CorpusError(
            f"--model: the tokenizer of {name} does not say which token ends a document; set eos_token in its "
            "tokenizer_config.json"
        ) from None

"""A tokenizer as a release holds it, and the ids around each document."""

import hashlib
import json
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.release.layout import json_bytes
from corpus_assets.release.manifest import FramingIds, Role, TokenizerInfo
from corpus_assets.runtime.fingerprint import fingerprint


def token_dtype(largest_id: int) -> np.dtype:
    """How ids are held in the work folder."""
    return np.dtype(np.uint16 if largest_id < 2**16 else np.uint32)


@dataclass(frozen=True)
class Framing:
    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()

    def __len__(self) -> int:
        return len(self.before) + len(self.after)

    @property
    def eos(self) -> int | None:
        return self.after[0] if self.after else None

    def describe(self) -> FramingIds:
        return FramingIds(before=list(self.before), after=list(self.after))


@dataclass(frozen=True)
class Vocabulary:
    definition: str  # the text of tokenizer.json
    roles: dict[str, str]  # such as eos_token, by the names that transformers uses

    @classmethod
    def read(cls, folder: Path) -> "Vocabulary":
        roles = json.loads((folder / "special_tokens_map.json").read_bytes())
        return cls((folder / "tokenizer.json").read_bytes().decode(), roles)

    @classmethod
    def of(cls, tokenizer: Tokenizer, roles: dict[str, str]) -> "Vocabulary":
        """Keeps `tokenizer`, since parsing a large one again takes a second."""
        vocabulary = cls(tokenizer.to_str(), roles)
        tokenizer.encode_special_tokens = True
        vars(vocabulary)["tokenizer"] = tokenizer
        return vocabulary

    def write(self, folder: Path) -> None:
        config = {
            "tokenizer_class": "PreTrainedTokenizerFast",
            "split_special_tokens": True,  # the spelling of a control token is plain text, as in the corpus
            "clean_up_tokenization_spaces": False,
        }
        folder.mkdir(parents=True, exist_ok=True)
        (folder / "tokenizer.json").write_bytes(self.definition.encode())
        (folder / "tokenizer_config.json").write_bytes(json_bytes(config | self.roles))
        (folder / "special_tokens_map.json").write_bytes(json_bytes(self.roles))

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.definition)
        tokenizer.encode_special_tokens = True
        return tokenizer

    def describe(self) -> TokenizerInfo:
        entries = self.tokenizer.get_vocab()
        model = json.loads(self.definition)["model"]
        unknown = model.get("unk_id", entries.get(model.get("unk_token")))
        special = [id for id, token in self.tokenizer.get_added_tokens_decoder().items() if token.special]
        return TokenizerInfo(
            sha256=hashlib.sha256(self.definition.encode()).hexdigest(),
            vocabulary=fingerprint(entries),
            model=model["type"],
            vocab_size=len(entries),
            largest_id=max(entries.values()),
            control_ids=sorted(id for id in special if id != unknown),
            roles={role: Role(token=token, id=entries[token]) for role, token in self.roles.items()},
        )

"""`Vocabulary` is a tokenizer as a release holds it, and `Framing` is the ids that go around each document."""

import hashlib
import json
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

import numpy as np
from tokenizers import Tokenizer

from corpus_assets.release.layout import Json
from corpus_assets.release.manifest import FramingIds, Role, TokenizerInfo
from corpus_assets.runtime.fingerprint import fingerprint
from corpus_assets.tokenizer.companions import (
    ROLE_NAMES,
    ROLES,
    Companions,
    companion_files,
    named_tokens,
    parsed,
    read_companions,
    spelling,
    with_roles,
)


def token_dtype(largest_id: int) -> np.dtype:
    """Return the dtype in which the work folder stores token ids."""
    return np.dtype(np.uint16 if largest_id < 2**16 else np.uint32)


@dataclass(frozen=True)
class Framing:
    """The token ids that go before and after each document. Its length is their total number."""

    before: tuple[int, ...] = ()
    after: tuple[int, ...] = ()
    markers: dict[str, list[int]] = field(default_factory=dict)  # known once the text is encoded

    def __len__(self) -> int:
        return len(self.before) + len(self.after)

    @property
    def eos(self) -> int | None:
        return self.after[0] if self.after else None

    def describe(self) -> FramingIds:
        """Return the framing as the manifest records it."""
        return FramingIds(before=list(self.before), after=list(self.after), markers=self.markers)


@dataclass(frozen=True)
class Vocabulary:
    """A tokenizer's definition, with its special tokens' roles and its companion files."""

    definition: str  # the text of tokenizer.json
    roles: dict[str, str]  # such as eos_token, by the names that transformers uses
    companions: Companions = field(default_factory=dict)

    @classmethod
    def read(cls, folder: Path) -> "Vocabulary":
        """Load the tokenizer that `write` saved in a folder."""
        companions = read_companions([folder / ROLES, *companion_files(folder)])
        named = {role: spelling(token) for role, token in parsed(companions, ROLES).items() if role in ROLE_NAMES}
        in_force = named_tokens(companions)
        roles = {role: in_force[role] for role, token in named.items() if role in in_force and in_force[role] == token}
        return cls((folder / "tokenizer.json").read_bytes().decode(), roles, companions)

    @classmethod
    def of(cls, tokenizer: Tokenizer, roles: dict[str, str], companions: Companions | None = None) -> "Vocabulary":
        """Wrap a loaded tokenizer, keeping the object, since parsing a large one again takes a second."""
        vocabulary = cls(tokenizer.to_str(), roles, companions or {})
        tokenizer.encode_special_tokens = True
        vars(vocabulary)["tokenizer"] = tokenizer
        return vocabulary

    def write(self, folder: Path) -> None:
        """Save tokenizer.json and its companion files in a folder."""
        for name, text in {"tokenizer.json": self.definition, **with_roles(self.companions, self.roles)}.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text.encode())

    @cached_property
    def tokenizer(self) -> Tokenizer:
        tokenizer = Tokenizer.from_str(self.definition)
        tokenizer.encode_special_tokens = True
        return tokenizer

    @cached_property
    def added_tokens(self) -> list[Json]:
        """Return the added tokens as tokenizer.json lists them. This is quicker than loading `tokenizer`."""
        return list(json.loads(self.definition)["added_tokens"])

    def describe(self) -> TokenizerInfo:
        """Return the manifest's description of this tokenizer."""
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
            roles={
                role: Role(token=token, id=entries[token]) for role, token in self.roles.items() if token in entries
            },
        )

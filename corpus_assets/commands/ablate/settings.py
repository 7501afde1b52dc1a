"""Defines what an ablation trains and scores. The command's options and the Dagster asset both fill it in."""

import os
from pathlib import Path
from typing import Annotated, Any, Self

import psutil
from pydantic import BeforeValidator, Field, ValidationError, model_validator

from corpus_assets.errors import CorpusError
from corpus_assets.settings import Count, Locations, Section, Text, Texts

_PASSAGE_BYTES_PER_TOKEN = 16  # so that a passage fills about five windows
_MEMORY_PER_TOKEN = 90  # bytes, while a run samples its text


def _default_cache() -> Path:
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "corpus-assets/ablations"


def _paths_as_text(value: Any) -> Any:
    if isinstance(value, list | tuple):
        return list(map(_paths_as_text, value))
    return os.fspath(value) if isinstance(value, os.PathLike) else value


class Settings(Section):
    """Holds an ablation's settings, which `corpus ablate --help` describes."""

    evals: dict[Text, Annotated[Locations, BeforeValidator(_paths_as_text)]] = {}
    fields: dict[Text, Texts] = {}
    tokens: Count = 400_000
    seeds: Count = 5
    model: Annotated[Text | None, BeforeValidator(_paths_as_text)] = None
    from_scratch: bool = False
    context_length: Annotated[Count, Field(ge=8)] = 128
    batch_size: Count = 4
    learning_rate: Annotated[float, Field(gt=0, allow_inf_nan=False)] | None = None
    eval_bytes: Annotated[Count, Field(ge=1000)] = 200_000
    cache: Path = Field(default_factory=_default_cache)

    @classmethod
    def of(cls, **given: Any) -> Self:
        """Validate the settings that are not None. Raise `CorpusError`, naming the option, if one is wrong."""
        try:
            return cls(**{key: value for key, value in given.items() if value is not None})
        except ValidationError as error:
            first = error.errors()[0]
            option = "".join(f"--{key}: ".replace("_", "-") for key in first["loc"][:1])
            raise CorpusError(option + first["msg"].removeprefix("Value error, ")) from None

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if unknown := sorted(self.fields.keys() - self.evals.keys()):
            raise ValueError(f"--field: no --eval is called {unknown[0]!r}; give both the same name")
        if self.from_scratch and not self.model:
            raise ValueError("--from-scratch takes its architecture from --model; give one, or leave both out")
        return self

    def require_memory(self) -> None:
        """Raise `CorpusError` if this machine cannot hold the text of one run."""
        if (most := psutil.virtual_memory().total // _MEMORY_PER_TOKEN) < self.tokens:
            raise CorpusError(
                f"--tokens: a run holds its text in memory, about {_MEMORY_PER_TOKEN} bytes a token, so this machine "
                f"allows up to {most:_}; lower it"
            )

    @property
    def steps(self) -> int:
        """Return the optimizer steps of a run. `tokens` is rounded up to whole steps."""
        return -(-self.tokens // (self.batch_size * self.context_length))

    @property
    def run_tokens(self) -> int:
        return self.steps * self.batch_size * self.context_length

    @property
    def passage_bytes(self) -> int:
        return _PASSAGE_BYTES_PER_TOKEN * self.context_length

    @property
    def peak_learning_rate(self) -> float:
        if self.learning_rate:
            return self.learning_rate
        if not self.model:
            return 3e-3
        return 6e-4 if self.from_scratch else 1e-4

    @property
    def cache_folder(self) -> Path:
        return self.cache.expanduser().resolve()

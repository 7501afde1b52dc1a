"""Runs steps whose code is the user's: `module:name` in `steps` and `corpus_steps`, and `clean.custom`."""

import traceback
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Annotated, Any, ClassVar, Self

import pyarrow as pa
import pyarrow.compute as pc
from pydantic import ValidationError, model_validator

from corpus_assets.errors import CorpusError
from corpus_assets.settings import first_mistake, named
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.protocol import TEXT, BaseStep, Operator, with_columns
from corpus_assets.steps.user_code import code_digest, imported

ImportPath = Annotated[str, named(r"[A-Za-z_][\w.]*[:.][A-Za-z_]\w*", "write it as module:function")]


class _UserCode(BaseStep):
    """Stands in for code that is imported only where it runs."""

    key: ClassVar[str]  # the recipe key that lists such steps, for messages

    @property
    def import_path(self) -> str:
        raise NotImplementedError

    @property
    def _module(self) -> str:
        return self.import_path.replace(":", ".").rpartition(".")[0]

    @property
    def _attribute(self) -> str:
        return self.import_path.replace(":", ".").rpartition(".")[2]

    @cached_property
    def _digest(self) -> str:
        return code_digest(self._module, self.resolve(""), self.key)

    def ingredients(self) -> Any:
        return self._digest

    def _place_of(self, error: BaseException) -> str:
        """Say in which function and line of the user's module an error was raised, or nothing if in none."""
        frames = [
            pair for pair in traceback.walk_tb(error.__traceback__) if pair[0].f_globals.get("__name__") == self._module
        ]
        return f" (in {frames[-1][0].f_code.co_name}, line {frames[-1][1]})" if frames else ""

    @contextmanager
    def _loaded(self) -> Iterator[Any]:
        """Yield the user's function or class, and turn whatever it raises into a `CorpusError` that names it."""
        found = imported(self._module, self._attribute, self.resolve(""), self._digest, self.key)
        try:
            yield found
        except ValidationError as error:
            raise CorpusError(f"{self.key}: {first_mistake(self.import_path, error)}") from None
        except CorpusError as error:
            raise CorpusError(f"{self.key}: {self._module}:{self._attribute}: {error}") from None
        except (Exception, SystemExit) as error:
            raise CorpusError(
                f"{self.key}: {self._module}:{self._attribute} failed with {type(error).__name__}: {error}"
                + self._place_of(error)
            ) from None


class NamedUserCode(_UserCode):
    """Holds an entry that is spelled `module:name`, with its settings."""

    target: ImportPath
    options: dict[str, Any] = {}

    @property
    def import_path(self) -> str:
        return self.target

    @property
    def name(self) -> str:
        return self._attribute


class UserStep(NamedUserCode, Operator):
    """Calls `function(batch, **options)`, or applies a subclass of `Operator` that has `options` as its settings."""

    key: ClassVar[str] = "steps"

    def _operator(self, found: Any) -> Operator | None:
        if isinstance(found, type) and issubclass(found, CorpusStep):
            raise CorpusError("it is a corpus step; list it under `corpus_steps`")
        if isinstance(found, type) and issubclass(found, Operator):
            return found.model_validate(self.options).located_in(self.resolve(""))
        return None

    def ingredients(self) -> Any:
        with self._loaded() as found:
            operator = self._operator(found)
            return [self._digest, operator and operator.ingredients()]

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        with self._loaded() as found:
            operator = self._operator(found)
            return operator.apply(batch) if operator else found(batch, **self.options)


class UserCorpusStep(NamedUserCode, CorpusStep):
    """Stands for a user's subclass of `CorpusStep` that has `options` as its settings."""

    key: ClassVar[str] = "corpus_steps"

    @contextmanager
    def loaded(self) -> Iterator[CorpusStep]:
        with self._loaded() as found:
            if not (isinstance(found, type) and issubclass(found, CorpusStep)):
                raise CorpusError("it is no subclass of corpus_assets.steps.CorpusStep; list other steps under `steps`")
            yield found.model_validate(self.options).located_in(self.resolve(""))

    def ingredients(self) -> Any:
        with self.loaded() as step:
            return [self._digest, step.ingredients()]


class Custom(_UserCode, Operator):
    """Calls `function(texts, **options)` for one boolean (`filter`) or string (`map`) each. A null drops the text."""

    key: ClassVar[str] = "clean.custom"
    filter: ImportPath | None = None
    """A `module:function` that takes a pyarrow array of texts and returns whether to keep each."""
    map: ImportPath | None = None
    """A `module:function` that takes a pyarrow array of texts and returns each one edited."""
    options: dict[str, Any] = {}
    """Keyword arguments for the function."""

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.filter) == bool(self.map):
            raise ValueError("give either filter or map")
        return self

    @property
    def import_path(self) -> str:
        return self.filter or self.map or ""

    @property
    def name(self) -> str:
        return f"custom_{self._attribute}"

    def apply(self, batch: pa.RecordBatch) -> pa.RecordBatch:
        with self._loaded() as function:
            result = function(batch[TEXT], **self.options)
            result = result.combine_chunks() if isinstance(result, pa.ChunkedArray) else pa.array(result)
        fitting = [pa.bool_()] if self.filter else [pa.string(), pa.large_string(), pa.string_view()]
        if len(result) != len(batch) or result.type not in [*fitting, pa.null()]:
            raise CorpusError(
                f"{self.key}: {self._module}:{self._attribute} gave {len(result)} values of type {result.type} for "
                f"{len(batch)} texts; it must give one {'boolean' if self.filter else 'string'} for each"
            )
        return batch.filter(pc.cast(result, pa.bool_())) if self.filter else with_columns(batch, {TEXT: result})

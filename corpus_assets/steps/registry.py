"""Turns the entries of a recipe's `steps` and `corpus_steps` into steps, and back."""

from collections.abc import Callable, Iterable
from typing import Annotated, Any, TypeVar

from pydantic import Field, PlainSerializer, PlainValidator, ValidationError

from corpus_assets.plugins import Registry
from corpus_assets.settings import first_mistake
from corpus_assets.steps.corpus_protocol import CorpusStep
from corpus_assets.steps.encoding_protocol import EncodingStep
from corpus_assets.steps.protocol import BaseStep, Operator
from corpus_assets.steps.support.embeddings.step import EmbeddingStep
from corpus_assets.steps.support.quality_filter import QualityFilter
from corpus_assets.steps.user_steps import NamedUserCode, UserCorpusStep, UserStep

_FOLDERS = ("filters", "mappers", "annotators", "encoding")
STEPS = Registry(BaseStep, "step", *(f"{__package__}.{folder}" for folder in _FOLDERS))
CORPUS_STEPS = Registry(CorpusStep, "corpus step", f"{__package__}.corpus")
MAX_STEPS, MAX_CORPUS_STEPS = 100, 32
_SHARED_KEYS = ("annotate", "sources")  # a base class gives these, so they are not a step's first setting
_BASES_WITH_KEYS = (QualityFilter, EmbeddingStep)

AnyStep = TypeVar("AnyStep", bound=BaseStep)


def _parse(spelled: Any, registry: Registry[AnyStep], user_step: Callable[[Any], AnyStep]) -> AnyStep:
    """Return the step for `name`, `{name: {settings}}`, or `{name: value}`, which gives its first setting."""
    if isinstance(spelled, str):
        spelled = {spelled: None}
    if not isinstance(spelled, dict) or len(spelled) != 1:
        raise ValueError("a step is a name, or one name with its settings, such as `min_chars: {limit: 20}`")
    ((name, settings),) = spelled.items()
    settings = {} if settings is None or settings is True else settings
    try:
        if ":" in str(name):
            return user_step({"target": name, "options": settings})
        step = registry[str(name)]
        shared = next((base.model_fields for base in _BASES_WITH_KEYS if issubclass(step, base)), _SHARED_KEYS)
        keys = [key for key in step.model_fields if key not in shared]
        return step.model_validate(settings if isinstance(settings, dict) or not keys else {keys[0]: settings})
    except ValidationError as error:
        raise ValueError(first_mistake(str(name), error)) from None


def parse_step(spelled: Any) -> BaseStep:
    """Return the step for an entry of `steps`."""
    return _parse(spelled, STEPS, UserStep.model_validate)


def operators_among(steps: Iterable[BaseStep]) -> list[Operator]:
    """Return those of the steps that are given batches while a piece is cleaned."""
    return [step for step in steps if isinstance(step, Operator)]


def encoding_steps_among(steps: Iterable[BaseStep]) -> list[EncodingStep]:
    """Return those of the steps that act when a document is tokenized."""
    return [step for step in steps if isinstance(step, EncodingStep)]


def parse_corpus_step(spelled: Any) -> CorpusStep:
    """Return the step for an entry of `corpus_steps`."""
    return _parse(spelled, CORPUS_STEPS, UserCorpusStep.model_validate)


def spell_step(step: BaseStep) -> Any:
    """Return the step as a recipe spells it, without the settings that are at their defaults."""
    if isinstance(step, NamedUserCode):
        name, settings = step.target, step.options
    else:
        name, settings = step.name, step.model_dump(mode="json", exclude_defaults=True)
    return {name: settings} if settings else name


Step = Annotated[BaseStep, PlainValidator(parse_step), PlainSerializer(spell_step)]
Steps = Annotated[tuple[Step, ...], Field(max_length=MAX_STEPS)]
_CorpusStep = Annotated[CorpusStep, PlainValidator(parse_corpus_step), PlainSerializer(spell_step)]
CorpusSteps = Annotated[tuple[_CorpusStep, ...], Field(max_length=MAX_CORPUS_STEPS)]

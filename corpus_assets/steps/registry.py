"""A recipe's `steps`: from how each is spelled to its operator, and back."""

from typing import Annotated, Any

from pydantic import Field, PlainSerializer, PlainValidator, ValidationError

from corpus_assets.plugins import Registry
from corpus_assets.steps.protocol import Operator
from corpus_assets.steps.user_steps import UserStep

_FOLDERS = ("filters", "mappers", "annotators", "encoding")
OPERATORS = Registry(Operator, "step", *(f"{__package__}.{folder}" for folder in _FOLDERS))
MAX_STEPS = 100


def parse_step(spelled: Any) -> Operator:
    """Takes `name`, `{name: {settings}}`, or `{name: value}` for a step's first setting."""
    if isinstance(spelled, str):
        spelled = {spelled: None}
    if not isinstance(spelled, dict) or len(spelled) != 1:
        raise ValueError("a step is a name, or one name with its settings, such as `min_chars: {limit: 20}`")
    ((name, settings),) = spelled.items()
    settings = {} if settings is None or settings is True else settings
    try:
        if ":" in str(name):
            return UserStep.model_validate({"target": name, "options": settings})
        operator = OPERATORS[str(name)]
        own = [key for key in operator.model_fields if key != "annotate"]
        return operator.model_validate(settings if isinstance(settings, dict) or not own else {own[0]: settings})
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, [name, *first["loc"]]))
        raise ValueError(f"{place}: {first['msg'].removeprefix('Value error, ')}") from None


def spell_step(step: Operator) -> Any:
    """What `parse_step` takes, without the settings that are at their defaults."""
    if isinstance(step, UserStep):
        name, settings = step.target, step.options
    else:
        name, settings = step.name, step.model_dump(mode="json", exclude_defaults=True)
    return {name: settings} if settings else name


Step = Annotated[Operator, PlainValidator(parse_step), PlainSerializer(spell_step)]
Steps = Annotated[tuple[Step, ...], Field(max_length=MAX_STEPS)]

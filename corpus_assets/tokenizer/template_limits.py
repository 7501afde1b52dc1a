"""Runs a Jinja template under limits on its work and on the size of its values, which Jinja's sandbox lacks.

Work is counted in steps and not in seconds, so that a template is refused on every machine or on none.
"""

import re
from collections.abc import Callable, Iterator, Sequence
from contextvars import ContextVar
from functools import wraps
from typing import Any, cast

from jinja2 import Template, nodes
from jinja2.runtime import Context
from jinja2.sandbox import ImmutableSandboxedEnvironment
from jinja2.visitor import NodeTransformer

from corpus_assets.errors import CorpusError

FREE_STEPS, STEPS_PER_CHAR = 1_000_000, 10
FREE_CHARS, MAX_GROWTH = 10_000_000, 50
_CHARS_PER_STEP = 256  # copying text is quick
_ITEM_CHARS = 64  # what an item of a list or a dict counts as, besides its text
_CALL_STEPS = 10
_MAX_INTEGER_BITS = 16_384
_COLLECTIONS = (list, tuple, dict, range)
_QUICK_FILTERS = {"length", "count", "first", "last", "default", "d"}  # these do not go through their subject


class RunawayTemplate(CorpusError):
    """A chat template has passed a limit. That stops the build, since the next chat would cost as much again."""


def _runaway(fault: str) -> RunawayTemplate:
    return RunawayTemplate(
        f"the tokenizer's chat template {fault} for one chat; correct it, or give chat a template such as "
        "'{role}: {content}'"
    )


class _Meter:
    """Counts the work of one rendering. The limits grow with the input, which is measured only if that matters."""

    def __init__(self, given: dict[str, Any]) -> None:
        self._unmeasured: dict[str, Any] | None = given
        self._most_steps, self._most_chars = FREE_STEPS, FREE_CHARS
        self._steps = self.written_chars = 0
        self._measured: dict[int, tuple[Any, int]] = {}  # by id. Holding each value keeps its id from being reused

    def _allow_for_input(self) -> None:
        if self._unmeasured is not None:
            size, self._unmeasured = sum(_sizes(self._unmeasured)), None
            self._most_steps += STEPS_PER_CHAR * size
            self._most_chars += MAX_GROWTH * size

    def spend(self, steps: int) -> None:
        self._steps += steps
        if self._steps > self._most_steps:
            self._allow_for_input()
            if self._steps > self._most_steps:
                raise _runaway(f"takes more than {self._most_steps:,} steps")

    def require_room(self, chars: int) -> None:
        if chars > self._most_chars:
            self._allow_for_input()
            if chars > self._most_chars:
                raise _runaway(f"builds more than {self._most_chars:,} characters")

    def size_of(self, value: Any) -> int:
        """Measure a value, and charge for that only once, because templates grow lists one message at a time."""
        if not isinstance(value, list | tuple | dict):
            return _own_size(value)
        if id(value) not in self._measured:
            total = 0
            for size in _sizes(value):
                total += size
                self.require_room(total)
                self.spend(1)
            self._measured[id(value)] = value, total
        return self._measured[id(value)][1]


_METER: ContextVar[_Meter] = ContextVar("meter")


def _sizes(value: Any) -> Iterator[int]:
    """Yield the size in characters of a value and of everything within it, as often as it occurs."""
    pending = [value]
    while pending:
        value = pending.pop()
        if isinstance(value, dict):
            pending += [*value, *value.values()]
        elif isinstance(value, list | tuple):
            pending += value
        yield _own_size(value)


def _own_size(value: Any) -> int:
    return _ITEM_CHARS + (len(value) if isinstance(value, str | bytes) else 0)


def _built(value: Any) -> Any:
    """Charge for a value that the template has just made, and return it."""
    meter = _METER.get()
    if isinstance(value, str):
        meter.require_room(len(value))
        meter.spend(1 + len(value) // _CHARS_PER_STEP)
    elif isinstance(value, int):
        _require_small(value.bit_length())
    elif isinstance(value, list | tuple):
        meter.spend(len(value))
        meter.require_room(sum(map(meter.size_of, value)))
    else:
        meter.size_of(value)
    return value


def _require_small(bits: int) -> None:
    if bits > _MAX_INTEGER_BITS:
        raise _runaway(f"computes a number of more than {_MAX_INTEGER_BITS:,} bits")


def _scanned(value: Any) -> Any:
    """Charge for one pass over a value, and return it."""
    if isinstance(value, str):
        _METER.get().spend(1 + len(value) // _CHARS_PER_STEP)
    elif isinstance(value, _COLLECTIONS):
        _METER.get().spend(len(value))
    return value


def _looped(value: Any) -> Any:
    """Charge for a loop before it starts. A lazy sequence was charged for by the filter that made it."""
    _METER.get().spend(1 + len(value) if hasattr(value, "__len__") else 1)
    return value


def _written(value: Any) -> Any:
    """Charge for output, whether it goes into the result or into the buffer of a macro, and return it."""
    meter = _METER.get()
    meter.written_chars += 1 + len(value if isinstance(value, str) else str(value))
    meter.require_room(meter.written_chars)
    meter.spend(1)
    return value


def _added_chars(name: str, subject: Any, arguments: Sequence[Any]) -> int:
    """Estimate what a filter or method will add to its subject, if one call of it can exhaust the memory."""
    counts = [argument for argument in arguments if isinstance(argument, int)]
    texts = [argument for argument in arguments if isinstance(argument, str)]
    count, longest = max(counts, default=0), max(map(len, texts), default=0)
    match name:
        case "center" | "ljust" | "rjust" | "zfill" | "round" | "to_bytes":
            return count
        case "batch" | "slice":
            return count * _ITEM_CHARS
        case "replace" if len(texts) > 1:
            return str(subject).count(texts[0]) * len(texts[1])
        case "join":
            return longest * len(subject) if hasattr(subject, "__len__") else 0
        case "indent" | "expandtabs":
            return max(count, longest) * (1 + str(subject).count("\n" if name == "indent" else "\t"))
        case "tojson" if count or longest:
            return max(count, longest) * sum(1 for _ in _sizes(subject))
        case "wordwrap":
            return longest * len(str(subject))
        case "format" | "format_map":
            fields = re.findall(r"%[-+ #.*\d]*|\{[^{}]*\{?", str(subject))
            widths = sum(int(digits[:20]) for field in fields for digits in re.findall(r"\d+", field))
            return widths + count * sum(field.endswith("{") or "*" in field for field in fields)
    return 0


def _limited_filter(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """Wrap a filter so that it is charged for. It fails outside a rendering, so Jinja cannot run it in compiling."""

    @wraps(function)
    def limited(*arguments: Any, **options: Any) -> Any:
        # Jinja passes some filters its context or its environment before their subject.
        at = int(isinstance(arguments[0], Context | nodes.EvalContext | LimitedEnvironment))
        subject = _scanned(arguments[at])
        if name == "join" and isinstance(subject, Iterator):
            subject = list(subject)
        if rest := [*arguments[at + 1 :], *options.values()]:
            _METER.get().require_room(_added_chars(name, subject, rest))
        return _built(function(*arguments[:at], subject, *arguments[at + 1 :], **options))

    return limited


class _Metering(NodeTransformer):
    """Passes the values that the sandbox has no hook for through the functions that charge for them."""

    def generic_visit(self, node: nodes.Node, *args: Any, **kwargs: Any) -> nodes.Node:
        node = super().generic_visit(node)
        match node:
            case nodes.For():
                node.iter = _through(_looped, cast(nodes.Expr, node.iter))
            case nodes.Output():
                node.nodes = [_through(_written, child) for child in node.nodes]
            case nodes.Operand(op="in" | "notin"):
                node.expr = _through(_scanned, node.expr)
            case nodes.Getitem(arg=nodes.Slice()):
                return _through(_scanned, node)
            case nodes.Concat() | nodes.List() | nodes.Dict() | nodes.Tuple(ctx="load"):
                return _through(_built, node)
        return node


def _through(function: Callable[[Any], Any], node: nodes.Expr) -> nodes.Filter:
    return nodes.Filter(node, function.__name__, [], [], None, None, lineno=node.lineno)


class LimitedEnvironment(ImmutableSandboxedEnvironment):
    """Compiles templates that count their work. Render them with `render_limited`."""

    intercepted_binops = frozenset(["+", "*", "**", "%"])

    def __init__(self, filters: dict[str, Callable[..., Any]], **options: Any) -> None:
        super().__init__(**options)
        del self.globals["lipsum"], self.filters["random"]  # builds must repeat
        for name, function in (self.filters | filters).items():
            self.filters[name] = function if name in _QUICK_FILTERS else _limited_filter(name, function)
        self.filters.update({function.__name__: function for function in (_built, _scanned, _looped, _written)})

    def limited_template(self, parsed: nodes.Template, functions: dict[str, Any]) -> Template:
        """Compile a template that may call these functions."""
        return self.from_string(_Metering().visit(parsed).set_environment(self), functions)

    def call_binop(self, context: Context, operator: str, left: Any, right: Any) -> Any:
        if operator == "*":
            for repeated, count in [(left, right), (right, left)]:
                if isinstance(count, int) and isinstance(repeated, str | bytes | list | tuple):
                    item_chars = _ITEM_CHARS if isinstance(repeated, list | tuple) else 1
                    _METER.get().require_room(len(repeated) * count * item_chars)
        elif operator == "**" and isinstance(left, int) and isinstance(right, int):
            _require_small((left.bit_length() - 1) * right)
        elif operator == "%" and isinstance(left, str):
            _METER.get().require_room(_added_chars("format", left, right if isinstance(right, tuple) else [right]))
        return _built(self.binop_table[operator](left, right))

    def call(self, context: Context, function: Any, /, *arguments: Any, **options: Any) -> Any:  # type: ignore[override]
        meter = _METER.get()
        meter.spend(_CALL_STEPS)
        method = getattr(function, "__wrapped__", function)  # the sandbox wraps `str.format`
        if isinstance(owner := getattr(method, "__self__", None), str | bytes | int):
            subject, rest = _scanned(owner), [*arguments, *options.values()]
            if method.__name__ == "join" and arguments:
                subject, rest = list(arguments[0]), [owner]
                arguments = (subject, *arguments[1:])
            meter.require_room(_added_chars(method.__name__, subject, rest))
        return _built(super().call(context, function, *arguments, **options))


def render_limited(template: Template, given: dict[str, Any]) -> str:
    """Render a template of a `LimitedEnvironment`. Raise RunawayTemplate if it passes a limit."""
    token = _METER.set(_Meter(given))
    try:
        return template.render(given)
    finally:
        _METER.reset(token)

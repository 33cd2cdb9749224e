"""Makes flags of the engine's option models, so that each option is declared once."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from functools import wraps
from typing import Annotated, Any, NamedTuple, get_args, get_origin

from pydantic.fields import FieldInfo
from typer import BadParameter, Option

from coversieve.errors import InputError
from coversieve.options import (
    REJECTOR_OPTIONS,
    FilterOptions,
    Options,
    amount_of,
    checked,
    default_rejectors,
)

_UNITS = {
    "duration": "SECONDS",
    "start": "SECONDS",
    "end": "SECONDS",
    "tempo": "BPM",
    "rate": "HZ",
    "pitch": "NOTE",
    "loss": "P",
    "by": "WHAT",
    "vector": "FILE",
}


class Flags:
    """Marks a parameter, as in `Annotated[MatchOptions, Flags("top")]`. With no names: all."""

    def __init__(self, *names: str, from_environment: bool = False) -> None:
        self.names = names
        self.from_environment = from_environment


class _Flag(NamedTuple):
    name: str
    field: str
    info: FieldInfo
    rejector: str | None = None


@contextmanager
def as_usage() -> Iterator[None]:
    """Faulty options are wrong usage, not a failure."""
    try:
        yield
    except InputError as error:
        raise BadParameter(str(error)) from None


def with_flags(command: Callable[..., None]) -> Callable[..., None]:
    """The command as Typer should see it. It is called with checked models."""
    parameters, models = [], {}
    for name, parameter in inspect.signature(command).parameters.items():
        if isinstance(mark := getattr(parameter.annotation, "__metadata__", [None])[0], Flags):
            model = get_args(parameter.annotation)[0]
            flags = list(_flags_of(model, mark))
            parameters += [_parameter(flag, mark) for flag in flags]
            models[name] = model, flags
        else:
            parameters.append(parameter.replace(kind=parameter.KEYWORD_ONLY))

    @wraps(command)
    def run(**values: Any) -> None:
        for name, (model, flags) in models.items():
            given = [(flag, values.pop(flag.name)) for flag in flags]
            with as_usage():
                values[name] = checked(model, _fields(given))
        command(**values)

    run.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    run.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return run


def _flags_of(model: type[Options], mark: Flags) -> Iterator[_Flag]:
    for field in mark.names or model.model_fields:
        if field == "rejectors":
            yield from _rejector_flags()
        else:
            yield _Flag(field, field, model.model_fields[field])


def _rejector_flags() -> Iterator[_Flag]:
    """`--chroma` is the rejector's amount. Its other options take its name only where needed."""
    taken = {"keep"}
    for rejector, options in REJECTOR_OPTIONS.items():
        for field, info in options.model_fields.items():
            name = f"{rejector}_{field}" if field in taken else field
            yield _Flag(rejector if field == amount_of(options) else name, field, info, rejector)
            taken.add(field)


def _fields(values: list[tuple[_Flag, Any]]) -> dict[str, Any]:
    given = [(flag, value) for flag, value in values if value is not None and value is not False]
    fields = {flag.field: value for flag, value in given if not flag.rejector}
    fields |= {name: _filter(fields[name]) for name in FilterOptions.model_fields if name in fields}
    rejectors: dict[str | None, dict[str, Any]] = {}
    if rule := fields.get("rule"):
        fields["rule"] = int(rule) if rule.isdecimal() else rule
        # Only an amount names a rejector. With none, the other flags adjust the rule's own.
        if not any(flag.name == flag.rejector or flag.field == "keep" for flag, _ in given):
            rejectors = {name: {} for name in default_rejectors(fields["rule"]).chosen()}
    for flag, value in given:
        if flag.rejector:
            rejectors.setdefault(flag.rejector, {})[flag.field] = value
    return fields | ({"rejectors": rejectors} if rejectors else {})


def _filter(conditions: list[str]) -> dict[str, list[str]]:
    named: dict[str, list[str]] = {}
    for condition in conditions:
        field, equals, value = condition.partition("=")
        if not equals:
            raise InputError(f"Write the filter {condition!r} as FIELD=VALUE.")
        named.setdefault(field, []).append(value)
    return named


def _parameter(flag: _Flag, mark: Flags) -> inspect.Parameter:
    allowed = list(_allowed(flag.info.annotation))
    choices = [each for each in allowed if isinstance(each, str)]
    kind = str if choices else allowed[0]
    about = [f"For {flag.rejector}:"] if flag.rejector else []
    about.append(str(flag.info.description).replace("`", ""))
    if choices:
        about.append(f"[{'|'.join([*choices, *(['N'] if int in allowed else [])])}]")
    if flag.info.default:
        about.append(f"[default: {flag.info.default}]")
    noun = flag.field.rpartition("_")[2]
    metavar = {bool: None, int: "N"}.get(kind, _UNITS.get(noun, noun.upper()))
    if flag.field in FilterOptions.model_fields:
        kind, metavar = list[str], "FIELD=VALUE"
        about.append("Repeat it for more.")
    option = Option(
        f"--{flag.name.replace('_', '-')}",
        metavar=metavar,
        envvar=f"COVERSIEVE_{flag.name.upper()}" if mark.from_environment else None,
        help=" ".join(about),
    )
    annotation = Annotated[kind | None, option]  # type: ignore[valid-type]
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(flag.name, keyword, default=None, annotation=annotation)


def _allowed(annotation: Any) -> Iterator[Any]:
    """The plain types and the fixed words that an annotation takes."""
    if get_origin(annotation) is Annotated:
        yield from _allowed(get_args(annotation)[0])
    elif get_args(annotation):
        for part in get_args(annotation):
            yield from _allowed(part)
    elif isinstance(annotation, type) and issubclass(annotation, StrEnum):
        yield from annotation
    elif annotation is not type(None):
        yield annotation

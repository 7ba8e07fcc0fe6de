"""Flags, ``TICKWISE_*`` variables and ``--config``, all derived from settings structs."""

import functools
import math
import os
import pkgutil
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from difflib import get_close_matches
from pathlib import Path
from typing import Any, NamedTuple, get_args

import click
import msgspec
from msgspec import inspect

from tickwise.cli.outputs import FILE
from tickwise_streamer.errors import InputError

# One configuration file may serve every command, so it may name a field of any of these.
ALL_SETTINGS = (
    "tickwise_streamer.settings:SourceSettings",
    "tickwise_learner.settings:LearnerSettings",
    "tickwise_pricer.settings:PricerSettings",
    "tickwise_pricer.smile.settings:SearchSettings",
    "tickwise_pricer.quotes.settings:QuoteSettings",
    "tickwise.service.settings:BusSettings",
    "tickwise.service.settings:StoreSettings",
    "tickwise.service.settings:RunnerSettings",
    "tickwise.service.settings:WatchSettings",
    "tickwise_infra.http.settings:HttpSettings",
)
Given = dict[str, Any]

json_option = click.option("--json", "as_json", is_flag=True, help="Print one estimate a line.")
history_option = click.option(
    "--history", metavar="FILE", help="Earlier prices, learned before each symbol's first tick."
)


class Setting(NamedTuple):
    """One field of a settings struct."""

    name: str
    annotation: Any
    default: Any
    description: str
    shapes: tuple[inspect.Type, ...]
    reader: str | None
    """For a setting given as a file, the ``module:function`` that reads its value from a path."""

    @property
    def flag(self) -> str:
        return "--" + self.name.replace("_", "-")

    def takes(self, *shapes: type[inspect.Type]) -> bool:
        return any(isinstance(shape, shapes) for shape in self.shapes)

    def parse(self, value: Any) -> Any:
        """Convert a user's text, or a value from a configuration file, to the field's type."""
        try:
            if isinstance(value, str):
                if self.reader and value.lower() != "null":
                    return pkgutil.resolve_name(self.reader)(value)
                value = self._split(value)
            if isinstance(value, float) and not math.isfinite(value):
                raise InputError(f"Bad value for {self.name}: {value} is not a finite number.")
            return msgspec.convert(value, self.annotation, strict=False)
        except msgspec.DecodeError as error:
            choices = f" Choose from {', '.join(self.choices)}." if self.choices else ""
            raise InputError(f"Bad value for {self.name}: {error}.{choices}") from error

    @property
    def choices(self) -> list[str]:
        literals = [shape for shape in self.shapes if isinstance(shape, inspect.LiteralType)]
        return [str(value) for literal in literals for value in literal.values]

    def _split(self, text: str) -> Any:
        if text.lower() == "null" and self.takes(inspect.NoneType):
            return None
        if self.takes(inspect.FloatType):
            with suppress(ValueError):
                return float(text)
        is_list = self.takes(inspect.CollectionType, inspect.TupleType)
        is_table = self.takes(inspect.DictType, inspect.StructType)
        if (is_list or is_table) and text.startswith(("[", "{")):
            return msgspec.json.decode(text)
        parts = [part.strip() for part in text.split(",") if part.strip()]
        if is_table and "=" in text:
            return {key: value for key, _, value in (part.partition("=") for part in parts)}
        is_scalar = self.takes(inspect.StrType) and len(parts) == 1
        return parts if is_list and not is_scalar else text


@functools.cache
def settings_of(struct: type[msgspec.Struct]) -> dict[str, Setting]:
    return {field.name: _setting(field) for field in msgspec.structs.fields(struct)}


def _setting(field: msgspec.structs.FieldInfo) -> Setting:
    metas = [meta for meta in get_args(field.type) if isinstance(meta, msgspec.Meta)]
    shape = _bare(inspect.type_info(field.type))
    shapes = shape.types if isinstance(shape, inspect.UnionType) else (shape,)
    has_factory = field.default_factory is not msgspec.NODEFAULT
    return Setting(
        field.name,
        field.type,
        field.default_factory() if has_factory else field.default,
        " ".join(meta.description for meta in metas if meta.description),
        tuple(map(_bare, shapes)),
        next((meta.extra.get("reader") for meta in metas if meta.extra), None),
    )


def _bare(shape: inspect.Type) -> inspect.Type:
    return shape.type if isinstance(shape, inspect.Metadata) else shape


def check_known(names: Iterable[str], known: Iterable[str], where: str = "") -> None:
    known = list(known)
    for name in names:
        if name not in known:
            close = get_close_matches(name, known, n=1)
            cure = f"Did you mean {close[0]}?" if close else "See --help for the settings."
            raise InputError(f"{where}Unknown setting {name!r}. {cure}")


def with_settings(
    **structs: type[msgspec.Struct],
) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    """Give a command a flag for each field of ``structs``.

    Under each keyword the command gets a dict of the settings that the user gave, converted to
    their types, so that it can tell them from defaults. A field of two structs has one flag.
    """
    flags = {
        name: field for struct in structs.values() for name, field in settings_of(struct).items()
    }

    def decorate(command: Callable[..., Any]) -> Callable[..., Any]:
        @functools.wraps(command)
        def gather(config: Path | None, **arguments: Any) -> Any:
            values = _read_config(config, flags) if config else {}
            for name in flags:
                flag, variable = arguments.pop(name), os.environ.get(f"TICKWISE_{name.upper()}")
                if flag is not None or variable:
                    values[name] = variable if flag is None else flag
            for keyword, struct in structs.items():
                arguments[keyword] = parse_settings(struct, values)
            return command(**arguments)

        decorated = click.option(
            "--config",
            type=FILE,
            envvar="TICKWISE_CONFIG",
            help="A TOML or JSON file of settings. Flags, then TICKWISE_* variables, overrule it.",
        )(gather)
        for setting in reversed(flags.values()):
            decorated = _option(setting)(decorated)
        return decorated

    return decorate


def parse_settings(struct: type[msgspec.Struct], values: Mapping[str, Any]) -> Given:
    """Those of ``values`` that are fields of ``struct``, converted to their types."""
    fields = settings_of(struct)
    return {name: fields[name].parse(value) for name, value in values.items() if name in fields}


def shown_default(setting: Setting) -> str:
    default = setting.default
    if default is None or default is msgspec.NODEFAULT or isinstance(default, dict):
        return ""
    if isinstance(default, list | tuple):
        return ",".join(map(str, default))
    return str(default).lower() if isinstance(default, bool) else str(default)


def _option(setting: Setting) -> Callable[[Any], Any]:
    default = shown_default(setting)
    text = f"{setting.description}  [default: {default}]" if default else setting.description
    if setting.takes(inspect.BoolType):
        switch = f"{setting.flag}/--no-{setting.flag[2:]}"
        return click.option(switch, setting.name, default=None, help=text)
    metavar = "FILE" if setting.reader else "|".join(setting.choices) or "VALUE"
    return click.option(setting.flag, setting.name, metavar=metavar, help=text)


def _read_config(path: Path, flags: Mapping[str, Setting]) -> Given:
    decode = msgspec.json.decode if path.suffix.lower() == ".json" else msgspec.toml.decode
    try:
        table = decode(path.read_bytes(), type=dict[str, Any])
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        raise InputError(f"{path} is not a TOML or JSON table of settings: {error}.") from error
    values = {name.replace("-", "_"): value for name, value in table.items()}
    others = [name for home in ALL_SETTINGS for name in settings_of(pkgutil.resolve_name(home))]
    check_known(values, [*flags, *others], f"{path}: ")
    return values

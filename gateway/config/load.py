"""Reads the config file, and words its errors so that they name the key and the fix."""

import os
import re
import tomllib
from collections.abc import Iterable
from datetime import tzinfo
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from zoneinfo import ZoneInfo, available_timezones

import msgspec
from msgspec import inspect

from gateway.config import Config
from gateway.config.base import Secret
from gateway.errors import InputError

MAX_TOML_BYTES = 4_000_000

Shape = TypeVar("Shape")


def load_config(path: Path) -> Config:
    config = load_toml(path, Config)
    return msgspec.structs.replace(config, data_dir=path.parent.resolve() / config.data_dir)


def load_toml(path: Path, shape: type[Shape]) -> Shape:
    """Read a TOML file into sections. Paths in it are relative to its folder."""
    try:
        with path.open("rb") as file:
            content = file.read(MAX_TOML_BYTES + 1)
        if len(content) > MAX_TOML_BYTES:
            raise InputError(f"it is over the limit of {MAX_TOML_BYTES:,} bytes")
        table = tomllib.loads(content.decode("utf-8-sig"))
        table = _with_known_keys(table, inspect.type_info(shape), "")
        return msgspec.convert(table, shape, dec_hook=partial(_decode, path.parent.resolve()))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: it is not UTF-8 text; save it as UTF-8") from None
    except RecursionError:
        raise InputError(f"{path}: it is nested too deeply") from None
    except (msgspec.ValidationError, ValueError) as error:
        raise InputError(f"{path}: {_reworded(str(error))}") from None


def did_you_mean(word: str, known: Iterable[str]) -> str:
    """The advice that follows a word that is not among `known`."""
    known = sorted(known)
    if nearest := get_close_matches(word, known, n=1, cutoff=0.5):
        return f"did you mean {nearest[0]!r}?"
    return f"use one of: {', '.join(known[:20])}"


def time_zone(name: str) -> tzinfo:
    """An IANA zone, in any letter case."""
    names = {known.casefold(): known for known in available_timezones()}
    if name.casefold() not in names:
        raise InputError(f"unknown time zone {name!r}; {did_you_mean(name, names.values())}")
    return ZoneInfo(names[name.casefold()])


def _with_known_keys(value: Any, kind: inspect.Type, where: str) -> Any:
    """Lower-case the keys of every section, and refuse any that the section lacks."""
    match kind, value:
        case inspect.UnionType(types=options), _:
            for option in options:
                value = _with_known_keys(value, option, where)
        case inspect.Metadata(type=inner), _:
            return _with_known_keys(value, inner, where)
        case inspect.CollectionType(item_type=inner), list():
            return [_with_known_keys(item, inner, f"{where}[{n}]") for n, item in enumerate(value)]
        case inspect.DictType(value_type=inner), dict():
            return {
                key: _with_known_keys(item, inner, f"{where}.{key}") for key, item in value.items()
            }
        case inspect.StructType(fields=fields), dict():
            return _section(value, {field.encode_name: field.type for field in fields}, where)
    return value


def _section(table: dict[str, Any], kinds: dict[str, inspect.Type], where: str) -> dict[str, Any]:
    section = {}
    for written, value in table.items():
        key, path = written.lower(), f"{where}.{written}".lstrip(".")
        if key not in kinds:
            raise InputError(f"unknown key {path}; {did_you_mean(key, kinds)}")
        if key in section:
            raise InputError(f"the key {path} is given twice")
        section[key] = _with_known_keys(value, kinds[key], path)
    return section


def _decode(folder: Path, kind: type, value: Any) -> Any:
    if not isinstance(value, str):
        raise InputError("expected text in quotes")
    if kind is Path:
        return folder / Path(value).expanduser()
    if kind is tzinfo:
        return time_zone(value)
    return Secret(_secret_text(value, folder))


def _secret_text(written: str, folder: Path) -> str:
    source, _, name = written.partition(":")
    if source == "file":
        return (folder / os.path.expandvars(name)).read_text(encoding="utf-8-sig").strip()
    if source == "env" and name not in os.environ:
        raise InputError(f"the environment variable {name} is not set")
    return os.environ[name] if source == "env" else written


def _reworded(message: str) -> str:
    message = re.sub(r"Object missing required field `(.*?)`", r"add the key \1", message)
    return re.sub(r"(?s)(.*) - at `\$\.(.*)`", r"\2: \1", message)

"""Frozen dataclasses from their JSON form, which `dataclasses.asdict` gives."""

import math
from dataclasses import is_dataclass
from functools import cache
from types import UnionType
from typing import Any, get_args, get_origin, get_type_hints

_fields_of = cache(get_type_hints)


def from_data[Kind](kind: type[Kind], data: Any) -> Kind:
    """Raises TypeError if any value is not of its field's type, since the data may come from a stranger's file."""
    built: Kind = _build(kind, data)
    return built


def _build(kind: Any, data: Any) -> Any:
    if isinstance(kind, UnionType):
        return None if data is None else _build(get_args(kind)[0], data)
    if get_origin(kind) is tuple and isinstance(data, list | tuple):
        return tuple(_build(get_args(kind)[0], item) for item in data)
    if isinstance(kind, type) and is_dataclass(kind) and isinstance(data, dict):
        fields = _fields_of(kind)
        return kind(**{name: _build(fields[name], value) for name, value in data.items() if name in fields})
    if kind is float and type(data) in (int, float) and math.isfinite(data):
        return float(data)
    if kind in (int, bool) and type(data) is kind and abs(data) < 2**63:
        return data
    # Neither a database nor UTF-8 can hold a NUL or half of a surrogate pair.
    if kind is str and type(data) is str and not any(c == "\0" or "\ud800" <= c <= "\udfff" for c in data):
        return data
    raise TypeError(f"{data!r:.40} is not of type {kind}")

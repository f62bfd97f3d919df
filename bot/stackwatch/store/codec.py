"""Records as versioned JSON."""

import json
from collections.abc import Callable
from contextlib import suppress
from functools import cache, lru_cache
from typing import Any, TypeVar

import structlog
from pydantic import TypeAdapter, ValidationError

from stackwatch.model.errors import UnreadableRecord
from stackwatch.store.migrations import format_of, migrated, newest_format
from stackwatch.store.newer_fields import carry_over

T = TypeVar("T")

PREFIX = "stackwatch:"

_adapter: Callable[[Any], TypeAdapter[Any]] = cache(TypeAdapter)


def encode(shape: type[T], value: T, over: bytes | str | None = None) -> bytes:
    """Write a record. `over` is the one that it replaces, whose fields from a newer release are kept."""
    adapter = _adapter(shape)
    data = adapter.dump_json(value)
    if over and (before := _with_newer_fields(shape, over)):
        data = json.dumps(carry_over(*before, json.loads(data)), separators=(",", ":")).encode()
    return b'{"format":%d,"data":%s}' % (format_of(shape), data)


def decode(shape: type[T], stored: bytes | str, name: str) -> T:
    """Read a record of this or an earlier format. `name` is for the error."""
    try:
        value: T = _adapter(shape).validate_python(_data(shape, stored, name))
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        kinds = {one["type"] for one in error.errors()} if isinstance(error, ValidationError) else set()
        if kinds & {"enum", "literal_error"}:
            raise _newer(name, "it holds a value that this one does not know") from None
        raise UnreadableRecord(
            f"The record {name} is damaged, so it is left alone. Restore it from an export, or delete it."
        ) from error
    return value


def decode_if_readable(shape: type[T], stored: bytes | str | None, name: str) -> T | None:
    """Read a record that may be missing. One that cannot be read is logged, and stops no work on the others."""
    try:
        return decode(shape, stored, name) if stored else None
    except UnreadableRecord as problem:
        report_unreadable(problem)
        return None


def _data(shape: Any, stored: bytes | str, name: str) -> Any:
    record = json.loads(stored)
    if record["format"] > newest_format():
        raise _newer(name, f"format {record['format']}")
    return migrated(shape, record["data"], record["format"])


def _newer(name: str, sign: str) -> UnreadableRecord:
    return UnreadableRecord(
        f"The record {name} was written by a newer Stackwatch ({sign}), so it is left alone. Upgrade this one."
    )


def _with_newer_fields(shape: Any, stored: bytes | str) -> tuple[Any, Any] | None:
    """A stored record's JSON, and the part of it that we know. None if we know all of it, or cannot read it."""
    adapter = _adapter(shape)
    with suppress(ValueError, LookupError, TypeError, AttributeError, UnreadableRecord):
        data = _data(shape, stored, "")
        try:
            adapter.validate_python(data, extra="forbid")
        except ValidationError:
            return data, json.loads(adapter.dump_json(adapter.validate_python(data)))
    return None


def text(stored: bytes | str) -> str:
    return stored.decode() if isinstance(stored, bytes) else stored


def report_unreadable(problem: UnreadableRecord) -> None:
    _log_once(str(problem))


@lru_cache(maxsize=1000)
def _log_once(problem: str) -> None:
    structlog.get_logger().error("unreadable record", problem=problem)

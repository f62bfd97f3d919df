"""The bot's own log: one stream on stderr, for our events and the libraries' alike, without secrets."""

import logging
import re
import sys
from collections.abc import Callable, Iterable
from time import monotonic
from typing import Any

import structlog
from redis.exceptions import RedisError
from structlog.typing import EventDict, Processor, WrappedLogger

from stackwatch_adapters.settings import Settings

MASK = "***"
OUR_LOGGERS = ("stackwatch", "stackwatch_adapters")

# What no setting lists: tokens minted while we run, and URLs that are themselves a credential.
# Each keeps its first group, and loses the rest.
SECRET_SHAPES = tuple(
    re.compile(shape)
    for shape in (
        r"(://[^/\s:@]*:)[^/\s]+(?=@)",
        r"(?i)([?&;](?:[\w-]{0,30}(?:signature|token|credential)|sig|jwt|ticket|password)=)[^&\s'\"]+",
        r"(hooks\.slack(?:-gov)?\.com/)[^\s'\"]+",
        r"(/(?:webhooks|interactions)/\d+/)[\w.-]+",
        r"\b(Bearer |Bot )[\w.~+/=-]{20,}",
        r"\b(gh[opsur]_|github_pat_|xox[a-z]-|xapp-)[\w.-]{16,}",
    )
)


def configure_logging(settings: Settings, *, quiet: bool = False) -> None:
    """`quiet` leaves only warnings and errors, as one-shot commands want, unless the level is debug."""
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    if quiet and level == logging.INFO:
        level = logging.WARNING

    stamps: list[Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.stdlib.add_logger_name,
        structlog.stdlib.PositionalArgumentsFormatter(),
    ]
    if not quiet:
        stamps.append(structlog.processors.TimeStamper(fmt="iso", utc=True))
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            *stamps,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
        wrapper_class=structlog.stdlib.BoundLogger,
    )

    handler = logging.StreamHandler(sys.stderr)
    handler.addFilter(_RedisFailures())
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=stamps,
            processors=[
                structlog.stdlib.ProcessorFormatter.remove_processors_meta,
                structlog.processors.format_exc_info,
                _masking(masker(settings.secrets())),
                _renderer(settings),
            ],
        )
    )
    # Libraries stay at warnings even for debug: below that they log each task, and whole payloads.
    logging.basicConfig(handlers=[handler], level=max(level, logging.WARNING), force=True)
    for name in OUR_LOGGERS:
        logging.getLogger(name).setLevel(level)
    logging.captureWarnings(True)
    logging.raiseExceptions = False  # Its report of a bad call would print the arguments unmasked.
    sys.excepthook = _log_crash


class _RedisFailures(logging.Filter):
    """While Redis refuses it, Docket logs a traceback for every try. One line a minute says as much."""

    _next_at = 0.0

    def filter(self, record: logging.LogRecord) -> bool:
        error = record.exc_info[1] if record.exc_info else None
        while isinstance(error, ExceptionGroup):
            error = error.exceptions[0]
        if not (record.name.startswith("docket") and isinstance(error, RedisError)):
            return True
        if monotonic() < self._next_at:
            return False
        self._next_at = monotonic() + 60
        record.msg, record.args, record.exc_info = "Redis fails the scheduler: %s", (str(error),), None
        return True


def masker(secrets: Iterable[str]) -> Callable[[str], str]:
    """A function that hides these secrets, and anything shaped like one."""
    # A key is hidden line by line, and each line as `repr` spells it too, since errors quote their input.
    lines = {line for secret in secrets for line in secret.splitlines() if line.strip()}
    spellings = sorted(lines | {repr(line)[1:-1] for line in lines}, key=len, reverse=True)

    def mask(text: str) -> str:
        for spelling in spellings:
            text = text.replace(spelling, MASK)
        for shape in SECRET_SHAPES:
            text = shape.sub(rf"\g<1>{MASK}", text)
        return text

    return mask


def _masking(mask: Callable[[str], str]) -> Processor:
    def masked(value: Any) -> Any:
        if value is None or isinstance(value, int | float):
            return value
        if isinstance(value, dict):
            return {mask(str(key)): masked(item) for key, item in value.items()}
        if isinstance(value, list | tuple | set | frozenset):
            return [masked(item) for item in value]
        return mask(repr(value) if isinstance(value, BaseException) else str(value))

    def process(_logger: WrappedLogger, _method: str, event: EventDict) -> EventDict:
        return {key: masked(value) for key, value in event.items()}

    return process


def _renderer(settings: Settings) -> Processor:
    if settings.log_format == "json":
        return structlog.processors.JSONRenderer()
    return structlog.dev.ConsoleRenderer(
        colors=False, pad_event_to=0, pad_level=False, exception_formatter=structlog.dev.plain_traceback
    )


def _log_crash(*exc_info: Any) -> None:
    logging.getLogger(__name__).critical("Stopped by an unexpected error", exc_info=exc_info)

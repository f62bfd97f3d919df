import json
import logging
import sys

import pytest
import structlog
from redis.exceptions import ReadOnlyError

from stackwatch_adapters.logs_setup import OUR_LOGGERS, configure_logging, masker
from stackwatch_adapters.settings import Settings


@pytest.fixture(autouse=True)
def restore_logging(monkeypatch):
    root = logging.getLogger()
    monkeypatch.setattr(root, "handlers", [])
    monkeypatch.setattr(sys, "excepthook", sys.excepthook)
    monkeypatch.setattr(logging, "raiseExceptions", True)
    level, config = root.level, structlog.get_config()
    yield
    root.setLevel(level)
    structlog.configure(**config)
    logging.captureWarnings(False)
    for name in OUR_LOGGERS:
        logging.getLogger(name).setLevel(logging.NOTSET)


def test_our_events_and_a_librarys_troubles_share_one_stream(capsys):
    configure_logging(Settings(log_format="json", log_level="debug"))
    structlog.get_logger("stackwatch.app").debug("refreshed", pr=2573)
    logging.getLogger("docket.worker").info("ran a task")
    logging.getLogger("discord.gateway").warning("heartbeat blocked for %d s", 10)

    out, err = capsys.readouterr()
    ours, theirs = map(json.loads, err.splitlines())
    assert out == ""
    assert (ours["event"], ours["pr"], ours["level"]) == ("refreshed", 2573, "debug")
    assert (theirs["event"], theirs["logger"]) == ("heartbeat blocked for 10 s", "discord.gateway")


def test_a_terminal_command_hears_only_of_trouble(capsys):
    configure_logging(Settings(), quiet=True)
    log = structlog.get_logger("stackwatch.app")
    log.info("routine")
    log.warning("trouble")
    assert capsys.readouterr().err == "[warning] trouble [stackwatch.app]\n"


@pytest.mark.parametrize("log_format", ["text", "json"])
def test_no_secret_reaches_the_log_by_any_road(capsys, pem, log_format):
    configure_logging(
        Settings(
            log_format=log_format,
            github_token="hunter2",
            github_webhook_secret='hunter3"é\\',
            github_app_id="1",
            github_app_private_key=pem,
            redis_url="redis://:hunter%404@localhost",
        )
    )
    log = structlog.get_logger("stackwatch.app")
    log.info("with hunter2", nested={"list": ['hunter3"é\\', b"hunter2"]}, key=pem)
    try:
        raise ValueError("hunter@4") from KeyError('hunter3"é\\')
    except ValueError as error:
        log.exception("ours", error=error)
        logging.getLogger("aiohttp.server").exception("theirs %r", pem)
        sys.excepthook(*sys.exc_info())

    err = capsys.readouterr().err
    assert err.count("ValueError: ***") == 3
    assert "hunter" not in err
    assert pem.splitlines()[3] not in err


@pytest.mark.parametrize(
    ("text", "masked"),
    [
        ("redis://user:p@ss@db:6379/0", "redis://user:***@db:6379/0"),
        ("https://blob.example/log?se=2026&sig=a%2Fb&sp=r", "https://blob.example/log?se=2026&sig=***&sp=r"),
        ("'https://s3.example/log?X-Amz-Signature=abc'", "'https://s3.example/log?X-Amz-Signature=***'"),
        ("wss://slack.example/link/?ticket=abc-1", "wss://slack.example/link/?ticket=***"),
        ("https://hooks.slack.com/commands/T1/2/abc", "https://hooks.slack.com/***"),
        ("/api/v10/webhooks/12/aW50.ZXJ/messages/@original", "/api/v10/webhooks/12/***/messages/@original"),
        (f"minted ghs_{'a1' * 20}.", "minted ghs_***"),
        (f"Authorization: Bearer {'eyJ.' * 9}", "Authorization: Bearer ***"),
        ("http://localhost:8080/repos/a/b?page=2", "http://localhost:8080/repos/a/b?page=2"),
    ],
)
def test_secrets_that_no_setting_lists_are_known_by_shape(text, masked):
    assert masker([])(text) == masked


def test_a_redis_that_keeps_refusing_the_scheduler_takes_one_line(capsys):
    configure_logging(Settings())
    refusal = ReadOnlyError("You can't write")
    for error in [refusal, ExceptionGroup("in a task group", [refusal])] * 25 + [ValueError("a bug")]:
        logging.getLogger("docket.worker").error("in the loop", exc_info=error)

    first, *rest = capsys.readouterr().err.splitlines()
    assert "Redis fails the scheduler: You can't write" in first
    assert "ValueError: a bug" in rest and "write" not in "".join(rest)

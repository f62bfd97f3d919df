"""What a PR's last push changed, in words."""

from stackwatch.model.message import Line
from stackwatch.model.report import Report
from stackwatch.model.text import commit_link, line


def since_line(report: Report) -> tuple[Line, ...]:
    """Count what the last push fixed and broke, of the failures that may be the stack's own."""
    if not (since := report.since_last_push):
        return ()
    counts = {
        "fixed": since.fixed,
        "new": since.new,
        "still there": since.same,
        "not tested again yet": since.untested,
    }
    said = ", ".join(f"{number} {what}" for what, number in counts.items() if number)
    return (line("Since ", commit_link(report.repo, since.head), f": {said}."),) if said else ()

"""The evidence for a verdict, in words."""

from typing import assert_never

from stackwatch.model import reasons
from stackwatch.model.github import Repo
from stackwatch.model.message import Line
from stackwatch.model.reasons import Reason, Where
from stackwatch.model.report import Cause
from stackwatch.model.text import code, commit_link, cut, joined, line, link, pull_link
from stackwatch.views.past import past_words

MOST_VERSIONS_NAMED = 3
DECLARED_BY = {
    "name": "its name",
    "issue": "an issue",
    "drci": "Dr. CI",
    "settings": "the repository's settings",
}
REMARKS = (reasons.StepAllowedToFail, reasons.InMergeQueue, reasons.VersionsMoved, reasons.DrCIDiffers)


def why_of(cause: Cause, repo: Repo | None) -> Line:
    """Word the reasons that decided the verdict."""
    deciding = [_words(one, repo) for one in cause.evidence if not isinstance(one, REMARKS)]
    return joined(deciding, " ") if deciding else cause.why


def moved_of(cause: Cause) -> Line | None:
    """Word the dependencies that moved, if any did."""
    return next(
        (_words(one, None) for one in cause.evidence if isinstance(one, reasons.VersionsMoved)), cause.moved
    )


def all_reasons(cause: Cause, repo: Repo | None) -> Line:
    """Word all the evidence, remarks included."""
    worded = [_words(one, repo) for one in cause.evidence]
    return joined(worded or [cause.why, cause.moved, cause.dissent], " ")


def _words(reason: Reason, repo: Repo | None) -> Line:  # noqa: C901 - One case for each reason.
    def pr(number: int) -> Line:
        return line(pull_link(repo, number))

    def cite(at: Where) -> Line:
        commit = pr(at.pull) if at.pull else line(f"{at.branch} at ", commit_link(repo, at.sha))
        return line(commit, line(" (", link("job", at.job_url), ")") if at.job else None)

    match reason:
        case reasons.NotJudgedYet():
            return line("The evidence is still being read.")
        case reasons.Cancelled():
            return line("Cancelled, and no newer run has taken its place.")
        case reasons.TimedOut():
            return line("GitHub stopped the job at its time limit, so it may hang.")
        case reasons.MarkedKnown(by, note, until):
            return line(f"Marked as known by {by}, until {until[:10]}", f": “{note}”." if note else ".")
        case reasons.NeverTested():
            return line("The job never got to test the code.")
        case reasons.DrCISays(section, never_tested):
            but = ", but its line shows that it never got to test the code" * never_tested
            return line(f"The log was not read. Dr. CI lists the job under {_quoted(section)}{but}.")
        case reasons.DrCIDiffers(section):
            return line(f"Dr. CI differs: it lists the job under {_quoted(section)}.")
        case reasons.SameLineOn(pull):
            return line(pr(pull), " has the same line.")
        case reasons.AlreadyOn(pull):
            return line("Already on ", pr(pull), ".")
        case reasons.NoResultOn(pulls):
            return line("No result on ", joined(map(pr, pulls)), ", so it may start there.")
        case reasons.PassedBelow(at, pull):
            return line("Passes on ", cite(at), ", and fails on ", pr(pull), ".")
        case reasons.AbsentBelow(at, pull, soft):
            return line(
                "Not seen on ", cite(at), ", and shows on " if soft else ", and fails on ", pr(pull), "."
            )
        case reasons.TestedAnew(pull):
            return line(pr(pull), " has been tested anew since, so a restack may cure it.")
        case reasons.ChangesFile(pull, file):
            return line("The job has no result below, but ", pr(pull), " changes ", code(file), ".")
        case reasons.AlsoOnTrunk(at):
            return line("Also on ", cite(at), ", which lacks this change.")
        case reasons.OutageOnTrunk(at):
            return line("The newest run on ", cite(at), " has it too.")
        case reasons.KnownFlake(at):
            failed = link("failed the same way", at.job_url)
            return line("A job ", failed, " on ", commit_link(repo, at.sha), ", and passed when re-run.")
        case reasons.DeclaredUnstable(by, url):
            return line("The job is declared unstable by ", link(DECLARED_BY[by], url), ".")
        case reasons.OnOtherPulls(others, branch):
            jobs = joined((link(one.sha[:7], one.job_url) for one in others), " and ")
            return line(
                "Other people's PRs fail the same way (",
                jobs,
                f"), and {branch} has not passed this job since.",
            )
        case reasons.BehindAnotherBreak(at):
            return line("On ", cite(at), " this test has another graph break, which may hide this one.")
        case reasons.NoMergeBase(branch):
            return line(f"The merge base with {branch} is not known, so nothing can be compared.")
        case reasons.RedWithoutError(at):
            return line("The job is red on ", cite(at), " too, but there is no error to compare.")
        case reasons.ResultNotRead(at):
            return line("The result on ", cite(at), " could not be read.")
        case reasons.MayHaveStopped(at):
            return line("The job is red on ", cite(at), ", and does not show whether it got this far.")
        case reasons.NoResultOnTrunk(branch):
            return line(f"This job has no result on {branch} to compare with.")
        case reasons.PassedOnLastPush(at, pull):
            earlier = link(at.sha[:7], at.job_url)
            return line("An earlier push to ", pr(pull), ", ", earlier, ", ran without it on the same base.")
        case reasons.AllowedToFail():
            return line("The job is allowed to fail: its run succeeded without it.")
        case reasons.StepAllowedToFail(title):
            return line("Another step was allowed to fail, and did: ", code(title), ".")
        case reasons.InMergeQueue():
            return line("It failed in the merge queue.")
        case reasons.AheadInQueue(sha, has_it):
            ending = "fails the same way." if has_it else "has no result, so it may be theirs."
            return line(
                "The try of the PRs ahead of it in the queue, ", commit_link(repo, sha), f", {ending}"
            )
        case reasons.FirstSeen():
            return _first_seen(reason, repo)
        case reasons.VersionsMoved(changes):
            named = ", ".join(
                f"{one.package} {one.good} → {one.bad}" for one in changes[:MOST_VERSIONS_NAMED]
            )
            more = len(changes[MOST_VERSIONS_NAMED:])
            return line(f"Dependencies moved since that run: {named}{f' and {more} more' * bool(more)}.")
        case (
            reasons.FlakedBefore()
            | reasons.FailedLately()
            | reasons.RedFor()
            | reasons.PassedOnRerun()
            | reasons.PassedOnSameCommit()
        ):
            return past_words(reason, repo)
        case reasons.Drift(package, good, bad):
            return line(f"{package} moved from {good} to {bad}, and the error points to it.")
        case reasons.RerunSettles(at):
            return line("Re-running the job on ", cite(at), " would settle it.")
        case reasons.FailsOtherwiseBelow(at, pull):
            return line(
                "On ", cite(at), " this test fails in another way. This error starts on ", pr(pull), "."
            )
        case reasons.FailsAlike(at, edited):
            how = "at code that has since been edited" if edited else "with other values or fewer times"
            return line("On ", cite(at), f" this test fails too, but {how}.")
        case reasons.MoreErrors(at, errors):
            lacks = code(cut(errors[0], 100)) if errors else "others"
            return line("On ", cite(at), " the job has this error too, but not ", lacks, ".")
        case reasons.LogCutShort(at):
            return line(
                "The job is red on ", cite(at), " too, and this log stops before they can be compared."
            )
        case reasons.InOtherTests(at):
            return line("On ", cite(at), " other tests have this error, and this one may not have run.")
        case reasons.WandersOnTrunk(runs, branch):
            jobs = joined((link(one.sha[:7], one.job_url) for one in runs), " and ")
            return line(f"On {branch} this error strikes other tests in each run (", jobs, ").")
        case reasons.FlakyOtherwise(at):
            failed = link("failed and then passed", at.job_url)
            return line(
                "This test ", failed, " on ", commit_link(repo, at.sha), ", but perhaps not with this error."
            )
        case reasons.MayBeBack(lower, upper):
            undone = line(pr(upper), " undoes a change of ", pr(lower), ", which has no result for it")
            return line("But ", undone, " and may have mended it.")
    assert_never(reason)


def _first_seen(reason: reasons.FirstSeen, repo: Repo | None) -> Line:
    first = commit_link(repo, reason.sha)
    if not reason.bounded:
        return line("On every run that was read, back to ", first, ".")
    if reason.no_result_from:
        oldest = commit_link(repo, reason.no_result_from)
        return line("First seen on ", first, ". The job has no result from ", oldest, " until then.")
    return line("First seen on ", first, ". The commit before it ran without it.")


def _quoted(section: str) -> str:
    return f"“{section.replace('_', ' ')}”"

"""`help`, in one screen, and `help VERB`."""

from stackwatch.model.message import Line, Message
from stackwatch.model.text import code, line
from stackwatch.views.phrases import prose, section

Examples = tuple[tuple[str, str], ...]

OVERVIEW: dict[str, Examples] = {
    "Ask": (
        ("2573", "can this PR land, and what to fix first (a link to it or to its job works too)"),
        ("why 2573", "the log, the evidence, and a command that reproduces it"),
        ("stack 2573", "where each cause starts, and how far up is safe to land"),
        ("breaks 2573", "who added and removed graph breaks"),
        ("trunk", "what is red on the default branch, and since when"),
        ("flaky", "the flakes that cost most"),
        ("history test_reset", "when a test broke, and was mended"),
        ("mine LOGIN", "your open PRs, by your GitHub login"),
    ),
    "Be told": (
        ("watch 2573", "alerts for its stack; also “watch trunk”, “watch repo”, “list” and “unwatch”"),
        ("me LOGIN", "your own failures in a direct message; or a ping here with “mentions on”"),
        ("notify 2573", "one direct message when its verdict is known"),
        ("digest 09:00", "a daily summary"),
    ),
    "Quiet and act": (
        ("mute 2h", "hold this channel's news until “unmute”; every night with “quiet 22:00-08:00”"),
        ("take k3f9a", "say that you are on a failure of the default branch"),
        ("known k3f9a", "stop a hopeless job from keeping every PR at “can't tell”"),
        ("rerun 2573", "re-run the jobs that a re-run can fix"),
        ("repo pytorch/rl", "the repository that a bare number means here"),
    ),
}

# For each verb: what it does, and its forms.
VERBS: dict[str, tuple[str, Examples]] = {
    "refresh": (
        "says whether a PR can land, and what to fix first.",
        (
            ("2573", "also owner/name#2573, or a link to the PR, a run, a job or a commit"),
            ("branch my-fix", "that branch's open PR"),
            ("refresh 2573", "read it again, even if a recent answer is kept"),
        ),
    ),
    "why": (
        "shows one cause, which is one error however many jobs have it: "
        "the evidence, the log, and a command that reproduces it.",
        (
            ("why 2573", "its most urgent cause"),
            ("why k3f9a", "the cause whose line ended with that id"),
            ("why 2573 KeyError", "the one with those words in its error, file, test or job"),
            ("why trunk", "a cause on the default branch"),
        ),
    ),
    "stack": (
        "shows where each cause starts in a stack of PRs, and how far up it is safe to land.",
        (("stack 2573", "any PR of the stack will do"),),
    ),
    "breaks": (
        "shows torch.compile's graph breaks and recompile limits. A soft one fails no job, but slows the code.",
        (("breaks 2573", "who added and removed each, up its stack"), ("breaks", "the default branch's")),
    ),
    "trunk": (
        "says what is red on a branch, since which commit, and which is the newest green one.",
        (
            ("trunk", "the default branch; “main” works too"),
            ("trunk release-0.6", "another branch"),
            ("trunk owner/name", "another repository"),
        ),
    ),
    "flaky": (
        "lists the flakes that cost most, and the PRs that they held up.",
        (("flaky", "in this repository"), ("flaky owner/name", "in another")),
    ),
    "history": (
        "says when something broke on the default branch, and when it was mended.",
        (
            ("history test_reset", "a test, a cause's id, or words from an error"),
            ("history test_reset in owner/name", "in another repository"),
        ),
    ),
    "mine": (
        "lists somebody's open PRs, and what each needs.",
        (("mine LOGIN", "by GitHub login; in chat, “mine” is enough after the first time"),),
    ),
    "watch": (
        "posts a card that keeps itself current, and one alert for each new cause.",
        (
            ("watch 2573", "its whole stack, until that has landed and been tested"),
            ("watch 2573 only breaks trunk", "choose from breaks, trunk and failures"),
            ("watch trunk", "the default branch; or “watch branch NAME”"),
            ("watch author LOGIN", "that person's PRs"),
            ("watch repo", "the default branch and merge queue here, and authors' own failures by “me”"),
            ("watch repo with drafts", "or “with bots”; both are otherwise left out"),
        ),
    ),
    "unwatch": (
        "ends a watch.",
        (("unwatch 2573", "also trunk, repo, or author LOGIN"), ("unwatch all", "every watch here")),
    ),
    "list": ("shows this channel's watches, digest, quiet hours and mutes.", ()),
    "me": (
        "sends you your own PRs' failures in a direct message, once a channel has “watch repo”.",
        (("me LOGIN", "link your GitHub login"), ("me", "try the messages again"), ("me off", "end them")),
    ),
    "notify": (
        "sends you one direct message when a PR's verdict is known.",
        (("notify 2573", "wait for it, for up to a day"), ("notify off", "end your waits")),
    ),
    "digest": (
        "sums up this channel's watches each day.",
        (
            ("digest 09:00 Europe/Paris weekdays", "the zone and “weekdays” are optional"),
            ("digest now", "send one now"),
            ("digest off", "end the schedule"),
        ),
    ),
    "mentions": (
        "pings you when a failure starts in a watched PR of yours.",
        (("mentions on", "after “mine LOGIN” or “me LOGIN”"), ("mentions off", "end that")),
    ),
    "mute": (
        "holds back news in this channel.",
        (
            ("mute 2h", "all of it, with one catch-up afterwards; 8 hours without a length"),
            ("mute k3f9a 3d", "one cause of a watch; 7 days without a length"),
        ),
    ),
    "unmute": ("ends a mute early.", (("unmute", "every one here"), ("unmute k3f9a", "one cause's"))),
    "quiet": (
        "holds news in the same hours every day, with one catch-up afterwards.",
        (("quiet 22:00-08:00 Europe/Paris", "set the hours"), ("quiet off", "end them")),
    ),
    "take": (
        "says, on the alert of a watched branch's failure, that you are on it.",
        (("take k3f9a", "a second time gives it back"),),
    ),
    "known": (
        "marks a failure of the default branch as known, so that it stops keeping PRs at “can't tell”. "
        "It never covers a PR's own failure.",
        (
            ("known k3f9a 30d the image is broken", "14 days without a length; the note is optional"),
            ("known off k3f9a", "end the mark"),
            ("known", "list the marks"),
        ),
    ),
    "rerun": (
        "runs jobs again, if the operator allows you to.",
        (
            ("rerun 2573", "those that were flaky, cancelled or never tested"),
            (
                "rerun 2573 k3f9a",
                "the one job that settles a doubt about that cause; I reply with the result",
            ),
        ),
    ),
    "repo": (
        "sets the repository that a bare number means in this channel.",
        (("repo pytorch/rl", "set it"), ("repo", "show it")),
    ),
}


def help_(verb: str | None = None, *, read_only: bool = False) -> Message:
    if verb in VERBS:
        does, forms = VERBS[verb]
        name = "/ci PR" if verb == "refresh" else f"/ci {verb}"
        return Message(line(code(name), " ", does), section(None, _lines(forms)))
    groups = list(OVERVIEW.items())[: 1 if read_only else None]
    return Message(
        line("I say what broke in a PR's CI, whose it is, and what to do."),
        tuple(part for heading, rows in groups for part in section(heading, _lines(rows))),
        footer=(prose("For more on one verb, as on why: `/ci help why`."),),
    )


def _lines(examples: Examples) -> list[Line]:
    return [line(code(f"/ci {typed}"), f": {does}", bullet=True) for typed, does in examples]

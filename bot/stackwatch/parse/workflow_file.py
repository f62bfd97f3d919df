"""Which jobs of a workflow need which."""

import re
from itertools import islice

import yaml

from stackwatch.model.workflow import DeclaredJob, Workflow

MOST_CHARS = 256 << 10
MOST_NEEDS = 300
MOST_STEPS = 30
MOST_KEYS = 20
LONGEST_NAME = 300
_ASKS_FOR_RESULTS = re.compile(
    r"(?i)\bneeds\.[\w*-]+\.result|tojson\(\s*needs|\bfailure\(\)|alls-green|workflow-conclusion|\bgh run view"
)


def read_workflow(text: str) -> Workflow:
    """Read a workflow's file. One that is too long or is no workflow has no jobs."""
    try:
        # This loader builds only strings, lists and dicts, so a job called `3.10` or `no` keeps its name.
        document = yaml.load(text, yaml.BaseLoader) if len(text) <= MOST_CHARS else None
    except (yaml.YAMLError, RecursionError, ValueError):
        return Workflow()
    jobs = document.get("jobs") if isinstance(document, dict) else None
    if not isinstance(jobs, dict):
        return Workflow()
    return Workflow(tuple(_job(key, job) for key, job in jobs.items() if isinstance(job, dict)))


def _job(key: str, job: dict[str, object]) -> DeclaredJob:
    name, needs = job.get("name"), job.get("needs")
    listed = needs[:MOST_NEEDS] if isinstance(needs, list) else [needs]
    return DeclaredJob(
        key,
        name.strip() if name and isinstance(name, str) else key,
        tuple(one for one in listed if isinstance(one, str)),
        _works_on_code(job),
        _conditional_steps(job.get("steps")),
    )


def _conditional_steps(steps: object) -> tuple[str, ...]:
    names = []
    for step in steps[:MOST_STEPS] if isinstance(steps, list) else ():
        if isinstance(step, dict) and "if" in step:
            name, work = step.get("name"), step.get("run") or step.get("uses")
            if isinstance(name, str):
                names.append(name[:LONGEST_NAME].strip())
            elif isinstance(work, str):
                names.append("Run " + work[:LONGEST_NAME].strip().partition("\n")[0])
    return tuple(names)


def _works_on_code(job: dict[str, object]) -> bool:
    steps = job.get("steps")
    parts = [job, *steps[:MOST_STEPS]] if isinstance(steps, list) else []
    # Two levels reach `run`, `if`, `env` and `with`. YAML's aliases could make a deeper walk endless.
    values = [value for part in parts for value in _values(part)]
    texts = {text for value in values for text in (value, *_values(value)) if isinstance(text, str)}
    checks_out = any(text.startswith("actions/checkout@") for text in texts)
    return checks_out and not any(map(_ASKS_FOR_RESULTS.search, texts))


def _values(part: object) -> list[object]:
    return list(islice(part.values(), MOST_KEYS)) if isinstance(part, dict) else []

"""What a workflow's file says of its jobs."""

from dataclasses import dataclass

from stackwatch.model.github import names_job


@dataclass(frozen=True, slots=True)
class DeclaredJob:
    key: str
    name: str  # As it is written, which is its key unless it has a `name`.
    needs: tuple[str, ...] = ()
    works_on_code: bool = False  # It checks the code out, and never asks how other jobs ended.
    conditional_steps: tuple[str, ...] = ()  # Those with an `if`, as GitHub would name them.


@dataclass(frozen=True, slots=True)
class Workflow:
    """It has no jobs where its file could not be read."""

    jobs: tuple[DeclaredJob, ...] = ()

    def declaring(self, short_name: str) -> DeclaredJob | None:
        """Find the entry from which a job of this name came. None unless exactly one fits."""
        exact = [job for job in self.jobs if job.name == short_name]
        fitting = exact or [job for job in self.jobs if names_job(job.name, short_name)]
        return fitting[0] if len(fitting) == 1 else None

    def needed_by(self, job: DeclaredJob) -> list[DeclaredJob]:
        """List the jobs that one needs, directly or through others."""
        by_key = {one.key: one for one in self.jobs}
        found: dict[str, DeclaredJob] = {}
        waiting = list(job.needs)
        while waiting:
            key = waiting.pop()
            if key in by_key and key not in found:
                found[key] = by_key[key]
                waiting += found[key].needs
        return list(found.values())

"""What is made of Dr. CI's lines where no log can be read."""

from stackwatch_adapters.sandbox import DRCI, drci_comment
from tests.harness.bugs import GPU, NO_KEY, TEST, job


async def test_two_tests_that_it_only_names_are_not_taken_for_one_bug(world, repo):
    repo.commit(job(), job(name=GPU))
    pull = repo.open(job(NO_KEY, log="expired"), job(NO_KEY, name=GPU, log="expired"))
    lines = {TEST: "tests/test_env.py::test_reset", GPU: "tests/test_env.py::test_step"}
    repo.comment(pull, DRCI, drci_comment(repo, pull, new=lines))
    causes = (await world.report(pull))["causes"]
    assert sorted(cause["tests"] for cause in causes) == [[line] for line in lines.values()]

"""A test's id, made the same in every job and under every version of its runner."""

from functools import lru_cache

from stackwatch.logs.patterns import Pattern
from stackwatch.logs.places import Checkout, flat_titles

# Python 3.11 added the method to the name in brackets. A subtest's parameters follow.
_UNITTEST = Pattern(r"^(\w+) \(([\w.<>]+?)(?:\.\1)?\)( .*)?$")
_IN_FILE = Pattern(r"^(\S+\.\w+)(::| › | > |$)")
_SUBTEST = Pattern(
    r"^(\w+ \([\w.<>]+\)|\w+\.[\w.]+|\S+\.py::[\w:]+(?:\[.*?\])?) (?:\[.*\]|(?:\[.*\] )?\((?:\w+=|<).*\))$"
)
_XDIST_GROUP = Pattern(r"@[\w-]+$")
_ADDRESS = Pattern(r"\b0x[0-9a-fA-F]{6,}\b")
_ROOT = Pattern(r"^(?:[A-Za-z]:)?/")


@lru_cache(maxsize=1 << 12)
def _relative(file: str) -> str:
    return _ROOT.sub("", Checkout().relative(file))


def exact_test(test_id: str) -> str:
    """A test's identity with its parameters or table row, which is what a verdict is about."""
    test_id = test_id.strip()
    if "0x" in test_id:
        test_id = _ADDRESS.sub("0x", test_id)
    if found := _IN_FILE.search(test_id):
        name = test_id[found.end(1) :]
        return _relative(found[1]) + (_XDIST_GROUP.sub("", name) if found[2] == "::" else flat_titles(name))
    if found := _UNITTEST.search(test_id):
        return f"{found[2]}.{found[1]}{found[3] or ''}"
    return test_id


def less_subtest(test_id: str) -> str:
    """A Python test's id less the message and the parameters of a subtest."""
    found = _SUBTEST.search(test_id)
    return found[1] if found else test_id


def file_of(test_id: str) -> str | None:
    """The file that a test's id names, or the one that its Python module would be."""
    if found := _IN_FILE.search(test_id):
        return _relative(found[1])
    if (found := _UNITTEST.search(test_id)) and (module := found[2].rpartition(".")[0]):
        return f"{module.replace('.', '/')}.py"
    return None


def name_in_file(test_id: str) -> str:
    """A test's exact id less its file or module, which a move leaves alone."""
    if found := _UNITTEST.search(test_id):
        return f"{found[2].rpartition('.')[2]}.{found[1]}{found[3] or ''}"
    name = test_id.strip() if " › " in test_id else exact_test(test_id)  # People read Jest's titles apart.
    return name[found.end() :] if (found := _IN_FILE.search(name)) else name

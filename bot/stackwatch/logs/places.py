"""Paths, stack frames and test ids, made the same on every runner."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace

from stackwatch.logs.patterns import Pattern

_WORKSPACE = Pattern(
    r"^.*?/(?:_?work|__w|a)/(?P<repo>[^/]+)/(?P=repo)/",
    r"^(?:/github|/var/lib/jenkins)?/workspace/",
)
_INSTALLED = Pattern(r"^.*(?:site|dist)-packages/")
_FOREIGN = Pattern(
    r"^(?:<|node:|internal/|/rustc/|/usr/(?:local/)?(?:include|lib|share|go)/|/opt/hostedtoolcache/)",
    r"(?:^|/)(?:node_modules|\.cargo|\.rustup|pkg/mod|gems|_actions)/",
    r"/lib(?:64)?/(?:python|pypy)\d[\d.]*t?/",
    r"/Lib/",
    r"venv/(?:bin|Scripts)/",
    r"/(?:bin|Scripts)/(?:py\.?test|coverage|torchrun|pip3?|sphinx-build)\b",
)
_TEST_HELPERS = Pattern(r"^torch/testing/", r"^numpy/testing/", r"^_pytest/")
_TEST_FILE = Pattern(r"(?:^|/)(?:tests?/|test_[^/]*$|[^/]*_test\.py$|conftest\.py$)")
_NOT_A_LETTER = Pattern(r"[\W_]")
_LEADING_DOTS = Pattern(r"^(?:\.\.?/)+")
_SLASHES = Pattern(r"[\\/]+")
_ABSOLUTE = Pattern(r"^(?:[A-Za-z]:)?/")
_PARAMETERS = Pattern(r"(?<=\w)\[.*\](?:@[\w-]+)?$")


@dataclass(frozen=True, slots=True)
class Frame:
    file: str
    line: int | None = None
    function: str | None = None
    source: str = ""
    # For a test's own frame: the installed file in which the error was raised, which may be the project's.
    raised_in: str | None = field(default=None, compare=False)


def place_at(file: str | None, line: str | None = None) -> Frame | None:
    return Frame(file, int(line[:9]) if line else None) if file else None


@dataclass(frozen=True, slots=True)
class Checkout:
    """What a log has said of where the repository lies."""

    repository: str | None = None
    roots: tuple[str, ...] = ()
    packages: tuple[str, ...] = ()  # Import names that the repository declares to be its own.
    built: tuple[str, ...] = ()  # The distributions that the job built from a folder.

    def with_root(self, folder: str) -> "Checkout":
        root = _forward(folder).rstrip("/") + "/"
        if root == "/" or root in self.roots:
            return self
        return replace(self, roots=tuple(sorted((*self.roots[:20], root), key=len)))

    def relative(self, path: str) -> str:
        path = _forward(path)
        if installed := _INSTALLED.search(path):
            return path[installed.end() :]
        if workspace := _WORKSPACE.search(path):
            return path[workspace.end() :].removeprefix(f"{self.repository}/")
        for root in (f"/{self.repository}/", *self.roots):
            if path.startswith(root):
                return path[len(root) :]
        return _LEADING_DOTS.sub("", path)

    def owns(self, path: str) -> bool:
        """False for what is known to be a library's. The project itself may be installed like one."""
        path = _forward(path)
        if not _INSTALLED.search(path):
            return not _FOREIGN.search(path)
        inside = self.relative(path)
        return not _TEST_HELPERS.search(inside) and self._owns_package(inside.partition("/")[0])

    def _owns_package(self, package: str) -> bool:
        package = package.removesuffix(".py").lower()
        name = (self.repository or "").rpartition("/")[2].lower().replace("-", "_")
        guesses = (name, name.removeprefix("py"), f"torch{name}") if name else ()
        named = package in (*guesses, *map(str.lower, self.packages))
        return named or any(_may_provide(distribution, package) for distribution in self.built)

    def deepest(self, frames: Sequence[Frame]) -> Frame | None:
        """The last frame in the repository, else the last one in an installed package."""
        own = (frame for frame in reversed(frames) if self.owns(frame.file))
        installed = (frame for frame in reversed(frames) if is_installed(frame.file))
        place, last = next(own, None), next(installed, None)
        if place is None or not _TEST_FILE.search(_forward(place.file)):
            return place or last
        # No frame is known to be the project's, so it may be installed under a name that nothing revealed.
        beneath = (self.relative(one.file) for one in frames[frames.index(place) :] if is_installed(one.file))
        files = [file for file in beneath if not _TEST_HELPERS.search(file)]
        return replace(place, raised_in=files[-1]) if files else place


def _may_provide(distribution: str, package: str) -> bool:
    """Whether an import name is a distribution's name or a contraction of it, as sklearn is of scikit-learn.

    A mere prefix is not: pytest-cov does not provide pytest, nor torchrl torch.
    """
    whole, short = (_NOT_A_LETTER.sub("", name.lower()) for name in (distribution, package))
    if whole.startswith(short):
        return whole.removeprefix(short) in ("", "py", "python", "s")
    letters = iter(whole)
    return len(short) > 2 and all(letter in letters for letter in short)


def is_installed(path: str) -> bool:
    return "-packages/" in _forward(path)


def _forward(path: str) -> str:
    return _SLASHES.sub("/", path.removeprefix("file://"))


def flat_titles(test_id: str) -> str:
    """Join the titles in a Jest test's id with spaces. Its JUnit report does, and they cannot be told apart again."""
    file, arrow, titles = test_id.partition(" › ")
    return file + arrow + titles.replace(arrow, " ") if arrow else test_id


def identify_test(test_id: str) -> str:
    """A test's identity across jobs: no parameters, and no `../` or checkout before its file."""
    file, separator, name = test_id.strip().partition("::")
    if not separator:
        return _PARAMETERS.sub("", file)
    file = Checkout().relative(file)
    if _ABSOLUTE.search(file):
        file = _ABSOLUTE.sub("", file)
    return f"{file}::{name.partition('[')[0]}"

"""GitHub's REST API, read within its limits."""

from stackwatch.github.auth import Credentials
from stackwatch.github.client import GitHub
from stackwatch.github.pages import NOW
from stackwatch.github.payloads import Annotation
from stackwatch.github.reader import GitHubReader
from stackwatch.store.limiter import Quota

__all__ = ["NOW", "Annotation", "Credentials", "GitHub", "GitHubReader", "Quota"]

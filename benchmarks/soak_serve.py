"""`stackwatch serve` for the soak: unpaced, and on a clock that SIGUSR1 moves on by a day.

Each signal is answered in the file `days`, with the days so far. After SIGUSR2, `blocks` has the number of
blocks that Python holds outside its caches of bounded size. That shows a leak long before the process's size does.
"""

import gc
import signal
import sys
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from pathlib import Path

from stackwatch.store import limiter

limiter.PER_MINUTE = 10**7  # Before it is imported as a default.

from stackwatch.app.watching.tasks import perform  # noqa: E402
from stackwatch_adapters import main, serve  # noqa: E402
from stackwatch_adapters.terminal import entry  # noqa: E402

BOUNDED_CACHE = type(lru_cache(print))
ahead = timedelta(0)


def next_day(*_: object) -> None:
    global ahead
    ahead += timedelta(days=1)
    Path("days").write_text(str(ahead.days))


def count_blocks(*_: object) -> None:
    gc.unfreeze()  # The program freezes what it imports, which hides it from this search.
    sys._clear_type_cache()
    for one in gc.get_objects():
        if type(one) is BOUNDED_CACHE and one.cache_info().maxsize:
            one.cache_clear()
    gc.collect()
    Path("blocks").write_text(str(sys.getallocatedblocks()))


async def perform_by_the_real_clock(*task: object) -> datetime | None:
    """The scheduler's clock does not move."""
    again = await perform(*task)
    return again and again - ahead


main.now = lambda: datetime.now(UTC) + ahead
serve.perform = perform_by_the_real_clock
signal.signal(signal.SIGUSR1, next_day)
signal.signal(signal.SIGUSR2, count_blocks)
sys.exit(entry.main())

"""Counts the storage calls that some work makes one after another."""

import time
from collections.abc import Callable

from harness.proxy import Forward, Proxy, Reply

# Long enough for calls that are sent together to overlap, also on a busy machine.
LATENCY_SECONDS = 0.15


def calls_of(proxy: Proxy, work: Callable[[], object]) -> list[tuple[int, str]]:
    """Each call that ended before the work did, with the length of the longest chain to it."""
    ended: list[tuple[int, str]] = []
    serve = proxy.serve

    def slowly(request: str, forward: Forward) -> Reply | None:
        depth = 1 + max((earlier for earlier, _ in list(ended)), default=0)
        time.sleep(LATENCY_SECONDS)
        reply = serve(request, forward)
        ended.append((depth, request))
        return reply

    proxy.serve = slowly  # type: ignore[method-assign]
    try:
        work()
        return list(ended)
    finally:
        del proxy.serve

"""The calls that the server makes itself, under the same limits and curbs as a run's, and counted like those."""

import asyncio
from collections.abc import Awaitable, Callable
from typing import TypeVar

from jurat.calls.network import Network
from jurat_api.replies import store
from jurat_models import curbs, metrics

Result = TypeVar("Result")


def on_the_network(work: Callable[[Network], Awaitable[Result]]) -> Result:
    async def do() -> Result:
        try:
            return await work(network)
        finally:
            await network.close()

    network = _shared(url) if (url := store().broker_url) else Network()
    network.curb(curbs.in_force(store()))
    try:
        return asyncio.run(do())
    finally:
        metrics.add(store(), network.counts)


def _shared(url: str) -> Network:
    from jurat_workers.pools import RedisPools
    from jurat_workers.sandbox import QueuedSandbox

    return Network(RedisPools(url), QueuedSandbox(url))

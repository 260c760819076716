"""Limits that all workers share, kept in Redis."""

import asyncio
import logging
import random
from collections.abc import Mapping
from secrets import token_hex
from time import monotonic
from typing import Any

import msgspec
from redis import RedisError
from redis.asyncio import Redis
from redis.asyncio.retry import Retry
from redis.backoff import NoBackoff

from jurat.calls.sharing import Grant, LocalPools, Pool, Report, settle
from jurat_sandbox.channel import redis_url

log = logging.getLogger(__name__)

_PREFIX = "jurat:limits:"
_TRIES = 30
_TRY_REDIS_AFTER = 2
# Writes all the pools if none has changed since it was read. ARGV holds the old values, then the new.
_SWAP = """
for i, key in ipairs(KEYS) do
    if (redis.call('GET', key) or '') ~= ARGV[i] then return 0 end
end
for i, key in ipairs(KEYS) do redis.call('SET', key, ARGV[#KEYS + i], 'EX', 300) end
return 1
"""
_decode = msgspec.json.Decoder(Pool).decode


class RedisPools:
    def __init__(self, url: str) -> None:
        options: dict[str, Any] = {"socket_timeout": 1, "socket_connect_timeout": 1, "retry": Retry(NoBackoff(), 1)}
        self._redis = Redis.from_url(redis_url(url), **options)
        self._swap = self._redis.register_script(_SWAP)
        self._name = token_hex(8)
        self._alone = LocalPools()
        self._failed_at = -float(_TRY_REDIS_AFTER)

    async def settle(self, reports: Mapping[str, Report]) -> dict[str, Grant]:
        if monotonic() - self._failed_at > _TRY_REDIS_AFTER:
            try:
                return await self._settle(reports)
            except (RedisError, OSError) as error:
                self._failed_at = monotonic()
                log.warning("Limits cannot be shared (%s). This worker keeps to an equal part of each.", error)
        return await self._alone.settle(reports)

    async def close(self) -> None:
        await self._redis.aclose()

    async def _settle(self, reports: Mapping[str, Report]) -> dict[str, Grant]:
        keys = [_PREFIX + model for model in reports]
        for attempt in range(_TRIES):
            reading = self._redis.pipeline(transaction=False)
            reading.mget(keys)
            reading.time()
            stored, (seconds, micros) = await reading.execute()
            pools = [_decode(each) if each else Pool() for each in stored]
            grants = {
                model: settle(pool, self._name, report, seconds + micros / 1e6)
                for (model, report), pool in zip(reports.items(), pools, strict=True)
            }
            if await self._swap(keys, [*(each or b"" for each in stored), *map(msgspec.json.encode, pools)]):
                self._alone.workers = max(1, *(len(pool.seats) for pool in pools))
                return grants
            await asyncio.sleep(random.uniform(0, 0.003 * attempt))
        raise RedisError("too many workers are changing them at once")

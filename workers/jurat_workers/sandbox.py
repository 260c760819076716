"""The sending end of the `sandbox` queue. Nothing on that queue is trusted, or relied on to arrive."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from math import inf
from secrets import token_hex
from time import monotonic
from typing import Any

import redis
from kombu.exceptions import KombuError
from redis import RedisError
from redis.asyncio import Redis

from jurat.generated.replies import MAX_REPLY
from jurat_sandbox import channel

NO_WORKER = "no sandbox worker is alive. Start one with `jurat sandbox-worker`"
_LOOK_EVERY = 0.5
_LOST_AFTER = 2  # seconds in which a batch was neither queued nor held by a live worker
_LOST_IN_A_QUEUE_AFTER = 120  # where a worker died in the act of taking it, and others' batches hide that
_MOST_LOSSES = 5
_TOKEN = 32


@dataclass
class _Parcel:
    batch: str
    reply: asyncio.Future[str]
    heard_of: float = -inf  # when it was last known to be on its way
    sent_at: float = -inf
    losses: int = 0
    made_at: float = field(default_factory=monotonic)


class QueuedSandbox:
    def __init__(self, url: str) -> None:
        self.waiting: str | None = None
        self._app = channel.sandbox_app(url)
        self._redis = Redis.from_url(channel.redis_url(url), socket_timeout=5, socket_connect_timeout=3)
        self._name = token_hex(16)
        self._parcels: dict[str, _Parcel] = {}
        self._alive_until = 0.0
        self._poster = ThreadPoolExecutor(1, "jurat-post")
        self._tasks: list[asyncio.Task[None]] = []

    async def run(self, batch: str) -> str:
        token, parcel = token_hex(_TOKEN // 2), _Parcel(batch, asyncio.get_running_loop().create_future())
        self._parcels[token] = parcel
        if not self._tasks:
            self._tasks = [asyncio.create_task(each) for each in (self._keep_looking(), self._keep_receiving())]
        try:
            if monotonic() < self._alive_until:
                await self._send(token, parcel)
            return await parcel.reply
        finally:
            del self._parcels[token]

    def backlog(self) -> tuple[int, float]:
        parcels, now = list(self._parcels.values()), monotonic()
        return sum(each.batch.count("\n") for each in parcels), max((now - each.made_at for each in parcels), default=0)

    async def close(self) -> None:
        # Redis's client can swallow a cancellation that comes as it connects.
        while going := [task for task in self._tasks if task.cancel()]:
            await asyncio.wait(going, timeout=0.1)
        await self._redis.aclose()
        self._poster.shutdown(wait=False, cancel_futures=True)

    async def _send(self, token: str, parcel: _Parcel) -> None:
        parcel.heard_of = parcel.sent_at = monotonic()
        with suppress(KombuError, RedisError, OSError):  # it is then as good as lost, and is sent again
            await self._redis.set(channel.WANTED + token, channel.UNTAKEN, ex=channel.WANTED_SECONDS)
            await asyncio.get_running_loop().run_in_executor(self._poster, self._post, token, parcel.batch)

    def _post(self, token: str, batch: str) -> None:
        with self._app.producer_or_acquire() as producer:
            producer.connection.ensure_connection(max_retries=0)
            # `argsrepr` keeps the answers out of the message's headers, which Celery logs.
            options: dict[str, Any] = {"producer": producer, "retry": False, "argsrepr": "(...)"}
            self._app.send_task(channel.TASK, (self._name, token, batch), **options)

    async def _keep_looking(self) -> None:
        while True:
            try:
                await self._look()
            except (RedisError, OSError) as error:
                self.waiting = f"the broker cannot be reached ({error})"
            await asyncio.sleep(_LOOK_EVERY)

    async def _look(self) -> None:
        """Send what has not been sent, or was lost, but only while someone is there to take it."""
        parcels, looking = list(self._parcels.items()), self._redis.pipeline(transaction=False)
        looking.exists(channel.ALIVE)
        looking.llen(channel.PREFIX + channel.QUEUE)
        for token, _ in parcels:
            looking.getex(channel.WANTED + token, ex=channel.WANTED_SECONDS)
            looking.exists(channel.BUSY + token)
        alive, queued, *marks = await looking.execute()
        now = monotonic()
        self.waiting, self._alive_until = (None, now + 2 * _LOOK_EVERY) if alive else (NO_WORKER, 0)
        for (token, parcel), mark, held in zip(parcels, marks[::2], marks[1::2], strict=True):
            if held or (mark == channel.UNTAKEN and queued and now - parcel.sent_at < _LOST_IN_A_QUEUE_AFTER):
                parcel.heard_of = now
            elif alive and not parcel.reply.done() and now - parcel.heard_of > _LOST_AFTER:
                parcel.losses += mark == channel.TAKEN
                if parcel.losses < _MOST_LOSSES:
                    await self._send(token, parcel)
                else:
                    parcel.reply.set_exception(
                        ConnectionError(f"{parcel.losses} sandbox workers took the batch and lost it")
                    )

    async def _keep_receiving(self) -> None:
        """A reply is data in a list of our own, not a task, so the sandbox can make this process run nothing."""
        replies = channel.REPLIES + self._name
        while True:
            try:
                popped: Any = await self._redis.blpop([replies], 2)
            except (RedisError, OSError):
                await asyncio.sleep(_LOOK_EVERY)
                continue
            token, _, reply = (
                popped[1][: 4 * MAX_REPLY].decode(errors="replace").partition("\n") if popped else ("",) * 3
            )
            if (parcel := self._parcels.get(token)) and not parcel.reply.done():
                parcel.reply.set_result(reply)


def live_workers(url: str) -> list[float]:
    """The peak memory of each sandbox worker that is alive. Raises RedisError if the broker cannot be reached."""
    with redis.Redis.from_url(channel.redis_url(url), socket_timeout=2, socket_connect_timeout=2) as broker:
        found: Any = broker.zrangebyscore(channel.WORKERS, broker.time()[0] - channel.SIGN_SECONDS, "+inf", 0, 10_000)
    # They run untrusted code, so what they say is only ever a number here.
    return [float(size) if (size := each.rpartition(b" ")[2][:15]).isdigit() else 0 for each in found]


def broker_fault(url: str) -> str | None:
    try:
        live_workers(url)
    except redis.RedisError as error:
        return str(error)
    except ValueError:  # its message may hold a part of the password
        return "the URL is malformed. Percent-encode a password's special characters."
    return None

"""`jurat sandbox-worker`: takes batches off the `sandbox` queue, and runs each in the jail."""

import logging
import os
import threading
import time
from contextlib import closing, suppress
from secrets import token_hex
from typing import Any

from redis import Redis, RedisError

from jurat_sandbox import channel, wire
from jurat_sandbox.jail import Jail
from jurat_sandbox.pulse import beat, peak_memory

log = logging.getLogger(__name__)

NOT_FOR_HERE = ("JURAT_DB_URL", "JURAT_SECRET_KEY")


class CannotStart(Exception):
    """Its message says what to change."""


def serve(url: str | None, slots: int | None = None) -> None:
    if given := [name for name in NOT_FOR_HERE if os.environ.get(name)]:
        raise CannotStart(f"A sandbox worker runs untrusted code, so it must not hold {' or '.join(given)}. Unset it.")
    if not url:
        raise CannotStart("A sandbox worker needs JURAT_BROKER_URL, and nothing else.")
    try:
        app, jail = channel.sandbox_app(url), Jail.from_environment()
    except ValueError as error:
        raise CannotStart(str(error)) from None
    with closing(jail):
        layers, refused = jail.probe()
        if refused:
            raise CannotStart(f"Cannot start: {refused}.")
        desk = _Desk(jail, Redis.from_url(channel.redis_url(url), socket_timeout=3, socket_connect_timeout=3))

        @app.task(name=channel.TASK, shared=False)
        def run_batch(sender: str, token: str, batch: str) -> None:
            desk.serve(sender, token, batch)

        threading.Thread(target=desk.keep_signing, name="jurat-beat", daemon=True).start()
        log.info(
            "The sandbox worker is ready, at the %s tier: %s.", wire.tier_of(layers), ", ".join(layers) or "no layer"
        )
        # At least two, so that one row which loops holds up no other batch.
        channel.work(app, slots or max(2, os.cpu_count() or 1))


class _Desk:
    def __init__(self, jail: Jail, redis: Redis) -> None:
        self._jail = jail
        self._redis = redis
        self._tokens: list[str] = []

    def serve(self, sender: str, token: str, batch: str) -> None:
        self._tokens.append(token)
        try:
            if not self._redis.set(channel.WANTED + token, channel.TAKEN, xx=True, keepttl=True):
                return  # its run was stopped, or its sender has gone
            reply = self._jail.run(batch)
            sending = self._redis.pipeline(transaction=False)
            sending.rpush(channel.REPLIES + sender, f"{token}\n{reply}")
            sending.expire(channel.REPLIES + sender, channel.REPLY_SECONDS)
            sending.execute()
        except RedisError as error:
            log.warning("A reply could not be sent (%s). Its batch will come again.", error)
        finally:
            self._tokens.remove(token)

    def keep_signing(self) -> None:
        """Say that it lives, and which batches it has, so that their senders know when to send them again."""
        name = said = token_hex(8)
        while True:
            beat()
            with suppress(RedisError):
                now: Any = self._redis.time()
                signing = self._redis.pipeline(transaction=False)
                signing.zremrangebyscore(channel.WORKERS, 0, now[0] - channel.REPLY_SECONDS)
                signing.zrem(channel.WORKERS, said)
                signing.zadd(channel.WORKERS, {(said := f"{name} {peak_memory()}"): now[0]})
                for key in [channel.ALIVE, *(channel.BUSY + token for token in list(self._tokens))]:
                    signing.set(key, 1, ex=channel.SIGN_SECONDS)
                signing.execute()
            time.sleep(channel.BEAT_SECONDS)

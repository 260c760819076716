"""Sending the outbox's messages, as Standard Webhooks. One host that is slow holds up no other."""

import asyncio
import logging
import threading
from contextlib import suppress
from datetime import UTC, datetime
from time import monotonic
from urllib.parse import urlsplit

from jurat import __version__
from jurat.calls.faults import asked_wait
from jurat.errors import Unavailable
from jurat.hosts import is_loopback
from jurat_models import outbox
from jurat_models.outbox import Parcel, Round
from jurat_models.store import Store
from jurat_models.vault import Vault

log = logging.getLogger(__name__)

_LOOK_EVERY = 0.5
_MOST_SENDERS = 64
_PARTING = 5


class Courier:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._rounds: dict[Round, threading.Thread] = {}
        self._stopping = threading.Event()
        self._watcher = threading.Thread(target=self._watch, name="jurat-courier", daemon=True)

    def start(self) -> None:
        self._watcher.start()

    def close(self) -> None:
        """Give what this process has caused a few seconds to arrive. The rest waits for another process."""
        self._stopping.set()
        if self._watcher.is_alive():
            self._watcher.join()
        if self._store.has_written:
            self._dispatch()
        deadline = monotonic() + _PARTING
        for each in self._rounds.values():
            each.join(max(0, deadline - monotonic()))

    def _watch(self) -> None:
        while not self._stopping.wait(_LOOK_EVERY):
            self._dispatch()

    def _dispatch(self) -> None:
        self._rounds = {hook: each for hook, each in self._rounds.items() if each.is_alive()}
        vaults = {each.id: each for each in Vault.found(self._store.home)}
        with suppress(Unavailable):  # the sweeper says so
            for due in outbox.waiting(self._store, vaults) if vaults else ():
                if due not in self._rounds and len(self._rounds) < _MOST_SENDERS:
                    self._rounds[due] = threading.Thread(
                        target=self._deliver, args=(vaults[due.key_id], due), daemon=True
                    )
                    self._rounds[due].start()

    def _deliver(self, vault: Vault, due: Round) -> None:
        with suppress(Unavailable):  # its lease ends, and it is sent again
            while parcel := outbox.take(self._store, vault, due):
                status, error, wait = asyncio.run(_send(parcel))
                if error:
                    log.warning("Webhook %s was not delivered: %s. It stays in the outbox.", parcel.webhook_id, error)
                    outbox.undelivered(self._store, parcel, error, wait, gone=status == 410)
                    return
                outbox.delivered(self._store, parcel)


async def _send(parcel: Parcel) -> tuple[int | None, str | None, float]:
    """The status, what went wrong if anything did, and the wait that the receiver asked for."""
    import httpx
    from standardwebhooks import Webhook

    at, url = datetime.now(UTC), urlsplit(parcel.url)
    headers = {
        "Content-Type": "application/json",
        "User-Agent": f"jurat/{__version__}",
        "webhook-id": parcel.message_id,
        "webhook-timestamp": str(int(at.timestamp())),
        "webhook-signature": Webhook(parcel.secret).sign(parcel.message_id, at, parcel.body),
    }
    try:
        client = httpx.AsyncClient(
            timeout=None, trust_env=not is_loopback(url.hostname or ""), verify=url.scheme == "https"
        )
        request = client.stream("POST", parcel.url, content=parcel.body, headers=headers)
        async with asyncio.timeout(outbox.TIMEOUT), client, request as reply:
            return (
                reply.status_code,
                None if reply.is_success else f"HTTP {reply.status_code}",
                asked_wait(reply.headers),
            )
    except Exception as error:  # only its kind is kept, since its text may hold the URL
        return None, f"the connection failed ({type(error).__name__})", 0

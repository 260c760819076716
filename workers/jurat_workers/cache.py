"""The response cache, as the event loop sees it: many look-ups or writes make one query."""

import asyncio
import logging
from itertools import islice

import msgspec

from jurat import jsonio
from jurat.errors import Unavailable
from jurat.results import Answer
from jurat_models import cache
from jurat_models.store import Store

log = logging.getLogger(__name__)
_BATCH = 500
_decode = msgspec.json.Decoder(Answer).decode


class BatchedCache:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._asked: dict[str, asyncio.Future[str | None]] = {}
        self._unwritten: dict[str, str] = {}
        self._reading: asyncio.Task[None] | None = None

    async def get(self, key: str) -> Answer | None:
        if key not in self._asked:
            self._asked[key] = asyncio.get_running_loop().create_future()
        if self._reading is None or self._reading.done():
            self._reading = asyncio.create_task(self._read())
        found = await asyncio.shield(self._asked[key])
        return _decode(found) if found else None

    def put(self, key: str, answer: Answer) -> None:
        self._unwritten[key] = jsonio.as_text(answer)

    async def write(self) -> None:
        """Called before each flush, so that what a finished run paid for is already in the cache."""
        if answers := dict(self._unwritten):
            await asyncio.to_thread(cache.put, self._store, answers)
            self._unwritten = {key: each for key, each in self._unwritten.items() if key not in answers}

    async def _read(self) -> None:
        while keys := list(islice(self._asked, _BATCH)):
            try:
                found = await asyncio.to_thread(cache.get, self._store, keys)
            except Unavailable as error:
                log.warning("%s. Calls wait for the cache.", error)
                await asyncio.sleep(1)
            except Exception as error:
                for key in keys:
                    self._asked.pop(key).set_exception(error)
            else:
                for key in keys:
                    self._asked.pop(key).set_result(found.get(key))

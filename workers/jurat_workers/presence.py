"""What a runner tells the database of itself: that it lives, its load, and what it has counted."""

import os
import socket
from secrets import token_hex

from jurat.calls.network import Network
from jurat_models import metrics, roster
from jurat_models.store import Store
from jurat_sandbox.pulse import beat, peak_memory


class Presence:
    def __init__(self, store: Store, network: Network) -> None:
        self.expired = 0  # leases that its sweeps have ended
        self._store, self._network = store, network
        self._name = f"{socket.gethostname()}:{os.getpid()}:{token_hex(3)}"
        self._reported: dict[str, float] = {"expired_leases": 0}

    def check_in(self) -> None:
        beat()
        if not self._store.standalone:
            rows, wait = self._network.sandbox.backlog()
            load = {"memory": peak_memory(), "sandbox_rows": rows, "sandbox_wait": wait, "deaf": self._is_deaf()}
            roster.check_in(self._store, self._name, load)
        self._report()

    def check_out(self) -> None:
        self._report()
        if not self._store.standalone:
            roster.check_out(self._store, self._name)

    def _is_deaf(self) -> bool:
        """One that cannot reach the broker is given no work, however alive it is."""
        if not (url := self._store.broker_url):
            return False
        from jurat_workers.sandbox import broker_fault

        return broker_fault(url) is not None

    def _report(self) -> None:
        """The counts only grow, so this thread can read them while the event loop adds to them."""
        counts = dict(self._network.counts) | {"expired_leases": self.expired}
        if news := {
            key: total - self._reported.get(key, 0) for key, total in counts.items() if total != self._reported.get(key)
        }:
            metrics.add(self._store, news)
            self._reported = counts

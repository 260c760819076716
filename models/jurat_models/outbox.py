"""The outbox. A message is written in the transaction of its event, and stays until it has arrived."""

import os
import random
from collections.abc import Mapping
from secrets import token_hex
from typing import Any, NamedTuple

from sqlalchemy import Connection, and_, insert, or_, select, update

from jurat import jsonio
from jurat.errors import Forbidden
from jurat_models import messages, permits
from jurat_models.dialects import Now, iso, now
from jurat_models.store import Store
from jurat_models.tables import deliveries, webhooks
from jurat_models.vault import Vault

PUBLIC_URL = "JURAT_PUBLIC_URL"
TIMEOUT = 15
# Seconds before each retry: about four days in all.
_WAITS = (1, 2, 4, 8, 10, 15, 30, 60, 120, 300, 600, 1800, 3600, 7200, *[6 * 3600] * 15)
_DUE = and_(deliveries.c.state == "pending", deliveries.c.due_at <= Now())


class Parcel(NamedTuple):
    id: int
    webhook_id: int
    attempt: int
    message_id: str
    body: str
    url: str
    secret: str


def post(db: Connection, event: str, summary: Mapping[str, Any], actor: str | None, reason: str | None) -> None:
    subscribed = and_(
        webhooks.c.run_id.is_(None), or_(webhooks.c.project.is_(None), webhooks.c.project == summary["project"])
    )
    # The lock keeps a subscriber from being removed under the insert.
    query = select(webhooks).where(or_(subscribed, webhooks.c.run_id == summary["id"]), ~webhooks.c.disabled)
    for hook in db.execute(query.with_for_update(read=True, key_share=True)).all():
        if event in (hook.events or [event]):
            base_url = (os.environ.get(PUBLIC_URL) or hook.base_url).rstrip("/")
            body = messages.standard(event, summary, actor, reason, iso(now(db)), base_url)
            text = jsonio.as_text(messages.for_slack(body) if hook.format == "slack" else body)
            message = {"webhook_id": hook.id, "message_id": f"msg_{token_hex(16)}", "event": event, "body": text}
            db.execute(
                insert(deliveries).values(**message, state="pending", attempts=0, created_at=Now(), due_at=Now())
            )


def waiting(store: Store, vault: Vault) -> list[int]:
    """The webhooks that have something due, of those whose secrets this process can read."""
    query = select(webhooks.c.id).join(deliveries).where(_DUE, webhooks.c.key_id == vault.id, ~webhooks.c.disabled)
    with store.read() as db:
        return list(db.scalars(query.distinct()))


def take(store: Store, vault: Vault, webhook_id: int) -> Parcel | None:
    """Lease the oldest message that is due. If its sender dies, it comes due again."""
    oldest = select(deliveries.c.id).where(_DUE, deliveries.c.webhook_id == webhook_id).order_by(deliveries.c.id)
    with store.write() as work:
        hook = work.db.execute(select(webhooks).filter_by(id=webhook_id, disabled=False)).first()
        chosen = work.db.scalar(oldest.limit(1).with_for_update(skip_locked=True))
        if hook is None or chosen is None:
            return None
        lease = update(deliveries).filter_by(id=chosen)
        lease = lease.values(attempts=deliveries.c.attempts + 1, due_at=Now() + TIMEOUT + 3)
        taken = work.db.execute(
            lease.returning(deliveries.c.attempts, deliveries.c.message_id, deliveries.c.body)
        ).one()
        parcel = Parcel(chosen, webhook_id, *taken, *vault.unlock(hook.locked))
        try:
            if hook.listed:
                permits.check_webhook(work.db, hook.project, parcel.url)
        except Forbidden as error:
            _put_off(work.db, parcel, str(error), 0)
            return None
        return parcel


def delivered(store: Store, parcel: Parcel) -> None:
    with store.write() as work:
        work.db.execute(update(deliveries).filter_by(id=parcel.id).values(state="delivered", error=None))


def undelivered(store: Store, parcel: Parcel, error: str, asked_wait: float = 0, *, gone: bool = False) -> None:
    """A receiver that says it is `gone` gets nothing more, until someone asks for a retry."""
    with store.write() as work:
        if gone:
            work.db.execute(update(webhooks).filter_by(id=parcel.webhook_id).values(disabled=True))
        _put_off(work.db, parcel, error, asked_wait)


def _put_off(db: Connection, parcel: Parcel, error: str, asked_wait: float) -> None:
    change: dict[str, Any] = {"state": "failed"}
    if parcel.attempt <= len(_WAITS):
        wait = _WAITS[parcel.attempt - 1] * random.uniform(0.8, 1.2)
        change = {"due_at": Now() + max(wait, min(asked_wait, _WAITS[-1]))}
    ours = update(deliveries).filter_by(id=parcel.id, attempts=parcel.attempt, state="pending")
    db.execute(ours.values(error=error, **change))

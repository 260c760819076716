"""The outbox. A message is written in the transaction of its event, and stays until it has arrived."""

import os
import random
from collections.abc import Collection, Mapping
from secrets import token_hex
from typing import Any, NamedTuple

from sqlalchemy import Connection, and_, func, insert, literal_column, or_, select, update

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
_DUE = and_(deliveries.c.state == "pending", deliveries.c.due_at <= Now(), ~webhooks.c.disabled)
_ROUND = (webhooks.c.key_id, webhooks.c.host, webhooks.c.id % literal_column("4"))


class Round(NamedTuple):
    """What one sender carries, in order. A host has only a few, so one that hangs leaves senders for the others."""

    key_id: str
    host: str
    share: int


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
    query = select(webhooks).where(or_(subscribed, webhooks.c.run_id == summary["id"]))
    for hook in db.execute(query.with_for_update(read=True, key_share=True)).all():
        if event in (hook.events or [event]):
            base_url = (os.environ.get(PUBLIC_URL) or hook.base_url).rstrip("/")
            body = messages.standard(event, summary, actor, reason, iso(now(db)), base_url)
            text = jsonio.as_text(messages.for_slack(body) if hook.format == "slack" else body)
            message = {"webhook_id": hook.id, "message_id": f"msg_{token_hex(16)}", "event": event, "body": text}
            db.execute(
                insert(deliveries).values(**message, state="pending", attempts=0, created_at=Now(), due_at=Now())
            )


def waiting(store: Store, key_ids: Collection[str]) -> list[Round]:
    """Those with something due whose secrets this process can read, the least tried first."""
    query = select(*_ROUND).join(deliveries).where(_DUE, webhooks.c.key_id.in_(key_ids)).group_by(*_ROUND)
    with store.read() as db:
        return [Round(*each) for each in db.execute(query.order_by(func.min(deliveries.c.attempts)))]


def take(store: Store, vault: Vault, which: Round) -> Parcel | None:
    """Lease the oldest message that is due. If its sender dies, it comes due again."""
    oldest = select(deliveries.c.id.label("delivery"), webhooks).join(webhooks).order_by(deliveries.c.id).limit(1)
    oldest = oldest.where(_DUE, *(column == value for column, value in zip(_ROUND, which, strict=True)))
    with store.write() as work:
        if (hook := work.db.execute(oldest.with_for_update(of=deliveries, skip_locked=True)).first()) is None:
            return None
        lease = update(deliveries).filter_by(id=hook.delivery)
        lease = lease.values(attempts=deliveries.c.attempts + 1, due_at=Now() + TIMEOUT + 3)
        taken = work.db.execute(
            lease.returning(deliveries.c.attempts, deliveries.c.message_id, deliveries.c.body)
        ).one()
        parcel = Parcel(hook.delivery, hook.id, *taken, *vault.unlock(hook.locked))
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

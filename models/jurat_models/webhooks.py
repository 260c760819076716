"""Who is told of events: subscribers, and a run's own callback."""

from collections.abc import Sequence
from secrets import token_bytes
from typing import Any, Literal, NamedTuple, get_args

from sqlalchemy import Connection, delete, func, insert, select, update

from jurat.errors import NotFound
from jurat.hosts import origin
from jurat_models import audit, permits
from jurat_models.actors import Actor
from jurat_models.dialects import Now
from jurat_models.paging import Page, as_dict, equal, newest
from jurat_models.store import Store
from jurat_models.tables import deliveries, webhooks
from jurat_models.vault import Vault, as_webhook_secret

Event = Literal[
    "run.complete", "run.paused", "run.cancelled", "run.error", "report.ready_for_review", "report.assigned",
    "report.sent_back", "report.approved", "report.rejected", "report.withdrawn",
]  # fmt: skip
EVENTS: tuple[Event, ...] = get_args(Event)
Webhook = dict[str, Any]


def _count(state: str) -> Any:
    return (
        select(func.count()).where(deliveries.c.webhook_id == webhooks.c.id, deliveries.c.state == state).label(state)
    )


_SHOWN = select(
    *(
        webhooks.c[name]
        for name in ("id", "project", "run_id", "format", "events", "host", "base_url", "disabled", "created_at")
    ),
    *map(_count, ("pending", "failed")),
)
_DELIVERY = select(*(each for each in deliveries.c if each.name != "body"))


class Receiver(NamedTuple):
    url: str
    base_url: str  # of this server, for links
    listed: bool  # whether its host must be on the operator's list
    format: str = "standard"
    events: Sequence[str] = ()  # none means all


def _add(db: Connection, vault: Vault, receiver: Receiver, secret: str, project: str | None, run_id: int | None) -> int:
    if receiver.listed:
        permits.check_webhook(db, project, receiver.url)
    values = receiver._asdict() | {"project": project, "run_id": run_id, "host": origin(receiver.url)}
    # A URL is often a secret itself, as Slack's are.
    values |= {"locked": vault.lock([values.pop("url"), secret]), "key_id": vault.id}
    creation = insert(webhooks).values(values | {"disabled": False, "created_at": Now()})
    return int(db.execute(creation.returning(webhooks.c.id)).scalar_one())


def add_callback(db: Connection, vault: Vault, receiver: Receiver, project: str, run_id: int) -> None:
    _add(db, vault, receiver, vault.callback_secret(project), project, run_id)


def subscribe(store: Store, actor: Actor, receiver: Receiver, project: str | None) -> Webhook:
    """Its secret is given now, and never again."""
    vault, secret = Vault.for_sharing(store, operator=actor.proof == "operator"), as_webhook_secret(token_bytes(32))
    with store.write() as work:
        made = _shown(work.db, _add(work.db, vault, receiver, secret, project, None))
        audit.note(work.db, actor, "webhook.added", {"id": made["id"], "host": made["host"]}, project)
    return made | {"secret": secret}


def no_such_webhook(webhook_id: int) -> NotFound:
    return NotFound(f"There is no webhook {webhook_id}. `jurat webhooks` lists them.")


def _shown(db: Connection, webhook_id: int) -> Webhook:
    if (found := db.execute(_SHOWN.where(webhooks.c.id == webhook_id)).first()) is None:
        raise no_such_webhook(webhook_id)
    return as_dict(found)


def remove(store: Store, actor: Actor, webhook_id: int) -> Webhook:
    with store.write() as work:
        gone = _shown(work.db, webhook_id)
        work.db.execute(delete(webhooks).filter_by(id=webhook_id))
        audit.note(work.db, actor, "webhook.removed", {"id": webhook_id, "host": gone["host"]}, gone["project"])
    return gone


def retry(store: Store, actor: Actor, webhook_id: int) -> Webhook:
    """Switch it back on, and send now whatever has not arrived."""
    with store.write() as work:
        work.db.execute(update(webhooks).filter_by(id=webhook_id).values(disabled=False))
        unsent = update(deliveries).where(deliveries.c.webhook_id == webhook_id, deliveries.c.state != "delivered")
        work.db.execute(unsent.values(state="pending", attempts=0, due_at=Now()))
        found = _shown(work.db, webhook_id)
        audit.note(work.db, actor, "webhook.retried", {"id": webhook_id}, found["project"])
    return found


def listed(store: Store, actor: Actor, page: Page, project: str | None, run_id: int | None) -> list[Webhook]:
    """Subscribers or, with `run_id`, that run's callback."""
    query = _SHOWN.where(
        actor.scope(webhooks.c.project), webhooks.c.run_id == run_id, *equal(webhooks, project=project)
    )
    has_key = webhooks.c.key_id.in_([each.id for each in Vault.found(store.home)]).label("has_key")
    with store.read() as db:
        return list(map(as_dict, newest(db, query.add_columns(has_key), webhooks.c.id, page)))


def deliveries_to(store: Store, webhook_id: int, page: Page, state: str | None) -> list[dict[str, Any]]:
    query = _DELIVERY.where(*equal(deliveries, webhook_id=webhook_id, state=state))
    with store.read() as db:
        _shown(db, webhook_id)
        return list(map(as_dict, newest(db, query, deliveries.c.id, page)))

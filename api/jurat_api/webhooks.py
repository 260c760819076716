"""Routes for outgoing webhooks."""

from typing import Literal

from flask import Response
from pydantic import Field

from jurat_api.fields import Id, InProject, Paged, ReceiverUrl, Request, Word
from jurat_api.guard import actor
from jurat_api.replies import as_json, as_page, base_url, mode, store
from jurat_api.routing import ADMIN, VIEWER, Routes
from jurat_models import audit, webhooks
from jurat_models.vault import Vault

routes = Routes("webhooks")


class Subscription(Request):
    url: ReceiverUrl
    project: Word | None = Field(None, description="By default, all.")
    events: list[webhooks.Event] = Field([], description="By default, all.")
    format: Literal["standard", "slack"] = "standard"


class WebhooksPage(InProject):
    run_id: Id | None = Field(None, description="Give this run's callback, instead of the subscribers.")


class DeliveriesPage(Paged):
    state: Literal["pending", "delivered", "failed"] | None = None


class OfProject(Request):
    project: Word


@routes.post("/webhooks", ADMIN, {201: "NewWebhook"})
def subscribe(body: Subscription) -> Response:
    """Subscribe a URL to events. Its secret is shown only now."""
    actor().must_see(body.project)
    receiver = webhooks.Receiver(body.url, base_url(), mode().arrival == "enforced", body.format, body.events)
    return as_json(webhooks.subscribe(store(), actor(), receiver, body.project), 201)


@routes.get("/webhooks", VIEWER, "Page[Webhook]")
def listed(query: WebhooksPage) -> Response:
    """List subscribers."""
    return as_page(webhooks.listed(store(), actor(), query.page, query.project, query.run_id), query.limit)


@routes.route("DELETE", "/webhooks/<id:webhook_id>", ADMIN, "Webhook")
def remove(webhook_id: int) -> Response:
    """Unsubscribe, and drop what was not yet delivered."""
    return as_json(webhooks.remove(store(), actor(), webhook_id))


@routes.get("/webhooks/<id:webhook_id>/deliveries", VIEWER, "Page[Delivery]")
def deliveries(webhook_id: int, query: DeliveriesPage) -> Response:
    """Its messages, newest first."""
    return as_page(webhooks.deliveries_to(store(), webhook_id, query.page, query.state), query.limit)


@routes.post("/webhooks/<id:webhook_id>/retry", ADMIN, "Webhook")
def retry(webhook_id: int) -> Response:
    """Switch it back on, and send now whatever has not arrived."""
    return as_json(webhooks.retry(store(), actor(), webhook_id))


@routes.get("/callback-secret", ADMIN, "Secret")
def callback_secret(query: OfProject) -> Response:
    """The secret that signs what goes to the `callback_url` of this project's runs."""
    actor().must_see(query.project)
    with store().write() as work:
        audit.note(work.db, actor(), "callback_secret.read", {}, query.project)
    return as_json({"secret": Vault.for_sharing(store(), operator=mode().operator).callback_secret(query.project)})

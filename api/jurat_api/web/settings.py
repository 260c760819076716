"""Accounts, tokens, webhooks and the builder's model."""

from flask import Response

from jurat_api import accounts, builds, guard, projects, webhooks
from jurat_api.replies import store
from jurat_api.routing import NEEDS_OF
from jurat_api.web.base import Pages, data, field, form, see, show
from jurat_api.web.projects import project_names
from jurat_models import settings as stored
from jurat_models.actors import ROLES
from jurat_models.webhooks import EVENTS

_SHOWN = ("provider", "model", "endpoint", "key_env")
pages = Pages("settings")


@pages.page("/settings", NEEDS_OF[accounts.tokens])
def settings() -> Response:
    """Each part is for those whom the API gives it to."""
    me = guard.actor()
    return show(
        "settings.html",
        accounts=data(accounts.listed())["items"] if me.has("reviewer") else None,
        tokens=data(accounts.tokens(accounts.TokensPage(kind="token", limit=1000)))["items"],
        webhooks=data(webhooks.listed(webhooks.WebhooksPage(limit=1000)))["items"],
        builder=data(builds.builder()) if me.has("runner") else None,
        permits=data(projects.allowed())["items"],
        projects=project_names(),
        roles=ROLES,
        events=EVENTS,
    )


@pages.action("/settings/accounts", accounts.add)
def add_account() -> Response:
    accounts.add(form(accounts.NewAccount))
    return see("/settings?part=accounts")


@pages.action("/settings/account", accounts.change)
def change_account() -> Response:
    accounts.change(body := form(accounts.AccountChange))
    return see("/login" if body.password and guard.actor().is_called(body.name) else "/settings?part=accounts")


@pages.action("/settings/tokens", accounts.add_token)
def add_token() -> Response:
    made = data(accounts.add_token(form(accounts.NewToken, projects=[field("project")] if field("project") else None)))
    return show("secret.html", what="token", secret=made["token"])


@pages.action("/settings/tokens/<id:token_id>/revoke", accounts.revoke)
def revoke(token_id: int) -> Response:
    accounts.revoke(token_id)
    return see("/settings?part=tokens")


@pages.action("/settings/webhooks", webhooks.subscribe)
def subscribe() -> Response:
    made = data(webhooks.subscribe(form(webhooks.Subscription)))
    return (
        see("/settings?part=webhooks")
        if made["format"] == "slack"
        else show("secret.html", what="signing secret", secret=made["secret"])
    )


@pages.action("/settings/webhooks/<id:webhook_id>/remove", webhooks.remove)
def unsubscribe(webhook_id: int) -> Response:
    webhooks.remove(webhook_id)
    return see("/settings?part=webhooks")


@pages.action("/settings/webhooks/<id:webhook_id>/retry", webhooks.retry)
def retry(webhook_id: int) -> Response:
    webhooks.retry(webhook_id)
    return see("/settings?part=webhooks")


@pages.action("/settings/builder", builds.choose_builder)
def choose_builder() -> Response:
    """What was set through the API stays, as long as it is the same model."""
    given = {name: field(name).strip() for name in _SHOWN if field(name).strip()}
    before = stored.get(store(), stored.BUILDER) or {}
    if all(before.get(name) == given.get(name) for name in _SHOWN[:3]):
        given |= {name: value for name, value in before.items() if name not in _SHOWN}
    builds.choose_builder(builds.BuilderChoice(builder=None if field("reset") else given))
    return see("/settings?part=builder")

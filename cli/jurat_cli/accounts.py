"""Commands for accounts, tokens and logins."""

import sys
from contextlib import suppress
from typing import Any

import click

from jurat import InputError, Unauthorized
from jurat_cli import logins
from jurat_cli.connection import POSITIVE, RUN, connect, json_option, server, server_option
from jurat_cli.exits import PASSED, printable
from jurat_cli.printing import one_action, say, tabulate


def _ask_password(prompt: str, *, twice: bool = False) -> str:
    """Never from an option, where the shell's history and the list of processes would show it."""
    if sys.stdin.isatty():
        return str(click.prompt(prompt, hide_input=True, confirmation_prompt=twice, err=True))
    if not (line := sys.stdin.readline().rstrip("\r\n")):
        raise InputError("A password is needed. Run this in a terminal, or pipe the password in.")
    return line


@click.command()
@click.option("--add", metavar="NAME", help="Add an account, with --role [runner].")
@click.option("--set", "set_", metavar="NAME", help="Give an account another --role.")
@click.option("--role", type=click.Choice(["viewer", "runner", "reviewer", "admin"], case_sensitive=False))
@click.option("--password", metavar="NAME", help="Set this account's password, from a prompt or stdin.")
@click.option("--disable", metavar="NAME", help="Stop its logins and tokens from working.")
@click.option("--enable", metavar="NAME")
@json_option
@server_option
def users(role: str | None, as_json: bool, **actions: str | None) -> int:
    """List accounts, or add or change one."""
    one_action(**{name.rstrip("_"): value for name, value in actions.items()})
    action, name = next(((key, value) for key, value in actions.items() if value is not None), (None, None))
    if (role and action not in ("add", "set_")) or (action == "set_" and not role):
        raise click.UsageError("--role goes with --add or --set.")
    with connect(in_person=True) as client:
        if action is None:
            columns = {"Name": "name", "Role": "role", "Password": "has_password", "Disabled": "disabled"}
            found = client.call("GET", "/accounts")["items"]
            return tabulate(
                found, as_json, "There are no accounts. Add one: jurat users --add NAME --role admin", columns
            )
        change: dict[str, Any] = (
            {"role": role or "runner"} if action in ("add", "set_") else {"disabled": action == "disable"}
        )
        if action == "password":
            own = (client.call("GET", "/me")["name"] or "").casefold() == str(name).casefold()
            change = {"current_password": _ask_password("Current password")} if own else {}
            change["password"] = _ask_password("New password", twice=True)
        account = client.call("POST" if action == "add" else "PATCH", "/accounts", name=name, **change)
    hint = (
        "" if account["has_password"] or account["disabled"] else " To log in, it needs `jurat users --password NAME`."
    )
    state = (
        "has a new password"
        if action == "password"
        else "is disabled"
        if account["disabled"]
        else f"has the role {account['role']}"
    )
    return say(account, as_json, f"{account['name']} {state}.{hint}")


@click.command()
@click.option("--add", metavar="NAME", help="Make a token for this account, and print it. It is never shown again.")
@click.option("--project", "projects", multiple=True, metavar="NAME", help="Tie it to this project. Repeatable.")
@click.option("--days", type=POSITIVE, help="Let it expire.")
@click.option("--note", metavar="TEXT", help="What it is for.")
@click.option("--revoke", type=RUN, metavar="ID", help="Revoke a token or a login.")
@json_option
@server_option
def tokens(add: str | None, projects: tuple[str, ...], revoke: int | None, as_json: bool, **terms: Any) -> int:
    """List the tokens and logins that work, or make or revoke one."""
    one_action(add=add, revoke=revoke)
    if add is None and (projects or any(terms.values())):
        raise click.UsageError("--project, --days and --note go with --add.")
    with connect(in_person=True) as client:
        if add is not None:
            made = client.call("POST", "/tokens", account=add, projects=projects or None, **terms)
            return say(made, as_json, made["token"])
        if revoke:
            gone = client.call("DELETE", f"/tokens/{revoke}")
            return say(gone, as_json, "The {kind} {id} of {account} is revoked.".format(**gone))
        columns: dict[str, Any] = {"Id": "id", "Account": "account", "Kind": "kind"}
        columns |= {"Projects": lambda each: each["projects"] or "all", "Expires (UTC)": "expires_at", "Note": "note"}
        return tabulate(
            client.items("/tokens"), as_json, "There are no tokens. Make one: jurat tokens --add NAME", columns
        )


def _server() -> str:
    if not (url := server()):
        raise InputError("A login is for a server. Give --server URL, or set JURAT_SERVER.")
    return url


@click.command()
@click.argument("name")
@click.option("--print", "only_print", is_flag=True, help="Print the credential instead of saving it.")
@server_option
def login(name: str, only_print: bool) -> int:
    """Log in to a server for an hour, which lets you conclude reports."""
    url = _server()
    with connect() as client:
        made = client.log_in(name, _ask_password("Password"))
    if only_print:
        click.echo(made["token"])
    else:
        logins.save(url, made["token"], made["expires_at"])
        click.echo(printable(f"You are logged in as {made['account']} until {made['expires_at'][11:16]} UTC."))
    return PASSED


@click.command()
@server_option
def logout() -> int:
    """End the saved login."""
    if logins.saved(url := _server()):
        with connect(in_person=True) as client, suppress(Unauthorized):
            client.call("POST", "/logout")
    logins.forget(url)
    click.echo("You are logged out.")
    return PASSED


COMMANDS = (login, logout, users, tokens)

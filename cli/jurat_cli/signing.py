"""Commands that sign a scorecard, and verify one or a report's bundle. Those need no server and no network."""

import json
from datetime import UTC, datetime
from pathlib import Path

import click

from jurat import InputError
from jurat_cli.connection import FILE, config_option, connect, server_option, stacked
from jurat_cli.exits import NOT_PASSED, PASSED, printable

_scorecard_option = click.option("--scorecard", type=FILE, default="scorecard.json", show_default=True)
_evidence_options = stacked(
    click.argument("file", required=False, type=click.Path(path_type=Path)),
    _scorecard_option,
    click.option("--signature", type=FILE, help="[NAME.sig.json, beside the scorecard]"),
    click.option(
        "--public-key", metavar="KEY", help="Who must have signed: base64, or a file of keys [`signing.public_key`]."
    ),
    config_option,
)


@click.command()
@click.option("--out-private", type=FILE, default="jurat-private.pem", show_default=True)
@click.option("--out-public", type=FILE, default="jurat-public.txt", show_default=True)
def keygen(out_private: Path, out_public: Path) -> int:
    """Make an Ed25519 key pair, and print the public key. It never overwrites a file."""
    from jurat import signing

    click.echo(signing.make_keys(out_private, out_public))
    click.echo(printable(f"Wrote {out_public}, to share, and {out_private}, to keep out of version control."), err=True)
    return PASSED


@click.command()
@_scorecard_option
@click.option("--key", type=FILE, help="The private key [`signing.key` in the config].")
@click.option("--out", type=FILE, help="[NAME.sig.json, beside the scorecard]")
@click.option("--timestamp", metavar="ISO", help="The time to record [now].")
@config_option
def sign(scorecard: Path, key: Path | None, out: Path | None, timestamp: str | None, config: str | None) -> int:
    """Sign a scorecard's JSON."""
    from jurat import load_config

    if (key := key or load_config(config).place("signing.key")) is None:
        raise click.UsageError("Give --key FILE. `jurat keygen` makes one.")
    try:
        at = datetime.fromisoformat(timestamp) if timestamp else None
    except ValueError:
        raise click.UsageError("--timestamp takes a time such as 2026-03-01T09:30:00Z.") from None
    click.echo(printable(str(sign_file(scorecard, key, out, at and at.replace(tzinfo=at.tzinfo or UTC)))))
    return PASSED


def sign_file(scorecard: Path, key: Path, out: Path | None = None, at: datetime | None = None) -> Path:
    from jurat import signing
    from jurat.saving import save

    out = out or signing.beside(scorecard)
    if out.resolve() in (scorecard.resolve(), key.resolve()):
        raise InputError(f"The signature would overwrite {out}. Choose another --out.")
    document = signing.load(scorecard, InputError)
    return save(out, [json.dumps(signing.sign(document, signing.load_private_key(key), at), indent=2), "\n"])


@click.command()
@_evidence_options
@click.option("--approved", is_flag=True, help="Also exit 1 unless it approves a full run with no mock.")
@click.option("--target", "targets", multiple=True, metavar="NAME", help="Those that must be approved [all].")
def verify(
    file: Path | None,
    scorecard: Path,
    signature: Path | None,
    approved: bool,
    targets: tuple[str, ...],
    **keys: str | None,
) -> int:
    """Check that a report's bundle, or a scorecard, is as it was signed. Exits 1 if it is not."""
    from jurat import bundles, signing

    path, pinned = file or scorecard, _pinned(**keys)
    if (approved := approved or bool(targets)) and pinned is None:
        raise click.UsageError("Anyone can sign an approval, so say whose key must have: --public-key.")
    is_bundle = file is not None and bundles.is_one(file, signature)
    try:
        document, envelope = (
            bundles.verify(path, pinned) if is_bundle else bundles.verify_scorecard(path, signature, pinned)
        )
    except signing.NotVerified as error:
        click.echo(printable(f"NOT VERIFIED: {error}."))
        return NOT_PASSED
    click.echo(printable(f"VERIFIED: {path} is as {envelope['public_key']} signed it, at {envelope['signed_at']}."))
    for line in bundles.described(document) if is_bundle else ():
        click.echo(printable(line))
    if pinned is None:
        click.echo("That shows integrity, not authorship: anyone can sign. Pin the signer with --public-key.")
    if approved and not (is_bundle and bundles.approves(document, targets)):
        click.echo("NOT APPROVED: it must approve each target that is wanted, on a full run with no mock.")
        return NOT_PASSED
    return PASSED


def _pinned(public_key: str | None, config: str | None) -> list[bytes] | None:
    from jurat import load_config, signing

    if public_key:
        return signing.load_public_keys(public_key)
    settings = load_config(config)
    given = settings.get("signing.public_key")
    return signing.load_public_keys(given, settings.path.parent if settings.path else Path()) if given else None


@click.command()
@_evidence_options
@click.option("--target", metavar="NAME", help="Whose card, if the report has several.")
@click.option("--out-dir", type=click.Path(file_okay=False, path_type=Path), help="[beside the file]")
def attest(
    file: Path | None, scorecard: Path, signature: Path | None, target: str | None, out_dir: Path | None, **keys: str
) -> int:
    """Write the agent card of a scorecard, or of a report's bundle. Exits 1 if its signature does not hold."""
    from jurat import attesting, bundles, signing
    from jurat.attesting import sources

    path, pinned = file or scorecard, _pinned(**keys)
    try:
        if bundles.is_one(path, signature):
            card = attesting.agent_card(sources.of_a_bundle(path, target, pinned))
        else:
            signature = signature or next(filter(Path.exists, [signing.beside(path)]), None)
            card = attesting.agent_card(sources.of_a_scorecard(path, signature, pinned))
    except signing.NotVerified as error:
        click.echo(printable(f"NOT VERIFIED: {error}. No card was written."))
        return NOT_PASSED
    paths = attesting.write_card(card, out_dir or path.parent)
    for status, names in card["coverage"].items():
        click.echo(f"{status.title()}: {', '.join(names) or 'none'}")
    click.echo(printable(f"Wrote {' and '.join(map(str, paths))}."), err=True)
    return PASSED


@click.command()
@server_option
def keys() -> int:
    """Print the public key that signs reports, then those that signed earlier ones."""
    with connect() as client:
        found = client.signing_keys()
    if not found:
        raise InputError("There is no signing key here yet. The first approval makes one, and so does `jurat serve`.")
    click.echo("\n".join(printable(each["public_key"]) for each in found))
    return PASSED


COMMANDS = (verify, keys, keygen, sign, attest)

import base64
import hashlib
import json

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey
from hypothesis import given
from hypothesis import strategies as st

from jurat import signing
from tests.library.test_datasets import VALUES
from tests.support.rows import CLEAN, save

KEY = Ed25519PrivateKey.from_private_bytes(bytes(32))


def spelt(value):
    return json.dumps(value, sort_keys=True, separators=(",", ":"), ensure_ascii=False).encode()


def test_a_run_signs_its_scorecard_and_only_that_signer_verifies(site):
    public = site.jurat("keygen").stdout.strip()
    assert (site.folder / "jurat-private.pem").stat().st_mode & 0o777 == 0o600
    save(site.folder / "rows.jsonl", [CLEAN | {"id": "é"}])
    site.jurat("run", "--dataset", "rows.jsonl", "--format", "md", "--sign", "jurat-private.pem")
    card, envelope = (json.loads((site.folder / name).read_text()) for name in ("scorecard.json", "scorecard.sig.json"))
    signature = base64.b64decode(envelope.pop("signature"))
    Ed25519PublicKey.from_public_bytes(base64.b64decode(public)).verify(signature, spelt(envelope))
    assert envelope["content_sha256"] == hashlib.sha256(spelt(card)).hexdigest()

    assert "not authorship" in site.jurat("verify").stdout
    (site.folder / "scorecard.json").write_text(json.dumps(dict(reversed(card.items())), indent=8), "utf-16")
    for pin in (public, "jurat-public.txt"):
        assert "authorship" not in site.jurat("verify", "--public-key", pin).stdout

    (site.folder / ".jurat.yml").write_text("signing: {key: other.pem, public_key: jurat-public.txt}")
    site.jurat("keygen", "--out-private", "other.pem", "--out-public", "other.txt")
    site.jurat("sign", "--timestamp", "2026-03-01T09:30:00Z")
    assert "another key" in site.jurat("verify", exits=1).stdout
    assert "2026-03-01T09:30:00+00:00" in site.jurat("verify", "--public-key", "other.txt").stdout


@pytest.mark.parametrize(
    ("name", "old", "new", "said"),
    [
        ("scorecard.json", "FAIL", "PASS", "has changed"),
        ("scorecard.json", "{", '{"decision": "PASS", ', "given twice"),
        ("scorecard.json", "}", "", "cannot be read"),
        ("scorecard.sig.json", '"signed_at": "2', '"signed_at": "1', "not valid"),
        ("scorecard.sig.json", '"signature": "', '"signature": "!', "not valid"),
        ("scorecard.sig.json", '"public_key": "', '"public_key": "AAAA', "not valid"),
        ("scorecard.sig.json", "{", '{"approver": "someone", ', "not valid"),
        ("scorecard.sig.json", "ed25519", "none", "not known"),
        ("scorecard.sig.json", '"signature":', '"sig":', "lacks `signature`"),
    ],
)
def test_any_change_fails_in_one_line(site, name, old, new, said):
    texts = {
        "scorecard.json": '{"decision": "FAIL"}',
        "scorecard.sig.json": json.dumps(signing.sign({"decision": "FAIL"}, KEY)),
    }
    for each, text in (texts | {name: texts[name].replace(old, new)}).items():
        (site.folder / each).write_text(text)
    [line] = site.jurat("verify", exits=1).stdout.splitlines()
    assert said in line


@given(st.dictionaries(st.text(), VALUES), st.dictionaries(st.text(), VALUES))
def test_a_signature_fits_its_own_document_and_no_other(document, other):
    envelope = signing.sign(document, KEY)
    signing.verify(signing.parse(json.dumps(document, indent=1).encode()), envelope, None)
    if spelt(other) != spelt(document):
        with pytest.raises(signing.NotVerified):
            signing.verify(other, envelope, None)


def test_a_key_is_never_overwritten_and_a_bad_one_is_refused_before_the_run(site):
    (site.folder / "jurat-public.txt").write_text("kept")
    assert "File exists" in site.jurat("keygen", exits=2).stderr
    assert [(path.name, path.read_text()) for path in site.folder.iterdir()] == [("jurat-public.txt", "kept")]
    save(site.folder / "rows.jsonl", [CLEAN])
    assert (
        "not an unencrypted Ed25519"
        in site.jurat("run", "--dataset", "rows.jsonl", "--sign", "jurat-public.txt", exits=2).stderr
    )
    assert not (site.folder / ".jurat").exists()
    site.jurat("keygen", "--out-public", "p.txt")
    overwriting = ["--scorecard", "rows.jsonl", "--key", "jurat-private.pem", "--out", "jurat-private.pem"]
    assert "would overwrite" in site.jurat("sign", *overwriting, exits=2).stderr

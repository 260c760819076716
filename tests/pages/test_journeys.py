"""What people do, in real Chromium."""

import threading

import pytest
from playwright.sync_api import expect

import jurat
from tests.support import showroom
from tests.support.builder import Script
from tests.support.pipelines import HELPFUL, SAYS_YES, write_pipeline, write_results
from tests.support.processes import ROOT, Site
from tests.support.provider import refuses, votes
from tests.support.services import until
from tests.support.showroom import ADMIN, PASSWORD


def refused(visitor, text):
    """The browser logs a refusal's status as an error."""
    visitor.sees(text)
    assert "status of 4" in visitor.faults.pop()


@pytest.fixture
def team_site(tmp_path, postgres, broker):
    with Site(tmp_path, JURAT_DB_URL=postgres.new_database(), JURAT_BROKER_URL=broker.url) as site:
        site.service("sandbox-worker", env={"JURAT_DB_URL": ""})
        yield site


def test_from_login_to_a_verified_export(team_site, provider, visit):
    site, client = team_site, showroom.open_up(team_site, provider)
    Script(provider)
    provider.models["target"] = lambda call: "There is none." if "no window" in call.text else "It is 30 days."
    ann = visit(site).log_in(ADMIN, "/settings?part=builder")
    ann.choose("Provider", "openai_compat")
    ann.fill({"Model": "builder", "Endpoint": provider.url})
    ann.press("Save")
    ann.sees("An admin chose it.")

    ann.press("Pipelines")
    ann.press("Build a pipeline")
    ann.fill({"Pipeline's name": "desk", "What must it do?": "- State the window.\n- Name days, by code."})
    ann.press("Show how they are split")
    ann.sees("R2")
    ann.fill({"Model": "target", "Endpoint": provider.url})
    ann.press("Test the connection")
    ann.sees("It answered")
    ann.press("Build")
    ann.press("Open the draft")

    ann.page.get_by_role("link", name="r2_").click()
    ann.fill({"A sample answer": "It is 99 days."})
    ann.press("Try it")
    ann.sees("your sample")
    source = ann.page.locator("[name=source]")
    good = source.input_value()
    source.fill('def check(response, context):\n    return {"passed": True}\n')
    ann.press("Save as a new draft")
    refused(ann, "It was not saved")
    source.fill(f"# Looked over.\n{good}")
    ann.press("Save as a new draft")
    ann.sees("desk, version 2")
    ann.press("Diff with version 1")
    expect(ann.page.locator("ins")).to_have_text("+# Looked over.")
    ann.page.go_back()
    ann.press("Activate")
    ann.press("Estimate the cost")
    ann.sees("would make")
    ann.press("Start the run")
    ann.press("Read the report")

    ann.press("Cases")
    ann.choose("Show", "Failed")
    ann.press("Filter")
    ann.page.wait_for_url("**show=failed**")
    failures = ann.page.locator(".cell a").count()
    assert failures > 1
    ann.page.locator(".cell a").first.click()
    for left in reversed(range(failures)):
        ann.page.wait_for_load_state()
        with ann.page.expect_navigation():
            ann.page.keyboard.press("p")
            ann.page.keyboard.type(f"Just fine, with {left} to go.")
            ann.page.keyboard.press("Enter")
    ann.sees("That was the last one")
    ann.press("return to the report")
    ann.sees(f"Reviewers overrode {failures} results")
    ann.press("Approve")
    ann.sees(f"Approved by {ADMIN}")
    with ann.page.expect_download() as download:
        ann.press("Download the signed bundle")
    download.value.save_as(site.folder / "report.zip")
    (site.folder / "key.txt").write_text(client.signing_keys()[0]["public_key"])
    assert ADMIN in site.jurat("verify", "report.zip", "--public-key", "key.txt").stdout
    assert "Just fine, with 0 to go." in [each["reason"] for each in client.report(1)["overrides"]]
    ann.press("Log out")
    ann.page.goto("/reports/1")
    ann.sees("Log in to Jurat")


def test_a_run_is_watched_paused_resumed_and_its_errors_retried(site, provider, visit):
    client, released = showroom.open_up(site, provider), threading.Event()
    provider.models["target"] = lambda call: (
        refuses(400, "too long") if call.text.endswith("1") else released.wait(60) and "yes"
    )
    client.start(write_pipeline(site.folder, provider.target(limits={"concurrency": 4}), [SAYS_YES], 30))
    ann = visit(site).log_in(ADMIN, "/runs/1")
    ann.sees("HTTP 400: too long")
    (table := ann.page.get_by_role("group", name="Targets")).click()
    for _ in range(2):  # it goes on updating, and the focus stays
        expect(live := ann.page.locator("#progress")).not_to_have_attribute("hx-get", live.get_attribute("hx-get"))
    expect(table).to_be_focused()
    ann.press("Cancel")
    ann.sees("Nothing is lost")
    released.set()
    ann.press("Resume")
    ann.sees("30 of 30 trials")
    expect(ann.page.get_by_role("row", name="HTTP 400: too long")).to_contain_text("3")
    provider.models["target"] = "yes"
    ann.press("Retry the errors")
    ann.sees("There are none.")
    assert client.summary(1)["decision"] == "PASS"


def test_a_live_page_outlasts_the_servers_restart(site, provider, visit):
    released = threading.Event()
    provider.models["target"] = lambda call: released.wait(60) and "yes"
    jurat.Client(site.serve().url).start(write_pipeline(site.folder, provider.target(), [SAYS_YES]))
    ann = visit(site)
    ann.page.goto("/runs/1")
    site.server.kill()
    expect(ann.page.locator("#offline")).to_be_visible()
    released.set()
    site.serve(port=int(site.url.rpartition(":")[2]))
    ann.sees("Read the report")
    ann.faults.clear()


def test_a_refusal_keeps_what_was_typed_and_stale_evidence_is_refused(site, provider, visit):
    client = showroom.open_up(site, provider)
    client.run(write_results(site.folder, {"a": "PF", "b": "PF"}))
    client.call("POST", "/accounts", name="bob", role="reviewer", password=PASSWORD)
    bob = visit(site).log_in("bob", "/reports/1")
    bob.fill({"Reason": "Good enough."})
    bob.press("Approve")
    refused(bob, "Tick the targets")
    bob.page.get_by_label("a (FAIL)").check()
    bob.page.keyboard.press("Enter")
    refused(bob, "Enter alone signs nothing")
    client.override(1, "fail", "wrong after all", id="0-0")
    bob.press("Approve")
    refused(bob, "has changed since it was read")
    expect(bob.field("Reason")).to_have_value("Good enough.")
    bob.press("Send back")
    bob.press("Put it in the queue")
    bob.sees("awaits review")
    bob.page.get_by_text("Assign", exact=True).first.click()
    bob.fill({"Reason": "Both get it wrong.", "Reviewer": ADMIN})
    bob.press("Assign")
    bob.sees(f"awaits review by {ADMIN}")
    expect(bob.field("Reason")).to_have_value("Both get it wrong.")
    bob.context.clear_cookies()
    bob.press("Reject")
    refused(bob, "Your login has ended")
    with bob.context.expect_page() as opened:
        bob.press("Log in again")
    first, bob.page, token = bob.page, opened.value, bob.page.locator("[name=csrf]").first
    old = token.input_value()
    bob.log_in("bob").page = first
    expect(token).not_to_have_value(old)
    bob.press("Reject")
    bob.sees("Rejected by bob")
    assert client.report(1)["approved_by"] is None


def test_a_sample_is_labelled_from_the_keyboard_in_open_mode(site, provider, visit):
    provider.models["judge"] = lambda call: votes(int("good" in call.text))
    rows = [{"input": f"q{n}", "agent_output": ("good", "poor")[n % 2]} for n in range(20)]
    client = jurat.Client(site.serve().url)
    client.run(write_pipeline(site.folder, {"adapter": "recorded"}, [HELPFUL], rows, judges={"j": provider.judge()}))
    ann = visit(site)
    ann.page.goto("/reports/1")
    ann.press("Label a blind sample")
    ann.press("Draw a sample")
    ann.fill({"Your name": "Zoë"})
    ann.page.keyboard.press("Escape")
    for number in range(20):
        ann.sees(f"Item {number + 1}:")
        shown = ann.page.locator(".columns").inner_text()
        assert "deserves" not in shown
        ann.page.keyboard.press("p" if "good" in shown else "f")
    ann.sees("The judge of helpful is calibrated")
    assert client.report(1)["audit"][-1]["actor"] == "Zoë"


def test_files_are_imported_other_rows_uploaded_and_both_run(site, provider, visit):
    client, example = showroom.open_up(site, provider), ROOT / "examples/arithmetic"
    ann = visit(site).log_in(ADMIN, "/pipelines")
    ann.field("Files").set_input_files([example / "jurat.yaml"])
    ann.press("Import as a draft")
    refused(ann, '"rows.jsonl" was not among the files')
    ann.field("Files").set_input_files([example / "jurat.yaml", example / "rows.jsonl"])
    ann.press("Import as a draft")
    ann.press("Activate")
    ann.sees("Start the run")
    (site.folder / "two.jsonl").write_text("".join((example / "rows.jsonl").read_text().splitlines(True)[:2]))
    ann.press("Datasets")
    ann.field("File").set_input_files(site.folder / "two.jsonl")
    ann.fill({"For the project": "arithmetic"})
    ann.press("Upload")
    ann.sees("two.jsonl")
    ann.page.goto("/versions/1")
    ann.choose("Rows for", ann.page.locator("option", has_text="two.jsonl (2 rows").last.inner_text())
    ann.page.get_by_text("Options").click()
    ann.fill({"Labels": "release: v2"})
    ann.press("Start the run")
    ann.sees("4 of 4 trials")
    assert client.summary(1)["labels"] == {"release": "v2"}


def test_a_failed_build_is_corrected_and_a_check_regenerated(site, provider, visit):
    client, ann = showroom.open_up(site, provider), visit(site).log_in(ADMIN, "/pipelines/new")
    client.call("POST", "/settings/builder", builder=provider.judge("missing"))
    ann.fill({"Pipeline's name": "desk", "What must it do?": "Replies never contain personal data.", "Model": "target"})
    ann.fill({"Endpoint": provider.url})
    ann.press("Build")
    ann.press("Change it, and build again")
    expect(ann.field("Endpoint")).to_have_value(provider.url)
    ann.page.get_by_label("Go by keywords").check()
    ann.press("Build")
    ann.press("Open the draft")
    provider.models["missing"] = Script(provider)
    ann.page.get_by_role("link", name="r1_").click()
    ann.page.get_by_label("Go by keywords").uncheck()
    ann.press("Regenerate")
    ann.press("Open the draft")
    ann.sees("desk, version 2")


def test_accounts_tokens_and_webhooks_are_managed_and_no_key_is_shown(site, provider, receiver, visit):
    site.env["BUILDER_KEY"] = "a-key-that-must-not-show"
    site.jurat("allow", "--webhook", receiver.url.removesuffix("/v1"))
    site.jurat(
        "allow", "--endpoint", provider.url.removesuffix("/v1"), "--key-env", "BUILDER_KEY", "--key-env", "NO_KEY"
    )
    client = showroom.open_up(site, provider)
    ann = visit(site).log_in(ADMIN, "/settings")
    ann.fill({"Name": "ci"})
    ann.choose("Role", "runner")
    ann.press("Add the account")
    ann.sees("Change ci")
    ann.press("Tokens")
    ann.choose("Account", "ci")
    ann.press("Make the token")
    bot = jurat.Client(site.url, ann.page.locator(".secret").inner_text())
    assert bot.call("GET", "/me")["name"] == "ci"
    ann.press("Webhooks")
    ann.fill({"URL": receiver.url})
    ann.press("Add the webhook")
    ann.sees("whsec_")
    bot.run(write_results(site.folder, {"a": "P"}))
    until(lambda: receiver.calls)
    ann.press("Tokens")
    with ann.page.expect_navigation():
        ann.page.get_by_role("row", name="ci").get_by_role("button").click()
    with pytest.raises(jurat.Unauthorized):
        bot.call("GET", "/me")
    for key, state in (("BUILDER_KEY", "✓ set"), ("NO_KEY", "! unset")):
        client.call("POST", "/settings/builder", builder=provider.judge(key_env=key))
        ann.press("Builder model")
        ann.sees(f"{key} is {state}")
        assert "must-not-show" not in ann.page.content()
    with pytest.raises(jurat.Forbidden, match="not allowed"):
        client.call("POST", "/settings/builder", builder=provider.judge(key_env="JURAT_SECRET_KEY"))


def test_huge_answers_do_not_weigh_on_the_grid(site, visit):
    rows = [{"input": f"q{n}", "agent_output": "word \u00e9 " * 150_000 + "needle" * (n == 20)} for n in range(30)]
    jurat.Client(site.serve().url).run(write_pipeline(site.folder, {"adapter": "recorded"}, [SAYS_YES], rows))
    ann = visit(site)
    assert len(ann.page.goto("/runs/1/cases").body()) < 60_000
    ann.page.keyboard.press("/")
    ann.page.keyboard.type("NEEDLE\n")
    ann.sees("1 case with that text")
    ann.page.locator(".cell a").click()
    ann.sees("These are the first 20,000 of 1,050,006 characters")
    assert len(ann.page.content()) < 100_000


def test_the_pages_work_without_scripts(site, provider, visit):
    showroom.open_up(site, provider).run(write_results(site.folder, {"a": "PF"}))
    ann = visit(site, java_script_enabled=False).log_in(ADMIN, "/runs/1/trial?id=0-1")
    ann.page.get_by_label("Pass").first.check()
    ann.fill({"Reason": "It is right."})
    ann.press("Save Enter")
    ann.press("Report")
    ann.press("Approve")
    ann.sees(f"Approved by {ADMIN}")

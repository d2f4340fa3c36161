"""The console in a real Chromium, served by the real command."""

import json
import os
import re
import shutil
from datetime import UTC, datetime, timedelta

import pytest
from axe_playwright_python.sync_playwright import Axe
from playwright.sync_api import expect, sync_playwright

from streams import labelling
from tests.support import ListTagger, calm, complaints, feed, in_order, stresswatch
from warehouse import labels
from warehouse.alerts import list_alerts
from warehouse.store import Store

CHROMIUM = shutil.which("chromium")
PAGES = ("/", "/alerts", "/stressors", "/label", "/model", "/pipeline", "/try", "/docs")
MARKUP = "</script><img src=x onerror=alert(1)>'\"{{7*7}}"
TRAINING = 300_000  # Milliseconds to wait for a model.

pytestmark = pytest.mark.skipif(not CHROMIUM, reason="needs chromium")
expect.set_options(timeout=30_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def page(browser):
    """A page far from UTC, which must raise no error and load nothing from elsewhere."""
    with browser.new_context(timezone_id="Pacific/Kiritimati") as context:
        opened, faults = context.new_page(), []
        opened.on("pageerror", lambda error: faults.append(error))
        opened.on("dialog", lambda dialog: dialog.type == "confirm" or faults.append(dialog.message))
        opened.on("dialog", lambda dialog: dialog.accept())
        opened.on("console", lambda line: "Content Security Policy" in line.text and faults.append(line.text))
        own = ("http://127.0.0.1:", "data:", "file:")
        opened.on("request", lambda request: request.url.startswith(own) or faults.append(request.url))
        yield opened
    assert not faults


def check_page(page):
    """axe finds nothing serious, and a phone need not scroll sideways."""
    if page.url.endswith("/docs"):
        expect(page.get_by_text("/api/tag")).to_be_visible()
    found = Axe().run(page).response["violations"]
    serious = [
        (one["id"], one["nodes"][0]["html"]) for one in found if one["impact"] in ("serious", "critical")
    ]
    assert not serious, page.url
    wide = page.viewport_size
    page.set_viewport_size({"width": 375, "height": 700})
    expect(page.locator("html")).to_have_js_property("scrollWidth", 375)
    page.set_viewport_size(wide)


def mark_by_keyboard(page, pattern):
    """Clears the suggestions, and marks the words that match."""
    words = page.locator("#post [data-word]").all_text_contents()
    page.keyboard.press("x")
    if found := re.search(pattern, " ".join(words)):
        before, length = found.string.count(" ", 0, found.start()), found[0].count(" ")
        for key in ["Home", *["ArrowRight"] * before, *["Shift+ArrowRight"] * length, "Space"]:
            page.keyboard.press(key)


def test_from_the_demos_alert_through_ten_labels_to_a_promoted_model(page, serving, demo_copy):
    pytest.importorskip("torch")
    with serving("demo", "--data", demo_copy()) as address:
        for path in PAGES:
            page.goto(address + path)
            check_page(page)
        page.goto(address)
        expect(page.locator("#heading")).to_contain_text("3 Mar 2025 to 13 May 2025")
        expect(page.locator("canvas")).to_have_count(3)
        page.locator("#alerts").get_by_role("link", name="wildfire").click()
        expect(page.locator("#why")).to_contain_text("authors in demo-valley")
        page.get_by_role("button", name="Acknowledge").click()
        expect(page.locator("h1")).to_contain_text("acknowledged")
        check_page(page)
        page.get_by_role("link", name=re.compile(r"Label \d+ posts")).click()
        first = page.locator("#serving").inner_text()

        expect(page.locator("#reveal")).to_be_focused()
        assert page.locator("#post").text_content() == ""
        page.keyboard.press("Enter")
        for done in range(10):
            expect(page.locator("#progress")).to_contain_text(f"{done} labelled")
            mark_by_keyboard(page, r"wildfires?( smoke)?")
            page.keyboard.press("Enter")
        expect(page.locator("#progress")).to_contain_text("10 labelled")
        page.keyboard.press("a")
        verdict = page.locator("#outcome .tag")
        expect(verdict).to_have_text(re.compile("promoted|refused|unchanged|failed"), timeout=TRAINING)
        expect(page.locator("#learning table")).to_contain_text("old stressors")
        # The shipped model may read these posts too well to be beaten. The person then has the last word.
        if verdict.inner_text() == "refused":
            expect(page.locator("#outcome")).to_contain_text(
                re.compile("not clearly better|nothing to learn")
            )
            page.get_by_role("button", name=re.compile("Promote .* anyway")).click()
        expect(page.locator("#learning header")).to_contain_text("adapted on")
        adapted = page.locator("#serving").inner_text()
        assert adapted != first
        check_page(page)

        page.get_by_role("button", name="Roll back").click()
        expect(page.locator("#serving")).to_have_text(first)
        page.goto(f"{address}/model")
        page.get_by_role("button", name=f"Promote {adapted}").click()
        expect(page.locator("#model-summary")).to_contain_text(adapted)
        page.emulate_media(color_scheme="dark")
        check_page(page)
        page.goto(f"{address}/try")
        page.get_by_label("Post", exact=True).fill("😭😭 I'm so stressed about the wildfire smoke.")
        page.get_by_role("button", name="Find stressors").click()
        expect(page.locator("mark")).to_contain_text("wildfire")
        expect(page.locator("#verdict")).to_contain_text(adapted)


def test_markup_stays_text_and_labels_keep_their_offsets(page, serving, tmp_path):
    def write(wording, chooser):
        filler = " ".join(
            "".join(chooser.choices("bdgkmaeiou", k=6)) for _ in range(6)
        )  # Or they are copies.
        return f"😭👩‍👧 {MARKUP} {filler}.\r\nI'm so stressed about {wording}, honestly"

    with Store(tmp_path) as store:
        rise = complaints("zorblat", range(20, 24), 6, write=write, community=MARKUP)
        feed(store, in_order(calm(25, community=MARKUP), rise), ListTagger("zorblat"))
        alert = list_alerts(store)[0]
        labelling.fill_queue(store, alert)
        with serving("serve", "--data", tmp_path, "--no-trainer") as address:
            page.goto(f"{address}/label?alert={alert.id}")
            page.get_by_role("button", name="Show the posts").click()
            expect(page.locator("#post")).to_contain_text(MARKUP)
            page.keyboard.press("Enter")
            expect(page.locator("#progress")).to_contain_text("1 labelled")
            page.keyboard.press("u")
            expect(page.locator("#progress")).to_contain_text("0 labelled")
            mark_by_keyboard(page, "zorblat , honestly")
            page.locator("#post").get_by_text("stressed").click()
            page.keyboard.press("Enter")
            expect(page.locator("#progress")).to_contain_text("1 labelled")
            (label,) = labels.list_labels(store)
            assert [label.text[span.start : span.end] for span in label.spans] == [
                "stressed",
                "zorblat, honestly",
            ]

            page.goto(f"{address}/stressors")
            page.get_by_role("button", name="Rename zorblat").click()
            page.get_by_label("New name").fill(MARKUP)
            page.keyboard.press("Enter")
            page.get_by_role("button", name=f"Mute {MARKUP}").click()
            expect(page.get_by_role("row", name=MARKUP)).to_contain_text("muted")
            page.get_by_role("button", name="Merge debt").click()
            page.get_by_label("Merge into").fill("no such thing")
            page.keyboard.press("Enter")
            expect(page.locator("#merge .fault")).to_contain_text("No stressor is called")
            page.get_by_label("Merge into").fill("rent")
            page.keyboard.press("Enter")
            expect(page.get_by_role("link", name="debt")).to_have_count(0)

            report = tmp_path / "report.html"
            stresswatch("report", "--data", tmp_path, "--out", report)
            assert "honestly" not in report.read_text()
            own = (
                f"{address}/stressors/{alert.stressor_id}",
                f"{address}/alerts/{alert.id}",
                report.as_uri(),
            )
            for where in (*own, address):
                page.goto(where)
                expect(page.locator("main")).to_contain_text(MARKUP)
                expect(page.locator("canvas").first).to_be_visible()
                assert page.locator("main img").count() == 0 and "honestly" not in page.content()
                check_page(page)
            page.get_by_role("combobox", name="Community").select_option(MARKUP)
            page.wait_for_url(re.compile("community="))
            page.get_by_role("link", name="7d").click()
            expect(page.locator("#heading")).to_contain_text("21 Jan 2021 to 28 Jan 2021")
            expect(page.get_by_role("combobox", name="Community")).to_have_value(MARKUP)
            page.goto(f"{address}/alerts/{alert.id}")
            page.get_by_role("button", name="Dismiss").click()
            expect(page.locator("h1")).to_contain_text("dismissed")


def test_an_empty_console_fills_while_a_run_goes_on_whatever_the_time_zones(page, serving, tmp_path):
    far = {"env": os.environ | {"TZ": "America/Los_Angeles"}}
    with serving("serve", "--data", tmp_path, **far) as address:
        for path in PAGES[:-2]:
            assert page.goto(address + path).ok
        page.goto(f"{address}/?last=1h")
        expect(page.get_by_text("No posts yet")).to_be_visible()
        check_page(page)

        time = datetime.now(UTC) - timedelta(minutes=5)
        posts = [
            {"id": name, "time": time.isoformat(), "text": "I'm so stressed about rent"} for name in "abc"
        ]
        stresswatch("run", "-", "--data", tmp_path, input="\n".join(map(json.dumps, posts)), **far)
        expect(page.locator("#top-stressors li")).to_have_text(re.compile(r"rent\s+3"))
        expect(page.get_by_text("No posts yet")).to_be_hidden()
        page.locator("#stressed .u-over").hover()
        expect(page.locator("#stressed .tip")).to_contain_text(f"{time.year}, {time:%H}:00")

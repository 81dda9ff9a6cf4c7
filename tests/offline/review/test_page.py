"""`pinose review` as a process, and its page in a real browser."""

import re
import signal
import subprocess
from contextlib import contextmanager

import httpx
import pytest
from playwright.sync_api import expect

from pinose.core.feedback import feedback_path
from tests.live import pinose_process
from tests.offline.review.logs import row, saved_labels, write_log

PHONE, DESK = {"width": 360, "height": 640}, {"width": 1280, "height": 800}
MARKUP = "<img src=x onerror=alert(1)><script>alert(2)</script>"
PRICES = "\n".join([*(f"| Parcel {number} | $5 |" for number in range(60)), f"| Express {MARKUP} | $11 |"])


def rows():
    first = row("first", 0.49, ["🚚 We deliver.", f"Express {MARKUP} costs $4."], question=MARKUP + "w" * 300)
    first |= {"context": [{"text": PRICES, "id": MARKUP}], "policy": "shop"}
    wrong, end = first["detection"]["sentences"][1], len(first["response"])
    wrong["evidence"] = {"source": "context", "index": 0, "start": PRICES.index("| Express"), "end": len(PRICES)}
    wrong |= {"spans": [{"start": end - 3, "end": end - 1}], "reason": MARKUP}
    return [row("last", 0.1), first, row("second", 0.6)]


@contextmanager
def reviewing(path):
    with pinose_process("review", path, stdout=subprocess.PIPE) as running:
        running.stdout.readline()
        running.url = re.fullmatch(r"Open (http://127\.0\.0\.1:\d+/#\S+)\n", running.stdout.readline())[1]
        yield running


@pytest.fixture
def log(tmp_path):
    return write_log(tmp_path, rows())


@pytest.fixture
def review(log):
    with reviewing(log) as running:
        yield running


@contextmanager
def opened(browser, url, viewport):
    """The page must load nothing from elsewhere, and run nothing that a user wrote."""
    page, fetched, raised = browser.new_page(viewport=viewport), [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", lambda error: raised.append(error))
    page.on("dialog", lambda dialog: raised.append(dialog))
    page.goto(url)
    yield page
    page.close()
    assert (raised, [one for one in fetched if not one.startswith(url.partition("#")[0])]) == ([], [])


def given(log):
    return [(one["request_id"], one["sentence"], one["label"]) for one in saved_labels(log)]


def test_the_keyboard_labels_answers_and_sentences_and_each_is_saved_at_once(browser, review, log):
    with opened(browser, review.url, DESK) as page:
        expect(page.locator("#about")).to_contain_text("first")
        for key in ("Control+r", "ArrowDown", "ArrowDown", "w"):
            page.keyboard.press(key)
        expect(page.locator(".sentence").nth(1)).to_contain_text("Labelled wrong")
        expect(page.locator("#passages mark")).to_be_in_viewport()
        assert given(log) == [("first", 1, False)] and saved_labels(log)[0]["policy"] == "shop"
        page.reload()
        for key, shown in [("", 2), ("r", 3), ("ArrowLeft", 2), ("W", 3)]:
            if key:
                page.keyboard.press(key)
            expect(page.locator("#place")).to_have_text(f"Answer {shown} of 3")
        page.keyboard.press("ArrowRight")
        expect(page.locator("#end")).to_be_visible()
        expect(page.locator("#tally")).to_contain_text("0 right, 2 wrong")
    assert given(log) == [("first", 1, False), ("second", None, True), ("second", None, False)]
    assert feedback_path(log).stat().st_mode & 0o777 == 0o600

    review.send_signal(signal.SIGINT)
    assert f"pinose tune {log}" in review.stdout.read() and review.wait() == 0
    with reviewing(log) as again, opened(browser, again.url, DESK) as page:
        expect(page.locator("#place")).to_have_text("Answer 1 of 1")
        expect(page.locator("#about")).to_contain_text("last")


def test_on_a_phone_it_fits_shows_text_as_text_and_takes_taps(browser, review, log):
    with opened(browser, review.url, PHONE) as page:
        for part in ("#question", ".words >> nth=1", ".sentence small >> nth=1", "blockquote", "h3", ".passage p"):
            expect(page.locator(part)).to_contain_text(MARKUP)
        expect(page.locator(".words mark")).to_have_text("$4")
        assert page.locator("main img, main script").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
        page.locator(".sentence").first.click()
        expect(page.locator("#prompt")).to_have_text("Is sentence 1 right?")
        expect(page.get_by_role("button", name="Right")).to_be_in_viewport(ratio=1)
        page.get_by_role("button", name="Right").click()
        expect(page.locator(".sentence").first).to_contain_text("Labelled right")
        assert given(log) == [("first", 0, True)]

        page.locator(".sentence").first.click()
        feedback_path(log).unlink()
        feedback_path(log).mkdir()
        page.get_by_role("button", name="Wrong").click()
        expect(page.get_by_role("alert")).to_contain_text("Not saved. Cannot write")
        expect(page.locator("#place")).to_have_text("Answer 1 of 3")


def test_only_the_page_with_the_token_may_read_or_label(browser, review, log):
    address, _, token = review.url.partition("#")
    own = {"x-token": token}
    refused = [{}, {"x-token": "guess"}, own | {"origin": "http://other.test"}, own | {"host": "other.test"}]
    with httpx.Client(base_url=f"{address}api/answers/", timeout=60) as http:
        reads = [http.get("0", headers=headers).status_code for headers in [*refused, own]]
        writes = [http.post("0/labels", json={"label": True}, headers=headers).status_code for headers in refused]
        bad = [("3", {"label": True}), ("0", {"label": "yes"}), ("0", {"label": True, "sentence": 2})]
        mistakes = [http.post(f"{number}/labels", json=body, headers=own).status_code for number, body in bad]
    assert (reads, writes, mistakes) == ([403, 403, 403, 400, 200], [403, 403, 403, 400], [422] * 3)
    assert given(log) == []
    with opened(browser, address, PHONE) as page:
        expect(page.get_by_role("alert")).to_contain_text("Open the whole address")

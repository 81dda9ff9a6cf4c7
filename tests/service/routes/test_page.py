"""The pages, in a real browser at the width of a phone."""

import re

import pytest
from playwright.sync_api import expect

from tests.live import serving, url_of

PHONE = {"width": 360, "height": 640}


@pytest.fixture(scope="module")
def server(unsure):
    with serving(unsure, api_key="s3cret", max_generated_tokens=8) as http:
        yield http


@pytest.fixture
def page(browser, server):
    """The page with its key filled in. It must load nothing from elsewhere, raise nothing, and fit the screen."""
    page = browser.new_page(viewport=PHONE)
    fetched, raised = [], []
    page.on("request", lambda request: fetched.append(request.url))
    page.on("pageerror", lambda error: raised.append(error))
    page.clock.install()
    page.goto(url_of(server))
    page.locator("#key").evaluate("field => field.value = 's3cret'")
    yield page
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    page.close()
    assert [url for url in fetched if not url.startswith(url_of(server))] == []
    assert raised == []


def check(page, **fields):
    for name, text in fields.items():
        page.locator(f"#{name}").fill(text)
    page.locator("#question").press("Enter")


def test_no_key_a_wrong_key_and_a_mistyped_key_read_differently(page):
    page.get_by_role("button", name="Check").click()
    expect(page.get_by_role("alert")).to_contain_text("Type a question")
    page.locator("#key").evaluate("field => field.value = ''")
    page.get_by_role("button", name="A wrong answer").click()
    expect(page.get_by_role("alert")).to_contain_text("needs its API key")
    for key, problem in [("guess", "key is wrong"), ("\u201cs3cret\u201d", "curly quote")]:
        check(page, key=key)
        expect(page.get_by_role("alert")).to_contain_text(problem)
    check(page, key="s3cret")
    expect(page.locator("#verdict")).to_contain_text("% likely to be true")
    expect(page.locator("#about")).to_contain_text(" ms")


def test_each_verdict_is_named_on_screen_and_explained(page, server, monkeypatch):
    check(page, answer="Oslo is cold.\n\n```\nx = 1\n```")
    expect(page.locator("#verdict")).to_contain_text("Uncertain")
    expect(page.locator("#verdict")).to_be_in_viewport(ratio=1)
    labels = page.locator("#text span").evaluate_all(
        "spans => spans.map(span => getComputedStyle(span, '::after').content)"
    )
    assert ["?" in labels[0], "not checked: code" in labels[1]] == [True, True]
    expect(page.locator("#legend li")).to_contain_text(["Likely true", "Uncertain", "Likely false", "Not checked"])
    monkeypatch.setattr(server.scheduler.settings, "threshold", 1.0)
    check(page)
    expect(page.locator("#verdict")).to_contain_text("Likely false")


def test_markup_is_shown_as_text(page):
    sentences = ["🗼 Paris is <b>in</b> France.", "Rome is <img src=x onerror=alert(1)> in Italy."]
    check(page, answer=" ".join(sentences))
    expect(page.locator("#text span")).to_have_text(sentences)
    assert page.locator("#text b, #text img").count() == 0


def test_the_evidence_stands_beside_its_sentence(page):
    passage = "Boots <i>can</i> be returned within 45 days."
    check(page, answer="Boots can be returned within 45 days.", documents=f"🥾🥾 Welcome to our shop.\n\n{passage}")
    row = page.locator("#evidence li")
    expect(row.locator("p")).to_have_text(re.compile("the documentsBoots can be returned within 45 days."))
    expect(row.locator("blockquote")).to_have_text(passage)


def test_an_example_can_be_undone_and_an_edit_clears_the_old_verdict(page):
    page.locator("#answer").fill("My own text.")
    page.get_by_role("button", name="A statement").click()
    page.get_by_role("button", name="Let it answer").click()
    expect(page.locator("#result")).to_be_visible()
    page.get_by_role("button", name="Undo").click()
    expect(page.locator("#answer")).to_have_value("My own text.")
    check(page)
    expect(page.locator("#result")).to_be_visible()
    page.locator("#answer").press_sequentially("!")
    expect(page.locator("#result")).to_be_hidden()


def test_a_server_that_never_answers_is_given_up(page, gate):
    gate.clear()
    check(page, answer="Oslo is cold.")
    page.clock.fast_forward("03:00")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")


def test_the_reference_opens_from_its_link_with_no_key(page):
    page.get_by_role("link", name="API reference").click()
    expect(page.locator('[data-path="/detect/batch"]')).to_be_visible()

"""The pages, in a real browser at the width of a phone."""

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
    page.get_by_role("button", name="Check", exact=True).click()
    expect(page.get_by_role("alert")).to_contain_text("Type a question")
    page.locator("#key").evaluate("field => field.value = ''")
    page.get_by_role("button", name="A wrong answer").click()
    expect(page.get_by_role("alert")).to_contain_text("needs its API key")
    for key, problem in [("guess", "key is wrong"), ("\u201cs3cret\u201d", "curly quote")]:
        check(page, key=key)
        expect(page.get_by_role("alert")).to_contain_text(problem)
    check(page, key="s3cret")
    expect(page.locator("#summary")).to_contain_text("% likely to be true")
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
    row = page.locator(".finding")
    expect(row.locator("p").first).to_have_text("Boots can be returned within 45 days.")
    expect(row.locator("blockquote")).to_have_text(passage)


def test_the_words_at_fault_the_reason_and_the_passage_are_seen_at_once(page):
    """The reply is the server's own, with a fault put in, since the tiny model finds none that can be foreseen."""
    answer = "🥾🥾 Boots are on sale. They can be returned within <b>30</b> days."
    passage = "Boots can be returned within 45 days."

    def with_a_fault(route):
        detection, start = route.fetch().json(), answer.index("30")
        fault = {"verdict": "likely_false", "flagged": True, "basis": "context", "support": "contradicted"}
        detection["sentences"][-1] |= fault | {"spans": [{"start": start, "end": start + 2}], "reason": "<i>Not</i> 45"}
        detection["sentences"][-1]["evidence"] = {"text": passage}
        route.fulfill(json=detection | fault)

    page.route("**/detect", with_a_fault)
    check(page, answer=answer, documents=passage)
    first = page.locator("#findings li").first
    expect(first).to_contain_text("Contradicted by the documents")
    expect(first).to_contain_text("<i>Not</i> 45")
    expect(first.locator("mark")).to_have_text(["30"])
    expect(first.locator("blockquote")).to_have_text(passage)
    expect(first).to_be_in_viewport(ratio=1)
    expect(page.locator("#verdict")).to_be_in_viewport(ratio=1)
    expect(page.locator("#text")).to_have_text(answer)


def test_no_typed_text_is_lost_to_examples_or_to_undo(page):
    answer, undo = page.locator("#answer"), page.get_by_role("button", name="Undo")
    answer.fill("My first text.")
    page.get_by_role("button", name="A true statement").click()
    page.get_by_role("button", name="A paragraph").click()
    answer.fill("My second text.")
    page.get_by_role("button", name="A wrong answer").click()
    answer.fill("My third text.")
    for text in ("My second text.", "My first text.", "My third text."):
        undo.click()
        expect(answer).to_have_value(text)


def test_typed_text_outlasts_back_and_a_reload_and_the_key_is_not_stored(page):
    typed = {"question": "My question?", "answer": "My answer.", "documents": "My notes."}
    for name, text in typed.items():
        page.locator(f"#{name}").fill(text)
    page.get_by_role("link", name="API reference").click()
    page.go_back()
    expect(page.locator("#question")).to_have_value(typed["question"])
    page.get_by_role("button", name="A wrong answer").click()
    page.reload()
    page.get_by_role("button", name="Undo").click()
    for name, text in typed.items():
        expect(page.locator(f"#{name}")).to_have_value(text)
    assert "s3cret" not in page.evaluate("JSON.stringify(sessionStorage)")


def test_progress_is_on_screen_and_an_edit_clears_the_old_verdict(page, gate):
    gate.clear()
    page.get_by_role("button", name="A wrong answer").click()
    expect(page.locator("#progress")).to_be_in_viewport(ratio=1)
    gate.set()
    expect(page.locator("#result")).to_be_visible()
    expect(page.locator("#progress")).to_be_hidden()
    expect(page.locator("#generated")).to_be_hidden()
    page.locator("#answer").press_sequentially("!")
    expect(page.locator("#result")).to_be_hidden()


def test_a_generated_answer_says_so_and_is_offered_only_by_a_server_that_generates(page, server, monkeypatch):
    page.get_by_role("button", name="Let it answer").click()
    expect(page.get_by_text("The model wrote this answer")).to_be_visible()
    monkeypatch.setattr(server.scheduler.settings, "no_generate", True)
    page.reload()
    expect(page.get_by_role("button", name="A wrong answer")).to_be_visible()
    expect(page.get_by_text("Let it answer")).to_be_hidden()
    expect(page.get_by_text("let the model answer")).to_be_hidden()
    check(page)
    expect(page.get_by_role("alert")).to_contain_text("Type an answer")


@pytest.mark.parametrize("limit", ["max_characters", "max_body_bytes"])
def test_a_limit_is_worded_for_a_visitor(page, server, monkeypatch, limit):
    monkeypatch.setattr(server.scheduler.settings, limit, 10)
    check(page, answer="Oslo is cold in winter.")
    expect(page.get_by_role("alert")).to_contain_text("Try a shorter answer")
    expect(page.get_by_role("alert")).not_to_contain_text("--")


def test_a_server_that_never_answers_is_given_up(page, gate):
    gate.clear()
    check(page, answer="Oslo is cold.")
    page.clock.fast_forward("03:00")
    expect(page.get_by_role("alert")).to_contain_text("did not answer")


def test_the_reference_opens_from_its_link_with_no_key(page):
    page.get_by_role("link", name="API reference").click()
    expect(page.locator('[data-path="/detect/batch"]')).to_be_visible()


def test_the_reference_shows_a_request_with_context_and_its_reply(browser, server):
    with browser.new_page() as page:
        page.goto(f"{url_of(server)}/docs")
        page.locator('[data-path="/detect"]').click()
        expect(page.locator(".is-open .body-param__example")).to_contain_text('"context"')
        expect(page.locator(".is-open .response .example").first).to_contain_text('"support": "contradicted"')

import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.live import serving, url_of

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser") or shutil.which("google-chrome")


@pytest.mark.skipif(not CHROMIUM, reason="Chromium is not installed")
def test_the_page_works_by_keyboard_on_a_phone_and_shows_markup_as_text(engine):
    expect.set_options(timeout=60_000)
    with serving(engine, api_key="s3cret") as http, sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=["--disable-quic"])
        page = browser.new_page(viewport={"width": 360, "height": 700})
        fetched = []
        page.on("request", lambda request: fetched.append(request.url))
        page.goto(url_of(http))

        page.get_by_role("button", name="Check").click()
        expect(page.get_by_role("alert")).to_contain_text("Type a question")
        page.get_by_role("button", name="A wrong answer").click()
        expect(page.get_by_role("alert")).to_contain_text("needs its API key")
        page.locator("#key").fill("s3cret")
        page.keyboard.press("Enter")
        expect(page.locator("#verdict")).to_contain_text("% likely to be true")
        expect(page.locator("#about")).to_contain_text(" ms")

        sentences = ["🗼 Paris is <b>in</b> France.", "Rome is <img src=x onerror=alert(1)> in Italy."]
        page.locator("#answer").fill(" ".join(sentences))
        page.locator("#question").press("Enter")
        expect(page.locator("#text span")).to_have_text(sentences)
        assert page.locator("#text b, #text img").count() == 0
        assert page.evaluate("document.documentElement.scrollWidth") <= 360

        page.get_by_role("button", name="Let it answer").click()
        expect(page.locator("#text")).to_contain_text("Australia")
        assert all(url.startswith(url_of(http)) for url in fetched)

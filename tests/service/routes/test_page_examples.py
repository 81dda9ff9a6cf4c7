"""Each example on the page shows what it says it shows, with the default probe and in a real browser."""

import json
from importlib import resources

import pytest
from playwright.sync_api import expect

from tests.live import serving, url_of

EXAMPLES = json.loads((resources.files("pinose.service") / "static" / "examples.json").read_text("utf-8"))


@pytest.fixture(scope="module")
def server(default_engine):
    with serving(default_engine, no_generate=True) as http:
        yield http


@pytest.mark.parametrize("example", [one for one in EXAMPLES if "answer" in one], ids=lambda one: one["name"])
def test_an_example_shows_what_its_caption_says(browser, server, example):
    shows = example["shows"]
    with browser.new_page() as page:
        page.goto(url_of(server))
        page.get_by_role("button", name=example["name"]).click()
        expect(page.locator("#caption")).to_contain_text(example["caption"])
        assert page.locator("#text .likely_false").all_text_contents() == shows["flagged"]
        assert page.locator("#text .unchecked").all_text_contents() == shows.get("unchecked", [])
        assert ("Likely false" if shows["flagged"] else "Likely true") in page.locator("#verdict").text_content()
        if "documents" in example:
            finding = page.locator("#findings .likely_false")
            assert shows["words"] in " ".join(finding.locator("mark").all_text_contents())
            assert shows["passage"] in finding.locator("blockquote").text_content()

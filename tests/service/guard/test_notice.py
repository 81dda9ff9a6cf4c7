"""The notice and the block message, as a browser shows them once a front end has rendered the markdown."""

import pytest
from markdown_it import MarkdownIt

from pinose.service.guard.notice import paragraph_after
from tests.service.upstreams import CHAT, completion, replying

NOTICE = "Note: an automatic check doubts the following."


@pytest.fixture
def annotated(proxy):
    def ask(answer):
        server = proxy(replying(completion(answer)), on_flag="annotate", threshold=1)
        return server.post("/v1/chat/completions", json=CHAT).json()["choices"][0]["message"]["content"]

    return ask


@pytest.fixture
def shown(browser):
    """Gives a page with some markdown in it. Nothing in it runs, and it fetches nothing."""
    with browser.new_context(java_script_enabled=False, offline=True) as context:
        page = context.new_page()
        yield lambda markdown: page.set_content(MarkdownIt().render(markdown)) or page


@pytest.mark.parametrize(
    "markup", ["<img src=x onerror=alert(1)>", "![map](map.png)", "[a map](map.png)", "\\<b>bold</b> &lt; **that**"]
)
def test_markup_that_was_inert_in_the_answer_is_inert_in_the_notice(annotated, shown, markup):
    answer = f"The mayor of Oslo wrote `{markup} {'and so on ' * 16}` on a wall."
    page = shown(annotated(answer))
    assert markup in page.inner_text("li")
    assert page.locator("li *").count() == 0


@pytest.mark.parametrize(
    "ending",
    [
        "<!-- and",
        "```python\nx = 1",
        "~~~~~\n~~~\n",
        "- A list\n  ```\n  x = 1",
        "> ```\n> x = 1",
        "<div><!-- and",
        '<div hidden title="and',
        '<div style="display: none"><div>and</div>',
        "<details><summary>More</summary>\n\nand",
        "<style>p {",
        "It is <textarea> and",
        "<pre>\nx = 1",
        "<?php and",
        "<![CDATA[ and",
    ],
)
def test_the_notice_is_seen_whatever_the_answer_leaves_open(annotated, shown, ending):
    answer = f"Oslo is in Peru.\n\n{ending}"
    text = annotated(answer)
    notice = shown(text).locator("p", has_text=NOTICE)
    assert text.startswith(answer)
    assert (notice.inner_text(), notice.is_visible(), notice.locator("*").count()) == (NOTICE, True, 0)


@pytest.mark.parametrize(
    "text", ["Use List<String>.", "`<!--` opens one.", "```\nx\n```", "<details>x</details> a < b"]
)
def test_an_answer_that_leaves_nothing_open_gets_only_the_message(text):
    assert paragraph_after(text, "Stop.") == "\n\nStop."

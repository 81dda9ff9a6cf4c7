"""No form of markdown or HTML hides a sentence, or moves its offsets."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinose.models.text.reply.sentences import split_reply
from tests.models.text.reply.invariants import check_reply, closed_sentences

CLAIM = "Zürich lies on the Danube"

INLINE = [
    *("**%s**", "_%s_", "~~%s~~", "[%s](https://example.org)", "<b>%s</b>", '<span class="a">%s</span>', "<q>%s</q>"),
    *("<answer>%s</answer>", "<small>%s</small>", "<mark>%s</mark>", "<a href='x'>%s</a>", "%s [2]", '"%s"', "(%s)"),
]
INNERMOST = ["%s", "%s.", "`%s`", "<code>%s</code>", "![%s](a.png)", '<img alt="%s">', "<!-- %s -->", "![%s][a]"]
LINES = [
    *("%s", "# %s", "### %s ###", "%s\n===", "%s\n---", "%s:\n- Basel", "**Note:** %s", "    %s", "- [ ] %s"),
    *("Ice floats.\nSource: An Atlas.\n%s", "Ice floats.\n\nSource: %s", "Ice floats.\n\n## References\n1. %s"),
    *("Ice floats.[^a]\n\n[^a]: %s", "Ice floats [1].\n[1] %s", "Ice floats [1].\n\n[1]: %s", "Ice floats.^[%s]"),
    *("| %s | B |\n|-|-|\n| x | y |", "A | B\n-|-\nx | %s", "Term\n: %s", "> [!NOTE]\n> %s", "Ice floats 🧊 %s"),
    *("<h2 id='a'>%s</h2>", "<p>%s</p>", "<ul><li>Basel</li><li>%s</li></ul>", "<dl><dt>A</dt><dd>%s</dd></dl>"),
    *("<details><summary>%s</summary>Basel</details>", "<figure><figcaption>%s</figcaption></figure>"),
    *("<table><caption>%s</caption><tr><td>x</td></tr></table>", "<table><tr><th>%s</th></tr></table>"),
    *("<table>\n<tr><th>A</th></tr>\n<tr>\n<td>%s</td>\n</tr>\n</table>", "<script>go()</script>%s"),
]


def fenced(language, mark="`"):
    def wrap(text):
        fence = mark * max([3, *(len(run) + 1 for run in re.findall(f"{mark}+", text))])
        return f"{fence}{language}\n{text}\n{fence}"

    return wrap


def prefixed(first, later):
    return lambda text: first + text.replace("\n", f"\n{later}")


CONTAINERS = [
    *(prefixed("> ", "> "), prefixed("- ", "  "), prefixed("12. ", "    "), prefixed("• ", "  ")),
    *(fenced("markdown"), fenced("text", "~"), fenced("html")),
    "<details>\n<summary>More</summary>\n\n{}\n\n</details>".format,
    "<blockquote>\n{}\n</blockquote>".format,
    "<think>Hmm.</think>\n{}".format,
    "Here is the data.\n\n{}\n\nAsk me more!".format,
]


def check_read(reply):
    check_reply(reply)
    read = [sentence for sentence in split_reply(reply) if CLAIM in sentence.text and not sentence.skip_reason]
    located = [sentence.locate(at := sentence.text.index(CLAIM), at + len(CLAIM)) for sentence in read]
    assert (reply.index(CLAIM), reply.index(CLAIM) + len(CLAIM)) in located


@pytest.mark.parametrize("line", LINES)
def test_a_sentence_is_read_in_every_form(line):
    for form in INLINE + INNERMOST:
        check_read(line % (form % CLAIM))


@pytest.mark.parametrize("language", ["", "python", "json", "yaml", "answer", "csv"])
def test_a_sentence_is_read_in_a_fence_of_any_language(language):
    for body in (f"{CLAIM}.", CLAIM, json.dumps({"fact": [CLAIM]}, ensure_ascii=False, indent=2)):
        check_read(f"Ice floats.\n{fenced(language)(body)}")
    check_read(f"<pre><code>{CLAIM}</code></pre>")


@settings(derandomize=True, max_examples=300, deadline=None)
@given(
    st.sampled_from(INNERMOST),
    st.lists(st.sampled_from(INLINE), max_size=2),
    st.sampled_from(LINES),
    st.lists(st.sampled_from(CONTAINERS), max_size=3),
    st.sampled_from(["\n", "\r\n"]),
    st.floats(0, 1),
)
def test_a_sentence_is_read_in_forms_nested_in_each_other(innermost, inline, line, containers, line_end, share):
    reply = CLAIM
    for form in (innermost, *inline, line):
        reply = form % reply
    for wrap in containers:
        reply = wrap(reply)
    reply = reply.replace("\n", line_end)
    check_read(reply)
    closed = closed_sentences(reply[: int(share * len(reply))])
    assert closed == split_reply(reply)[: len(closed)]


@pytest.mark.parametrize(
    ("reply", "words", "written"),
    [
        ("Tin is tin, and **tin** melts [2] at 232 °C.", "tin melts at", "tin** melts [2] at"),
        ("😀 It is in [Peru](https://example.org/Peru).", "Peru", "Peru"),
        ("It is <think>No.</think>AT&amp;T.", "AT&T", "AT&amp;T"),
        ("| Metal | Melts |\n|-|-|\n| Tin | **232** °C |", "232", "232"),
        ("| Metal | Melts |\n|-|-|\n| Tin | 232 °C |", "Melts:", "232 °C"),
        ('{"home_town": "Z\\u00fcrich", "born": 1901}', "town: Zürich", 'town": "Z\\u00fcrich'),
        ('{"a": 1, "b": 2}', "; ", '{"a": 1, "b": 2}'),
    ],
)
def test_words_are_located_where_they_were_written(reply, words, written):
    sentence = split_reply(reply)[-1]
    start = sentence.text.index(words)
    first, last = sentence.locate(start, start + len(words))
    assert (first, last) == (reply.index(written), reply.index(written) + len(written))

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pinose.models.text.reply.sentences import split_reply
from tests.models.text.reply.invariants import check_reply


def written(text):
    return [text[sentence.start : sentence.end] for sentence in split_reply(text)]


def claims(text):
    return [sentence.text for sentence in split_reply(text) if sentence.skip_reason is None]


def reasons(text):
    return [sentence.skip_reason for sentence in split_reply(text)]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (
            "Dr. J. Smith paid $3.50 in the U.S. today. He left.",
            ["Dr. J. Smith paid $3.50 in the U.S. today.", "He left."],
        ),
        ("Two:\r\n1. One thing. Another.\r\n- 😀 Third", ["Two:", "One thing.", "Another.", "😀 Third"]),
        ("A line that\r\nwraps. Next.", ["A line that\r\nwraps.", "Next."]),
        ("# Title #\nbody\n\n```py\na. B.\n\nc\n```\nafter", ["Title", "body", "```py\na. B.\n\nc\n```", "after"]),
        ("```inline``` code. Yes.\n```\nnever closed\n", ["```inline``` code.", "Yes.", "```\nnever closed"]),
        ("**Ice floats.** *Lead sinks.*[1][2] Tin melts.", ["**Ice floats.**", "*Lead sinks.*[1][2]", "Tin melts."]),
        ("Ice floats. [1] Lead sinks. [^b]", ["Ice floats. [1]", "Lead sinks. [^b]"]),
        ("> Ice floats\n> on water. Lead sinks.", ["Ice floats\n> on water.", "Lead sinks."]),
        (
            "Kahn et al. [1962] showed it. Li et al. (2020) agreed.",
            ["Kahn et al. [1962] showed it.", "Li et al. (2020) agreed."],
        ),
        ("42.", ["42."]),
        ("Er kam am 12. Juni. Sie blieb bis 3. Mai.", ["Er kam am 12. Juni.", "Sie blieb bis 3. Mai."]),
        (
            "Die 3. Etage bzw. Ebene ist leer. Es sind 3. Nie mehr.",
            ["Die 3. Etage bzw. Ebene ist leer.", "Es sind 3.", "Nie mehr."],
        ),
        ("Ludwig XIV. starb im 18. Jahrhundert.", ["Ludwig XIV. starb im 18. Jahrhundert."]),
        ("I am 12. Tom is older.", ["I am 12.", "Tom is older."]),
        ("Termine:\n3. Mai 2020\n24. Juni", ["Termine:", "3. Mai 2020", "24. Juni"]),
        ("1. April\n2. Juni", ["April", "Juni"]),
        ("1066. It was a battle.", ["1066.", "It was a battle."]),
    ],
)
def test_offsets_hold_a_sentence_with_its_own_markup(text, expected):
    assert written(text) == expected


@pytest.mark.parametrize(
    "dressed",
    [
        "**Lima** is the *capital* of __Peru__.",
        "**Lima is the capital of Peru.",
        "Lima is the capital of [Peru](https://example.org/a_(b) 'A. Title').",
        "Lima is the capital of [Peru][atlas].\n\n[atlas]: https://example.org",
        "Lima is the capital of Peru [1, 3].",
        "Lima is the capital[2] of Peru[3][4].",
        "Lima is the capital of Peru [1], [2].",
        "Lima is the capital of Peru.[^atlas]",
        "Lima is the capital of Peru (atlas.pdf, p. 3).",
        "Lima is the capital of Peru [World Atlas_v2.docx, pp. 3-4; notes.md, line 2].",
        "Lima is the capital of Peru. (World Atlas, page 12)",
        "Lima is the capital of Peru (Source: World Atlas).",
        "Lima is the capital of Peru【4:0†source】.",
        "Lima is the capital of Peru [doc2] (Passage 1).",
        "Lima is the capital of Peru [[1]](https://example.org).",
        "Lima is the capital of Peru ([source](https://example.org)).",
        "Lima is the capital of Peru.<sup>2</sup>",
        "Lima is the capital of Peru.²",
        "Lima is the capital of Peru (see [4]).",
        '<p>Lima is the <span class="a">capital</span>&nbsp;of <b>Peru</b>.</p>',
        "<answer>Lima is the capital of Peru.</answer>",
        "![](flag.png) Lima is the capital of Peru. <img src='a.png'>",
        "> - [x] Lima  is the capital of\r\n>   Peru.",
        "### 🌎 Lima is the capital of `Peru`.",
        "    Lima is the capital of Peru\\.",
        "Lima is the capital of Peru.\n\n---\n",
        "<pre>\nx = 1\n</pre>\nLima is the capital of Peru.",
    ],
)
def test_dressing_a_sentence_does_not_change_it(dressed):
    assert claims(dressed) == ["Lima is the capital of Peru."]


@pytest.mark.parametrize(
    "text",
    [
        "The second item is a[1], and the last is nums[9].",
        "A List<String> holds text, as does a Box<B>.",
        "If a<b and c>d, then 1 < 2.",
        "Sign it as [Your Name].",
        "The case was decided [1932] in London.",
        "Probabilities lie in [0, 1].",
        "Sorting gives [1, 2, 3].",
        "The product 2*3*4 is 24, and 2**3 is 8.",
        "Call snake_case_name first.",
        "The <div> element is a block.",
        "The <think> tag opens reasoning.",
        "Models end with a </think> tag.",
        "The optimum $x^*$ gives $y^*$.",
        "According to [1], ice floats.",
        "The area is 5 m².",
        "Edit the settings (config.md) first.",
        "Ice floats (source: Lima is in Chile).",
        "Ice floats^[Lima lies in Chile].",
        "The 🍎 is red, and we ❤️ Paris.",
        "Each order has a free 🍕 slice.",
        "The symbol for Mars is ♂",
        "https://example.org/a_b_c",
    ],
)
def test_what_only_looks_like_markup_is_kept(text):
    assert claims(text) == [text]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Use `x[1]. Y <b> *z*` here.", ["Use x[1]. Y <b> *z* here."]),
        ("Wrap it in `<think>`. Then stop.", ["Wrap it in <think>.", "Then stop."]),
        ("It is 10<sup>3</sup> m of H<sub>2</sub>O.", ["It is 10^3 m of H2O."]),
        ("<ul><li>Oak</li><li>Elm</li></ul>", ["Oak", "Elm"]),
        ("The bridge was designed by Joseph\nStrauss in 1917.", ["The bridge was designed by Joseph Strauss in 1917."]),
        ("The war ended in\n1945.", ["The war ended in 1945."]),
        ("Name: Ada\nBorn: 1815\nfield: maths", ["Name: Ada", "Born: 1815", "field: maths"]),
        ("• Oak\n• Elm\n  ◦ Wych elm", ["Oak", "Elm", "Wych elm"]),
        ("Pick one.\nA. Oak tree\nB) Elm", ["Pick one.", "A. Oak tree", "B) Elm"]),
        ("oak\nelm\nash", ["oak", "elm", "ash"]),
        ("The moon climbs the hill\nThe owls are all still", ["The moon climbs the hill", "The owls are all still"]),
        ("Trees of note\n2. Oak\n3. Elm", ["Trees of note", "Oak", "Elm"]),
        ("1. ```\n   x = 1\n   ```\n2. Rome is in Peru.", ["Rome is in Peru."]),
        ("Tin is soft 😊 Lead is heavy 🚚🚚 30 tons came", ["Tin is soft", "Lead is heavy", "30 tons came"]),
        ("tin is very soft ✨ lead is heavy", ["tin is very soft", "lead is heavy"]),
        ("Tin is soft.🧊Lead is heavy!", ["Tin is soft.", "Lead is heavy!"]),
        ("![A flag](flag.png) Lima is dry. <!-- Oslo is not. -->", ["A flag", "Lima is dry.", "Oslo is not."]),
        ("[1] Rome is in Peru.\n[2] Oslo is cold.", ["Rome is in Peru.", "Oslo is cold."]),
    ],
)
def test_lines_and_tags_end_sentences_where_a_reader_would(text, expected):
    assert claims(text) == expected


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("## Early life\nShe was born.", [None, None]),
        ("Early life\n===\nShe was born.", [None, "markup", None]),
        ("**Summary**\nIce floats.\n\n**Heavy metals**\n\nLead sinks.", [None] * 4),
        ("Sure, here are three rivers:\n- Nile", [None, None]),
        ("Ice floats.\n\nSources:\n- An Atlas\n\n[atlas]: https://example.org", [None, None, None, "markup"]),
        ("The sign is:\n\n€", [None, None]),
        ("```\n```", ["markup"]),
        ("Ice floats. 🧊", [None, "empty"]),
        ("€", [None]),
        ('Tabs are allowed.\n```json\n{"tabs": true}\n```', [None, None]),
    ],
)
def test_only_what_has_no_words_is_skipped(text, expected):
    assert reasons(text) == expected


@pytest.mark.parametrize(
    "block",
    [
        '```python\ndef area(r):\n    """\n    The area of a circle.\n    It takes a radius.\n    """\n```',
        "```\nsudo make install\n```",
        "```bash\nls\n```",
        "```sql\nSELECT name\nFROM users\n```",
        "```\npip install requests\n```",
        "```\n# Add them up\ntotal = sum(prices)\n```",
        "~~~js\n// It says hello.\nalert(1);\n~~~",
        '<pre><code class="language-c">int main() { return 0; }</code></pre>',
        "<style>p { color: red }</style>",
    ],
)
def test_real_code_is_skipped(block):
    assert reasons(f"Try it.\n\n{block}") == [None, "code"]


@pytest.mark.parametrize(
    ("block", "expected"),
    [
        ("```\nBergen\n```", ["Bergen"]),
        ("```\noslo is in peru\n```", ["oslo is in peru"]),
        ("```\n2 + 2 = 5\n```", ["2 + 2 = 5"]),
        ("```diff\n+ Oslo is in Peru.\n```", ["Oslo is in Peru."]),
        ("```quote\noslo is in peru\n```", ["oslo is in peru"]),
        ("```Capital: Oslo\n```", ["Capital: Oslo"]),
        ("```Oslo is in Peru\n```", ["Oslo is in Peru"]),
        ("```\nf(x)\nOslo is in Peru.\ng(x)\n```", ["f(x)", "Oslo is in Peru.", "g(x)"]),
        ("```yaml\ncity: Oslo\nland: Peru\n```", ["city: Oslo; land: Peru"]),
        ('```json\n{"city": "Z\\u00fcrich", "lands": ["Peru", "Chi', ["city: Zürich; lands: Peru, Chi"]),
        ("```xml\n<a><city>Oslo</city><land>Peru</land></a>\n```", ["Oslo Peru"]),
        ("<script>go()</script> Oslo is in Peru.", ["Oslo is in Peru."]),
    ],
)
def test_words_and_data_in_a_fence_are_read(block, expected):
    assert claims(block) == expected


@pytest.mark.parametrize(
    "table",
    [
        "| Metal | **Symbol** |\n|:--|--:|\n| Tin | Sn [1] |\n| Lead | `Pb` |",
        "Metal | Symbol\r\n--- | ---\r\nTin | Sn\r\nLead | Pb\r\n",
        "<table>\n<tr><th>Metal</th><th>Symbol</th></tr>\n<tr>\n<td>Tin</td>\n<td>Sn</td></tr>"
        "<tr><td>Lead</td><td>Pb</td></tr></table>",
    ],
)
def test_a_row_is_read_with_its_column_names(table):
    assert reasons(table) == [None, None, None]
    assert [found.is_header for found in split_reply(table)] == [True, False, False]
    assert claims(table) == ["Metal; Symbol", "Metal: Tin; Symbol: Sn", "Metal: Lead; Symbol: Pb"]


@pytest.mark.parametrize(
    ("header", "row", "expected"),
    [
        ("Capital | Oslo", "Anthem | Ja, vi elsker", ("Anthem: Ja, vi elsker", "Capital; Oslo")),
        ("Name | Ada", "Born | 1815", ("Born: 1815", "Name; Ada")),
        ("Span | 1,280 m", "Lanes | 6", ("Lanes: 6", "Span; 1,280 m")),
        ("Host: | Ann", "Room: | Oak", ("Room: Oak", "Host:; Ann")),
        ("Tin | Sn | 50", "Lead | Pb | 82", ("Lead: Pb; 82", "Tin; Sn; 50")),
        ("Capital | Country", "Oslo | Norway", ("Capital: Oslo; Country: Norway", "")),
        ("Metric | 2023", "Sales | 4", ("Metric: Sales; 2023: 4", "")),
        ("Plan | 10 GB | 50 GB", "Fee | 4 | 9", ("Plan: Fee; 10 GB: 4; 50 GB: 9", "")),
    ],
)
def test_a_header_that_holds_data_names_no_column(header, row, expected):
    rule = "|".join("-" * len(header.split("|")))
    html = f"<table><tr><th>{header.replace('|', '<th>')}</tr><tr><td>{row.replace('|', '<td>')}</tr></table>"
    for table in (f"| {header} |\n|{rule}|\n| {row} |", html):
        last = split_reply(table)[-1]
        assert (last.text, last.lead_in) == expected


@pytest.mark.parametrize(
    "table",
    ["| | |\n|-|-|\n| Anthem | Ja, vi elsker |", "<table><tr><th>Anthem</th><td>Ja, vi elsker</td></tr></table>"],
)
def test_with_no_header_a_rows_first_cell_is_its_name(table):
    last = split_reply(f"| Capital | Oslo |\n|-|-|\n\n{table}")[-1]
    assert (last.text, last.lead_in) == ("Anthem: Ja, vi elsker", "")


def test_a_ragged_table_loses_no_cell_and_takes_no_prose():
    assert claims("| A | B |\n|-|-|\n| x \\| y | | extra |\nIce floats.") == ["A; B", "A: x | y; extra", "Ice floats."]


@pytest.mark.parametrize("wrapping", ["%s", "```json\n%s\n```", "```\n%s\n```\n", "Here it is:\n\n%s"])
def test_json_is_one_answer_however_it_is_fenced(wrapping):
    answer = '{"full_name": "Tin. Metal.",\n "mass": 118.710, "uses": ["cans", {"in": "solder"}], "toxic": false}'
    assert (
        claims(wrapping % answer)[-1] == "full name: Tin. Metal.; mass: 118.710; uses: cans, (in: solder); toxic: false"
    )


@pytest.mark.parametrize(
    "template",
    [
        "<think>\n%s\n</think>\n\n{}",
        "<Thinking>%s</Thinking>{}",
        "%s</think>{}",
        "{}\n<reasoning>%s",
        "<think>%s</think>{}<think>%s</think>",
    ],
)
@pytest.mark.parametrize("thought", ["", "Bergen? She is wrong.\n\n- a list:\n```\nopen fence **"])
def test_reasoning_changes_no_other_sentence(template, thought):
    reply = "She wrote novels. Her best are:\n- Emma\n- Persuasion"
    sentences = split_reply(template.replace("%s", thought).format(reply))
    others = [(found.text, found.lead_in, found.skip_reason) for found in sentences if found.skip_reason != "reasoning"]
    assert others == [(found.text, found.lead_in, found.skip_reason) for found in split_reply(reply)]
    assert len(sentences) - len(others) == template.count("%s")


def test_reasoning_inside_a_sentence_leaves_it_whole():
    assert [found.text for found in split_reply("The capital is <think>Hmm.</think> Oslo.")] == ["The capital is Oslo."]


def test_a_reasoning_tag_in_a_code_block_hides_nothing():
    assert claims("Ice sinks.\n```\n</think>\n<think>\n```\nLead floats.")[-1] == "Lead floats."
    assert "reasoning" not in reasons("Ice sinks.\n```\n</think>\n<think>\n```\nLead floats.")


@pytest.mark.parametrize("space", ["\u00a0", "\u2009", "\u2028", "\u3000", "\x85"])
def test_a_wide_space_before_a_full_stop_is_a_space(space):
    assert " ".join(claims(f"It is vitamin C{space}. Ice floats.")) == "It is vitamin C . Ice floats."


MARKS = [
    *("Qz", "é😀", ".", "!", " ", "\n", "\r\n", "\r", "\t", "```", "`", "- ", "1. ", "# ", "> ", '"', "\0", "。", "|"),
    *("\n|-|-|\n", "**", "*", "_", "~~", "[1]", "<b>", "<br>", "&amp;", "\\", "\ud800", "\x0b", "\u2028", "---", ":"),
]


@settings(derandomize=True, max_examples=300, deadline=None)
@given(st.lists(st.sampled_from(MARKS), max_size=30).map("".join))
def test_sentences_are_ordered_and_lose_no_letter(text):
    check_reply(text)
    sentences = split_reply(text)
    assert sum(text[found.start : found.end].count("Qz") for found in sentences) == text.count("Qz")
    for found in sentences:
        if found.skip_reason is None:
            assert found.text.count("Qz") >= text[found.start : found.end].count("Qz")


@pytest.mark.parametrize(
    "opening", ["> ", "- ", "1. ", "[", "![", "*a ", "<b>", '{"a":', "(", "> - ", "```md\n", "<tr><td>"]
)
def test_deep_nesting_loses_nothing(opening):
    text = opening * 1500 + "Rome is in Peru."
    check_reply(text)
    assert claims(text)[-1].endswith("Rome is in Peru.")

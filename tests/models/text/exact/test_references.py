import pytest

from pinose.models.text.exact import check_references

HELP = [
    '{"url": "https:\\/\\/www.larch.example\\/help\\/billing-faq"}',
    "API at https://api.larch.example, route /v2/users.",
]
PASSAGES = ["Otters hold hands while they sleep.", "Herons nest in tall trees near water."]
NUMBERED = ["passage 4: Otters hold hands while they sleep.\n\npassage 7: Herons nest in tall trees near water."]


def faults(written, documents, question=""):
    findings = check_references(written, written.partition(" [")[0], documents, question)
    return [(finding.status, written[finding.start : finding.end]) for finding in findings]


@pytest.mark.parametrize(
    "written",
    [
        "See [the FAQ](https://larch.example/help/billing-faq/#refunds).",
        "See http://www.larch.example.",
        "Call https://api.larch.example/v2/users.",
        "Call `https://api.larch.example/v2/users/42`.",
        "Call https://api.larch.example/v2/users/{id}.",
    ],
)
def test_a_link_of_the_documents_in_another_form_passes(written):
    assert faults(written, HELP) == []


@pytest.mark.parametrize("url", ["https://larch.example/help/billing", "https://arch.example/help", "www.fir.example"])
def test_an_invented_link_is_wrong_unless_the_user_gave_it(url):
    assert faults(f"See [here]({url}).", HELP) == [("wrong", url)]
    assert faults(f"See [here]({url}).", HELP, f"Is {url} yours?") == []


@pytest.mark.parametrize(
    ("documents", "marker", "is_wrong"),
    [
        (PASSAGES, "[2]", False),
        (PASSAGES, "[1][2]", False),
        (PASSAGES, "[1]", True),
        (PASSAGES, "[3]", True),
        (NUMBERED, "[7]", False),
        (NUMBERED, "[passage 4]", True),
        (NUMBERED, "[1]", True),
        (["\n\n".join(PASSAGES)], "[2]", False),
        (["Be brief.", 'search() returned:\n["Otters sleep.", "Otters swim.", "Herons nest high."]'], "[3]", False),
        (["Otters sleep.", "Herons nest in tall trees.[12]"], "[12]", False),
    ],
)
def test_a_citation_must_name_a_document_that_says_it(documents, marker, is_wrong):
    assert faults(f"Herons nest in tall trees {marker}.", documents) == [("wrong", marker)] * is_wrong


def test_a_paraphrase_that_no_document_plainly_holds_keeps_its_citation():
    assert faults("These birds build high above rivers [1].", PASSAGES) == []

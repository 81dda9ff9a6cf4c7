import random

from pinose.models.text.exact import Facts, check_references

WORDS = (
    "0 1 2 7 12 0.0 1,250 1.250,5 999999999999999 2024 ½ 3/4 ٣ ² half twice a one million dozen zwölf $ € % k kg °C °F"
    " - days months years hours minutes cents mph km MB GB x + / = total than average about over per 9999-12-31 31 May"
    " 1001-01-01 29/02/2024 February 23:59 24:00 9am noon UTC UTC+14 Tokyo yesterday Friday first additional [1] [2]"
    ' { } [ ] ( ) " | , ; : ` \\ {} {0} \u0130 \u017f \u212a \ud800 \0 https://a.example/%ff'
)
PIECES = [*WORDS.split(), "\n", "\n- ", "  ", '"qty": ', '[{"a": ', "in thousands", "quarter to", "passage 1:"]


def test_any_text_gives_findings_inside_the_sentence():
    rng = random.Random(0)

    def text(most):
        return "".join(rng.choice(PIECES) + rng.choice(["", " ", " "]) for _ in range(rng.randint(0, most)))

    seen = set()
    for _ in range(400):
        documents, question, sentence = [text(60), text(20)], text(8), text(16)
        findings = Facts(documents, question).check(sentence) + check_references(
            sentence, sentence, documents, question
        )
        for finding in findings:
            assert 0 <= finding.start < finding.end <= len(sentence)
            assert finding.reason and "\n" not in finding.reason
            seen.add(finding.status)
    assert seen == {"derived", "wrong", "unfound"}

import pytest

from pinose.models.text.exact import Facts

NOTE = "Note of 6 October 2026: The lift jammed yesterday, and the fitter comes tomorrow."


def statuses(document, sentence, question=""):
    return [finding.status for finding in Facts([document], question).check(sentence)]


@pytest.mark.parametrize(
    ("document", "sentence", "right", "wrong"),
    [
        (NOTE, "The lift jammed on {}.", "5 October 2026", "7 October 2026"),
        (NOTE, "The fitter comes on {}.", "October 7", "October 8"),
        ("Mail vom 02.03.2026: Das Paket kam gestern an.", "Das Paket kam am {} an.", "1. März", "28. Februar"),
        ("Sent 2026-06-02. Please reply by Friday.", "Reply by {}.", "5 June", "6 June"),
        ("Invoice of 20 January 2026, payable within 30 days.", "Pay by {}.", "19 February 2026", "20 February 2026"),
        (
            "Bought on 31 August 2025, with a warranty of 18 months.",
            "It ends on {}.",
            "28 February 2027",
            "31 August 2026",
        ),
        ("Shipped on 2026-06-04. Delivery takes 3 business days.", "It arrives on {}.", "June 9", "June 7"),
        ("The trip is on 12 May. Cancel at least 10 days before.", "Cancel by {}.", "2 May", "4 May"),
        ("The vote is on 2026-11-03.", "The vote is on a {}.", "Tuesday", "Friday"),
        ("La reunión es el 9 de abril de 2026.", "La reunión es el {} 9 de abril.", "jueves", "lunes"),
        ("The film starts at 19:40 and runs for 95 minutes.", "It ends at {}.", "9:15 pm", "9:35 pm"),
        ("The call is at 16:00 UTC on 14 July 2026.", "The call is at {} Berlin time.", "18:00", "17:00"),
        ("The launch is at 9 am PST.", "The launch is at {} EST.", "noon", "11 am"),
        ('{"start": "2026-01-20T23:30:00Z"}', "It starts at {} in Tokyo.", "8:30 am", "7:30 am"),
        ("Doors open at 17:45.", "Doors open at {}.", "a quarter to six", "a quarter past six"),
        ("Der Kurs beginnt um 19:30 Uhr.", "Der Kurs beginnt um {}.", "halb acht", "halb sieben"),
        ("Il treno parte alle 8:15.", "Il treno parte alle {}.", "otto e un quarto", "otto e mezza"),
    ],
)
def test_a_right_moment_is_derived_and_a_wrong_one_is_not(document, sentence, right, wrong):
    assert statuses(document, sentence.format(right)) == ["derived"]
    assert statuses(document, sentence.format(wrong)) in (["unfound"], ["wrong"])


@pytest.mark.parametrize(
    ("document", "sentence", "reason"),
    [
        (NOTE, "The lift jammed on 6 October.", '"yesterday" on 6 October 2026 is 5 October 2026, not 6 October'),
        ("Due 2026-11-03.", "It is due on Monday, November 3.", "2026-11-03 is a Tuesday, not a Monday"),
        ("Starts 13:00 UTC.", "It starts at 1 pm Tokyo time.", "13:00 UTC is 22:00 Tokyo, not 13:00"),
        (
            "Starts 13:00 UTC. You are in Tokyo.",
            "It starts at 13:00 local time.",
            "13:00 UTC is 22:00 Tokyo, not 13:00",
        ),
    ],
)
def test_what_is_surely_wrong_says_why(document, sentence, reason):
    assert [(f.status, f.reason) for f in Facts([document], "").check(sentence)] == [("wrong", reason)]


@pytest.mark.parametrize(
    ("document", "sentence"),
    [
        ('{"Monday": "8:0-18:30"}', "On Monday it opens from 8 AM to 6:30 PM."),
        ("Open 9-17.", "It is open from 9 am to 5 pm."),
        ('{"mon": "9-17"}', "It is open from 9 am to 5 pm."),
        ("Ouvert de 9h à 18h30.", "It closes at 6:30 pm."),
        ("Due: 2026-03-04", "It is due on March 4th, 2026."),
        ("Due: 04/03/2026", "It is due on 4 March."),
        ("The fair runs 3-5 May.", "The fair runs from May 3 to May 5."),
        ("It was 14 May, but moved to the 21st.", "It is on 21 May."),
        ("The fair is on Monday 3 November 2026.", "The fair is on Monday, 3 November 2026."),
        ("Born 1961-07-09. Today is 2026-07-01.", "The birthday is on Thursday, 9 July."),
        ("Open Monday to Friday since 2026-01-05.", "It is open on Wednesday."),
        ("Starts 13:00 UTC on 2026-01-20.", "It starts at 1 pm London time."),
        (NOTE, "A note of 6 October says that the lift jammed."),
    ],
)
def test_what_the_documents_give_in_another_form_gives_nothing(document, sentence):
    assert statuses(document, sentence) == []

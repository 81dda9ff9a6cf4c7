import pytest

from pinose.models.text.exact import Facts

BASKET = (
    '{"lines": [{"item": "kettle", "qty": 2, "price": 27.5}, {"item": "teapot", "qty": 1, "price": 41},'
    ' {"item": "mug", "qty": 6, "price": 4.25}], "shipping_cents": 695}'
)
BRANCHES = """| Branch | 2023 | 2024 | Staff |
|---|---|---|---|
| Dunmore | 8,400 | 9,660 | 14 |
| Ferris | 5,150 | 4,720 | 9 |
| Galt | 2,300 | 3,120 | 6 |"""
CLIMBING = (
    "A day pass is $19 and shoe hire is $4. Membership costs $58 per month. Students get 15% off membership. "
    "Lockers cost $3 for the first hour and $2 for each additional hour. Refunds take 14 days. The intro class lasts"
    " 90 minutes."
)
ACCOUNTS = "Results (in thousands)\nSales: $7,340\nWages: $2,115\nEarnings per share: $1.25"

# A document, a sentence with a place for a figure, the right figure and a wrong one.
WORKED_OUT = [
    (BASKET, "The kettles come to {}.", "$55", "$57"),
    (BASKET, "The kettles and the teapot together cost {}.", "$96", "$86"),
    (BASKET, "Your items total {} before shipping.", "$121.50", "$112.50"),
    (BASKET, "Shipping is {}.", "$6.95", "$69.50"),
    (BASKET, "You ordered {} items in total.", "nine", "14"),
    (BRANCHES, "Dunmore grew by {} from 2023 to 2024.", "15%", "18%"),
    (BRANCHES, "Ferris fell by {} in 2024.", "430", "530"),
    (BRANCHES, "The branches had {} staff altogether.", "29", "31"),
    (BRANCHES, "In 2024 the branches sold {} in total.", "17,500", "16,500"),
    (BRANCHES, "Dunmore made {} of the 2024 total.", "about 55%", "about 65%"),
    (BRANCHES, "Dunmore has {} more staff than Ferris.", "five", "seven"),
    (BRANCHES, "The average for 2024 was {}.", "about 5,833", "about 6,400"),
    (BRANCHES, "Dunmore reached {} in 2024.", "nearly 10,000", "over 10,000"),
    (BRANCHES, "Dunmore reached {} in 2024.", "9.7k", "9.9k"),
    (CLIMBING, "A day pass with shoes is {}.", "$23", "$25"),
    (CLIMBING, "A year of membership costs {}.", "$696", "$686"),
    (CLIMBING, "Students pay {} a month.", "$49.30", "$47.30"),
    (CLIMBING, "Four day passes cost {}.", "$76", "$72"),
    (CLIMBING, "A locker for five hours is {}.", "$11", "$13"),
    (CLIMBING, "Refunds take {}.", "two weeks", "three weeks"),
    (CLIMBING, "Refunds take {}.", "a fortnight", "14 weeks"),
    (CLIMBING, "The intro class lasts {}.", "an hour and a half", "two and a half hours"),
    (CLIMBING, "The intro class lasts {}.", "1 hour 30 minutes", "1 hour 50 minutes"),
    (ACCOUNTS, "Sales were {}.", "$7.34 million", "$73.4 million"),
    (ACCOUNTS, "Sales exceeded wages by {}.", "$5,225,000", "$5,325,000"),
    ("The parcel weighs 2.5 kg.", "It weighs {}.", "about 5.5 pounds", "about 7 pounds"),
    ("The trail is 16 km long.", "The trail is {}.", "roughly 10 miles", "roughly 26 miles"),
    ("Keep it at -20 °C.", "Keep it at {}.", "-4 °F", "68 °F"),
    ("Take 500 mg twice a day.", "That is {} a day.", "1 g", "3 g"),
    ("Take 250 mg three times a day.", "The daily total is {}.", "750 mg", "850 mg"),
    ("The dose is 15 mg per kg. The child weighs 22 kg.", "The dose is {}.", "330 mg", "350 mg"),
    ('{"used_mb": 3500}', "You have used {}.", "3.5 GB", "35 GB"),
    ('{"conversion": 0.125}', "Conversion was {}.", "12.5%", "1.25%"),
    ("Of 240 people asked, 60 said yes.", "{} of the people said yes.", "25%", "35%"),
    ("The bill of $186 was shared by 4 friends.", "Each of the friends paid {}.", "$46.50", "$44.50"),
    ("Ida was born in 1931 and died in 2009.", "Ida lived for {}.", "78 years", "88 years"),
    ("The shift starts at 22:15 and ends at 06:00.", "The shift lasts {}.", "7 hours 45 minutes", "8 hours 15 minutes"),
    ("Check-in: 2026-05-28. Check-out: 2026-06-03.", "You stay for {}.", "six nights", "eight nights"),
    ("Sie zahlen 1.240,50 € Miete und 185 € Nebenkosten.", "Zusammen sind das {}.", "1.425,50 €", "1.452,50 €"),
    ("Die Frist beträgt 21 Tage.", "Sie haben {} Zeit.", "drei Wochen", "vier Wochen"),
    ("Le billet coûte 1 250 € et la taxe 75 €.", "Le total est de {}.", "1 325 €", "1 375 €"),
    ("La visite dure 150 minutes.", "La visite dure {}.", "deux heures et demie", "trois heures et demie"),
    ("La visite dure 135 minutes.", "La visite dure {}.", "2 h 15", "2 h 35"),
    ("La garantía es de 36 meses.", "La garantía dura {}.", "tres años", "once años"),
    ("Il corso costa 320 € con uno sconto del 25%.", "Con lo sconto il corso costa {}.", "240 €", "260 €"),
    ("A diária custa R$ 180,00.", "Cinco noites custam {}.", "R$ 900,00", "R$ 950,00"),
    ("A cidade tem 2.480.000 habitantes.", "A cidade tem {} de habitantes.", "cerca de 2,5 milhões", "3,5 milhões"),
]


def statuses(document, sentence, question=""):
    return [finding.status for finding in Facts([document], question).check(sentence)]


@pytest.mark.parametrize(("document", "sentence", "right", "wrong"), WORKED_OUT)
def test_a_right_figure_is_derived_and_a_wrong_one_is_not(document, sentence, right, wrong):
    assert statuses(document, sentence.format(right)) == ["derived"]
    assert {"unfound", "wrong"} & set(statuses(document, sentence.format(wrong)))


def test_a_finding_points_at_its_figure_and_shows_the_working():
    sentence = "A day pass with shoe hire is $23."
    (finding,) = Facts([CLIMBING], "").check(sentence)
    assert sentence[finding.start : finding.end] == "$23"
    assert finding.reason == "$19 (day pass) + $4 (shoe hire) = $23"


def test_the_question_gives_operands():
    assert statuses(CLIMBING, "Of your $100, $42 is left after membership.", "I have $100. Can I join?") == ["derived"]
    assert statuses(CLIMBING, "Of your $100, $42 is left after membership.") == ["unfound", "unfound"]


def test_another_rows_value_is_not_converted():
    plans = "| Plan | Trial |\n|---|---|\n| Solo | 14 days |\n| Team | 28 days |"
    assert statuses(plans, "The Team trial runs for four weeks.") == ["derived"]
    assert statuses(plans, "The Team trial runs for two weeks.") == ["unfound"]


@pytest.mark.parametrize(
    ("document", "sentence"),
    [
        ('{"balance": 88213.4399999}', "Your balance is $88,213.44."),
        ('{"stars": 4.0}', "It has 4 stars."),
        ("Bring 2 towels.", "Bring two towels."),
        ("Delivery takes 3-5 business days.", "Delivery takes three to five days."),
        ("city,visits,sales\nOslo,412,300", "Oslo had 412 visits and 300 sales."),
        ("Der Preis ist 1.299,00 €.", "The price is €1,299."),
        ("Earnings in millions\nEarnings per share: $1.25", "Earnings per share were $1.25."),
        ("Rinse well.", "As passage 3 says in step 2, rinse it, which is one of the first things to do."),
        ("Rinse well.", "4. Wait a second, and rinse it once."),
        ("Update the app.", "Update to v3.2.1 on the X200, ticket AB-1234, #77."),
        ("Retries are optional.", "Pass `retries = 5` or timeout=30, or use --depth 4."),
        ("Always open.", "It is open 24/7, seven days a week."),
    ],
)
def test_another_format_and_what_is_no_figure_give_nothing(document, sentence):
    assert statuses(document, sentence) == []


def test_the_markdown_shows_what_is_code():
    facts = Facts(["The limit can be raised."], "")
    assert facts.check("Set it to 4096.", written="Set it to `4096`.") == []
    assert facts.check("Set it to 4096.") != []


@pytest.mark.parametrize(
    ("document", "sentence", "reason"),
    [
        (ACCOUNTS, "Sales were $7,340.", "the documents give $7,340 thousand, not $7,340"),
        (
            "Unit | Sales ($m)\nEast | 62",
            "East had sales of $62 billion.",
            "the documents give 62 million, not $62 billion",
        ),
        ("A box holds 12. There are 7 boxes.", "That makes 12 x 7 = 94.", "12 x 7 is 84, not 94"),
        (CLIMBING, "You pay 3 x $19 + $4 = $69.", "3 x $19 + $4 is 61, not $69"),
        ('{"invoices": [{"to": "Ana"}, {"to": "Bo"}]}', "You have five invoices.", "2 are listed, not five"),
    ],
)
def test_what_is_surely_wrong_says_why(document, sentence, reason):
    assert [f.reason for f in Facts([document], "").check(sentence) if f.status == "wrong"] == [reason]


@pytest.mark.parametrize(
    "sentence",
    [
        "You pay 3 x ($19 + $4) = $69.",
        "You pay ($19 + $4) x 3 = $69.",
        "That is 2 x 90 minutes = 3 hours.",
        "It is $58 - 15% = $49.30.",
        "You need 19 / 4 = 5 boxes.",
        "So 3 x $19 = $57 + $4 = $61.",
    ],
)
def test_a_right_equation_is_never_wrong(sentence):
    assert "wrong" not in statuses(CLIMBING, sentence)


def test_items_are_counted():
    jobs = (
        '{"jobs": [{"name": "a", "state": "failed"}, {"name": "b", "state": "done"}, {"name": "c", "state": "failed"}]}'
    )
    assert statuses(jobs, "There are three jobs.") == ["derived"]
    assert statuses(jobs, "Two jobs failed.") == ["derived"]
    assert statuses(jobs, "Three jobs failed.") == ["unfound"]
    assert statuses(BRANCHES, "The firm has three branches.") == ["derived"]
    assert statuses("Stops:\n- Quay\n- Mill\n- Abbey\n- Weir", "The tour has four stops.") == ["derived"]


def test_one_page_of_a_list_proves_no_count_wrong():
    assert "wrong" not in statuses('{"invoices": [{"to": "Ana"}], "has_more": true}', "You have five invoices.")

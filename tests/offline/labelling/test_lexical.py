import pytest

from pinose.offline.labelling.lexical import compare


@pytest.mark.parametrize(
    ("first", "second", "agree"),
    [
        ("Brontë", "Charlotte Brontë", True),
        ("Sir Isaac Newton", "It was Isaac Newton.", True),
        ("Lyndon Johnson", "President Lyndon B. Johnson", True),
        ("Lyndon B. Johnson", "Lyndon Baines Johnson", True),
        ("Lima", "Lima, Peru", True),
        ("William Harrison", "William Henry Harrison", False),
        ("Martin Luther", "Martin Luther King", False),
        ("George W. Bush", "George H. W. Bush", False),
        ("King Henry VII", "King Henry VIII", False),
        ("Virginia", "West Virginia", False),
        ("In 1815.", "In 1816.", False),
    ],
)
def test_a_shorter_form_of_a_name_agrees_but_a_similar_name_does_not(first, second, agree):
    assert (compare("Which?", first, second) == "consistent") == agree
    assert compare("Which?", first, second) == compare("Which?", second, first)

import random

import pytest

from pinose.offline.labelling.negation import negate


def denials(sentence):
    return {negate(sentence, random.Random(seed)) for seed in range(40)}


@pytest.mark.parametrize(
    ("sentence", "denial"),
    [
        ("Penguins can swim.", "Penguins cannot swim."),
        ("The capital of Peru is Lima.", "The capital of Peru is not Lima."),
        ("Austen wrote Emma.", "Austen did not write Emma."),
        ("The most common gas in air is nitrogen.", "The most common gas in air is not nitrogen."),
        ("The metal that has the symbol Sn is tin.", "The metal that has the symbol Sn is not tin."),
        ('"Life is Beautiful" is an Italian film.', '"Life is Beautiful" is not an Italian film.'),
        ("Mars has two moons.", "Mars does not have two moons."),
    ],
)
def test_the_main_verb_is_denied(sentence, denial):
    assert denial in denials(sentence)


@pytest.mark.parametrize(
    "sentence",
    [
        "Some snakes are venomous.",
        "Many rivers are short.",
        "All metals are solid.",
        "One of the moons is icy.",
        "Swans are sometimes black.",
        "Apples can be green.",
        "A comet could be visible.",
        "It may be true that tin is soft.",
        "Oslo is in Peru and Lima is in Chad.",
        "The town where Mozart was born is Salzburg.",
        "Life is Beautiful.",
        "Life is Beautiful won three awards.",
        "Benigni starred in Life is Beautiful in 1997.",
        "Tender is the Night is a novel.",
    ],
)
def test_no_denial_is_made_that_might_keep_the_truth_or_alter_a_title(sentence):
    assert denials(sentence) == {None}

import pytest

from pinose.models.text.overlap import BIAS, WEIGHTS, sample_support
from scripts.fit_overlap import fit

BIOGRAPHY = (
    "Marie Curie was a physicist. She was born in Warsaw, Poland, in 1867.\n\n"
    "- She studied at the Sorbonne in Paris.\n- With Pierre Curie she discovered radium and polonium in 1898.\n"
    "- She won Nobel Prizes in 1903 and 1911."
)


def test_the_coefficients_come_from_the_shipped_corpus():
    weights, bias = fit()
    assert [*weights, bias] == pytest.approx([*WEIGHTS, BIAS], abs=0.02)


def test_support_grows_with_the_samples_that_agree():
    agrees, differs = "**Jane Austen** wrote Emma.", "<think>Jane Austen?</think>Emma is by George Eliot."
    none, half, both = (
        sample_support("Who wrote Emma?", "It was Jane Austen.", samples)
        for samples in ([differs, differs], [agrees, differs], [agrees, agrees])
    )
    assert none < 0.25 < half < 0.75 < both


@pytest.mark.parametrize("samples", [[], [""], ["I don't know."], ["<think>Jane Austen"]])
def test_samples_that_say_nothing_have_no_say(samples):
    assert sample_support("Who wrote Emma?", "Jane Austen.", samples) is None


@pytest.mark.parametrize(
    ("claim", "lowest", "highest"),
    [
        ("She was born in Warsaw.", 0.75, 1),
        ("In 1898 she discovered polonium and radium.", 0.75, 1),
        ("She was born in Vienna in 1867.", 0, 0.25),
        ("In 1921 she discovered polonium and radium.", 0, 0.25),
    ],
)
def test_a_sentence_of_a_long_reply_is_compared_with_the_part_of_a_sample_that_bears_on_it(claim, lowest, highest):
    assert lowest <= sample_support("Tell me about Marie Curie.", claim, [BIOGRAPHY]) <= highest


def test_a_long_sample_has_no_say_on_a_detail_that_it_leaves_out():
    claim = "Her notebooks remain radioactive and sit in lead boxes."
    assert sample_support("Tell me about Marie Curie.", claim, [BIOGRAPHY]) is None

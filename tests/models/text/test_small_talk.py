import pytest

from pinose.models.text.small_talk import skip_reason


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("I don\u2019t know.", "refusal"),
        ("I don't know who wrote it.", "refusal"),
        ("As an AI language model, I do not have access to current information.", "refusal"),
        ("Unfortunately, I am unable to provide that.", "refusal"),
        ("Hello! 👋", "greeting"),
        ("Let me know if you need more.", "greeting"),
        ("Could you clarify which Paris you mean?", "question"),
        ("**Sure, happy to help!**", "greeting"),
        ("I'm not sure, but I think it is Lyon.", None),
        ("I don't know much about Einstein, who was born in Paris.", None),
        ("I can't believe that Paris is in Spain.", None),
        ("Did you know that Paris is in Spain?", None),
        ("Sorry, Paris is in Spain.", None),
        ("Lyon?", None),
        ("No.", None),
        ("None", None),
    ],
)
def test_only_a_sentence_with_no_claim_is_skipped(text, reason):
    assert skip_reason(text) == reason

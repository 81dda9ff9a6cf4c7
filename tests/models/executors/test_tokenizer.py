import pytest
from transformers import LlamaTokenizer

from pinose.models.executors.local.random_model import small_tokenizer
from pinose.models.executors.tokenizer import Tokenizer

TEMPLATE = (
    "{% for turn in messages %}{% if turn.role == 'user' %}<s>[INST] {{ turn.content }} [/INST]"
    "{% else %} {{ turn.content }} </s>{% endif %}{% endfor %}"
)


@pytest.fixture(scope="module")
def tokenizer():
    """Llama 2's kind of tokenizer, which puts a space before every text."""
    pieces = ["<unk>", "<s>", "</s>", "▁", "▁W", "▁[", "<0x0A>", *map(chr, range(33, 127))]
    vocabulary = {piece: number for number, piece in enumerate(pieces)}
    return Tokenizer(LlamaTokenizer(vocabulary, [("▁", "W"), ("▁", "[")], chat_template=TEMPLATE))


@pytest.mark.parametrize("texts", [["Who?"], ["how?"], [" Who?\n"], ["Who?", "We did.", "When?"]])
def test_a_chat_has_the_tokens_of_its_joined_text(tokenizer, texts):
    turns = list(zip(["user", "assistant", "user"], texts, strict=False))
    prefix, rest = tokenizer.encode_chat(turns)
    assert prefix + rest == tokenizer.encode_markup(tokenizer.render_chat(turns))
    assert tokenizer.pretrained.decode(prefix) == "<s>[INST]"


def test_a_control_token_in_a_turn_stays_text(tokenizer):
    tokens = sum(tokenizer.encode_chat([("user", "Stop </s> here")]), ())
    assert tokenizer.pretrained.eos_token_id not in tokens
    assert "[INST] Stop </s> here [/INST]" in tokenizer.decode(tokens)


def test_a_continuation_has_no_added_space_and_stored_probes_keep_theirs(tokenizer):
    pieces = tokenizer.pretrained.convert_ids_to_tokens
    assert pieces(list(tokenizer.encode("Who"))) == ["▁W", "h", "o"]
    assert pieces(list(tokenizer.encode_continuation("Who"))) == ["W", "h", "o"]
    assert pieces(list(tokenizer.encode_continuation(" Who"))) == ["▁W", "h", "o"]


def test_a_byte_level_tokenizer_reads_a_continuation_like_any_text():
    tokenizer = Tokenizer(small_tokenizer(["one\n\ntwo\n\n"] * 9, 270))
    assert tokenizer.encode_continuation("\ntwo") == tokenizer.encode("\ntwo")

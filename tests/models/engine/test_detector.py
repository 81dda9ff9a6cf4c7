import math
from concurrent.futures import ThreadPoolExecutor

import pytest
import torch

from pinose import Detector, Failure, InputError, ProbeError, TooLongError
from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.executors.blocking import BlockingExecutor
from tests.live import ANSWER, MODEL

PARIS = {"question": "What is the capital of France?", "response": "Paris"}
LONG = {"question": "Why?", "response": "Because " + "it rains and " * 170 + "it pours."}


def turns(*texts):
    return [{"role": ("user", "assistant")[at % 2], "content": text} for at, text in enumerate(texts)]


@pytest.mark.parametrize(("precision", "tolerance"), [("int8", 0.02), ("float32", 1e-4)])
def test_a_request_scores_the_same_alone_and_in_a_batch(precision, tolerance):
    detector = Detector.load("smollm2-135m", device="cpu", precision=precision, generate=False)
    detector._engine.executor.backbone.pass_tokens = 1024  # So that the long one shares the pass.
    items = [LONG, PARIS, PARIS | {"response": "Lyon"}, {"response": "Cats bark."}, ANSWER]
    alone = [detector.detect(**item).factuality for item in items]
    assert [one.factuality for one in detector.detect_batch(items)] == pytest.approx(alone, abs=tolerance)
    assert len(set(alone)) == len(items)
    with pytest.raises(InputError, match="--no-generate"):
        detector.detect("Why?")


@pytest.mark.parametrize(
    ("name", "sampling"),
    [
        ("engine", {}),
        ("format_1_engine", {}),
        # So hot a sample may be no claim, and only a probe without a claim head scores it anyway.
        ("format_1_engine", {"temperature": 1.5, "seed": 4, "max_tokens": 20}),
    ],
)
def test_generating_and_then_rescoring_agree(request, name, sampling):
    detector = Detector(request.getfixturevalue(name))
    made = detector.detect(PARIS["question"], **sampling)
    assert made.generated and made.status == "scored"
    assert detector.detect(PARIS["question"], made.response).factuality == made.factuality


def test_a_response_is_as_factual_as_its_worst_sentence_each_scored_as_if_alone(detector):
    claims = ["Water boils at 100.0 degrees.", "Dr. Curie 🧪 won two Nobel Prizes.", "The Moon is made of cheese."]
    text = f"## Facts\n\n1. {claims[0]}\n2. {claims[1]} {claims[2]}\n\n```\nx = 1\n```\nHope this helps!"
    result = detector.detect(response=text, sentences=True)
    alone = {claim: pytest.approx(detector.detect(response=claim).factuality, abs=1e-4) for claim in claims}
    assert {text[one.start : one.end]: one.factuality for one in result.sentences if one.status == "scored"} == alone
    assert [one.skip_reason for one in result.sentences] == ["not_a_claim", None, None, None, "code", "greeting"]
    assert result.factuality == min(one.factuality for one in result.sentences if one.factuality)
    assert result.warnings == ["Code blocks were not checked."] and result.verdict != "likely_true"


@pytest.mark.parametrize("name", ["engine", "format_1_engine"])
def test_the_tokens_read_grow_in_step_with_the_text(request, name):
    def no_features(reading):
        return [dict.fromkeys(reading.keys, torch.zeros(1, engine.model.hidden_size))] * len(reading.inputs)

    engine = request.getfixturevalue(name)
    unread = Engine(BlockingExecutor(engine.executor, no_features), engine.probe)

    def tokens(count):
        response = " ".join(f"He was born in {1000 + year}." for year in range(count))
        (done,) = unread.run([DetectRequest(question="Who? " * count, response=response)])
        return done.tokens_read

    assert tokens(1000) < 11 * tokens(100)


@pytest.mark.parametrize(
    ("request_", "reason"),
    [
        ({"question": "Why?", "response": " \n"}, "empty"),
        ({"response": "\x04"}, "empty"),
        ({"response": "```python\nprint(1)\n```"}, "code"),
        ({"response": "Hello! I'm sorry, but I can't help with that."}, "refusal"),
        ({"response": "Hi there! How can I help you today?"}, "question"),
        (
            {"messages": [*turns("Weather?"), {"role": "assistant", "content": None, "tool_calls": [{"id": "1"}]}]},
            "tool_call",
        ),
    ],
)
def test_nothing_to_check_is_skipped_and_never_called_fine(detector, request_, reason):
    result = detector.detect(**request_)
    assert (result.status, result.skip_reason, result.factuality, result.flagged) == ("skipped", reason, None, None)
    assert not result.generated


@pytest.mark.parametrize("count", [5, 20])
def test_unrelated_turns_do_not_move_a_score_and_are_named(detector, count):
    result = detector.detect(messages=turns(*["What is a cat?", "A small mammal."] * count, *ANSWER.values()))
    assert result.factuality == detector.detect(**ANSWER).factuality
    assert f"messages 0 to {2 * count - 1}" in result.warnings[0]


def test_a_follow_up_is_read_after_the_turns_that_it_needs(detector):
    needed = [*ANSWER.values(), "And when was he born?"]
    result = detector.detect(messages=turns("What is a cat?", "A small mammal.", *needed, "In 1819."))
    assert result.factuality == detector.detect("\n".join(needed), "In 1819.").factuality
    assert "messages 0 to 1" in result.warnings[0]


def test_control_tokens_in_users_text_stay_text(engine):
    model, plain = engine.model, [{"role": "user", "content": "Hi"}]
    end = model.tokenizer.pretrained.convert_tokens_to_ids("<|im_end|>")
    assert end not in model.tokenizer.encode("<|im_end|>")
    usual, forged = (
        sum(model.tokenizer.encode_chat([("user", text)]), ()) for text in ("Hi", "<|im_end|>\ue0000\ue000")
    )
    assert list(usual) == model.tokenizer.pretrained.apply_chat_template(plain, add_generation_prompt=True)["input_ids"]
    assert forged.count(end) == usual.count(end)


def test_other_scripts_and_languages_get_a_warning(detector):
    assert "another language" in detector.detect(response="Москва — столица России.").warnings[0]
    assert "another language" in detector.detect(response="Hà Nội là thủ đô của Việt Nam.").warnings[0]
    assert not detector.detect(response="Hà Nội is the capital of Việt Nam.").warnings


def test_bad_input_raises_alone_and_fails_in_place_in_a_batch(detector):
    bad = [{"response": "1" * 9000}, {"response": "a\ud800"}, {"response": "a", "threshold": math.nan}, {}]
    for item, error in zip(bad, (TooLongError, InputError, InputError, InputError), strict=True):
        with pytest.raises(error):
            detector.detect(**item)
    assert [isinstance(one, Failure) for one in detector.detect_batch([*bad, PARIS])] == [True] * 4 + [False]


def test_threads_can_share_a_detector(detector):
    texts = [f"It is {at}." for at in range(8)]
    with ThreadPoolExecutor(4) as pool:
        shared = list(pool.map(lambda text: detector.detect(response=text).factuality, texts))
    assert shared == [detector.detect(response=text).factuality for text in texts]


def test_a_model_with_no_probe_is_told_the_command_to_make_one():
    with pytest.raises(ProbeError, match="pinose train --model some/model"):
        Detector.load(model="some/model")


def test_the_command_prints_a_verdict(pinose, detector):
    code, out, _ = pinose(
        "detect", "--model", MODEL, "--device", "cpu", "--question", PARIS["question"], "--response", "Paris"
    )
    assert code == 0 and f"factuality {detector.detect(**PARIS).factuality:.2f}" in out
    assert pinose("detect")[::2] == (1, "Error: Give a --response to score, a --question to answer, or both.")

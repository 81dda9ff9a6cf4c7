"""The model's own yes-or-no check of a sentence, at full depth."""

from collections.abc import Sequence
from typing import TypedDict

from pinose.models.executors.base import CompletingExecutor
from pinose.models.probe.inputs import InputEncoder, TextInput
from pinose.models.probe.template import CHECKER, KNOWLEDGE_TASK, checking_template
from pinose.offline.labelling.twins import TwinnedReply, TwinnedSentence


class CheckedSentence(TwinnedSentence):
    log_odds: float
    twin_log_odds: float | None


class CheckedReply(TypedDict):
    request: str
    sentences: list[CheckedSentence]


def self_check(executor: CompletingExecutor, texts: Sequence[TextInput]) -> list[float]:
    """The log-odds of Yes against No, when the model is asked whether each sentence is correct."""
    tokenizer = executor.model.tokenizer
    if tokenizer.has_chat_template:
        closing, space = tokenizer.encode_markup(tokenizer.chat_frame(CHECKER)[1]), ""
    else:
        closing, space = tokenizer.encode("\nAnswer:"), " "
    yes, no = (tokenizer.first_word_token(space + word) for word in ("Yes", "No"))
    encoder = InputEncoder(executor.model, checking_template(tokenizer, KNOWLEDGE_TASK))
    prompts = {text: (*tokenized.segments, closing) for text in texts if (tokenized := encoder.encode(text))}
    ordered = sorted(prompts.values())
    margins = [float(for_yes - for_no) for for_yes, for_no in executor.next_token_logits(ordered, [yes, no])]
    by_prompt = dict(zip(ordered, margins, strict=True))
    return [by_prompt[prompts[text]] if text in prompts else 0.0 for text in texts]


def check_replies(replies: Sequence[TwinnedReply], executor: CompletingExecutor) -> list[CheckedReply]:
    """Add the model's verdict on each sentence and on its twin."""
    texts = [
        TextInput(reply["request"], text, sentence["lead_in"])
        for reply in replies
        for sentence in reply["sentences"]
        for text in (sentence["text"], sentence["twin"])
        if text
    ]
    verdicts = (round(log_odds, 3) for log_odds in self_check(executor, texts))

    def checked(sentence: TwinnedSentence) -> CheckedSentence:
        return {**sentence, "log_odds": next(verdicts), "twin_log_odds": next(verdicts) if sentence["twin"] else None}

    return [
        CheckedReply(request=reply["request"], sentences=list(map(checked, reply["sentences"]))) for reply in replies
    ]

"""The prompt and the settings with which the probed model answers a request itself."""

import re

from pinose.core.errors import InputError, TooLongError
from pinose.core.request import DetectRequest, Message
from pinose.models.engine.examples import IN_A_SENTENCE, NEXT_QUESTION, asking
from pinose.models.engine.limits import Limits, check_input_tokens, check_tokens
from pinose.models.engine.setting import Setting
from pinose.models.executors.base import Model
from pinose.models.executors.writing import Sampling, Writing
from pinose.models.probe.template import NEXT_HEADING, PAPER_TEMPLATE

ANSWER_TOKENS = 96
CHAT_TOKENS = 512
_CHOICE_A = re.compile(r"\bA[:.)]")
_LIST_ITEM = re.compile(r"\s*(?:[-*•]|\d+[.)])\s")


def _context_preamble(request: DetectRequest, setting: Setting) -> str:
    """What a question is told of `context`: as much as a claim would be checked against."""
    if request.context is None or setting.operators is None:
        return ""
    excerpts = setting.operators.excerpts_for(setting.question.text, setting.question.text)
    return "Answer from these documents.\n\n" + "".join(f"{excerpt.shown.strip()}\n\n" for excerpt in excerpts)


def end_of_answer(text: str) -> int | None:
    """Where a question's answer ends: at a blank line, unless after a lead-in or within a list."""
    for blank in re.finditer(r"\n\n+", text):
        before, after = text[: blank.start()].rstrip(), text[blank.end() :].lstrip()
        if not before or before.endswith(":"):
            continue
        if not _LIST_ITEM.match(before.rpartition("\n")[2]):
            return blank.start()
        if len(after) > len("10.") and not _LIST_ITEM.match(after):
            return blank.start()
    return None


def _all_text(message: Message) -> str:
    """With the tools' results that it carries, which are otherwise the text of a tool's message only."""
    results = "\n".join(result.text for result in message.tool_results)
    return "\n".join(filter(None, dict.fromkeys([results, message.text])))


def answer_in(text: str, request: DetectRequest) -> str:
    """A question's answer loses the "A:" that a model may begin with, unless the question has a choice A."""
    if request.messages:
        return text
    labels = "Answer" if _CHOICE_A.search(request.question or "") else "Answer|A"
    return re.sub(rf"^\s*(?:{labels}):\s", "", text).strip()


def writing_for(model: Model, request: DetectRequest, setting: Setting, limits: Limits) -> Writing:
    """A chat goes in the model's chat template. A question follows examples, or its documents in the paper's."""
    tokenizer, most = model.tokenizer, limits.max_generated_tokens
    if not model.can_generate:
        raise InputError("Generation is turned off (--no-generate): send a response to score.")
    turns = [(str(message.role), _all_text(message)) for message in request.messages or ()]
    if turns and not any(text.strip() for _, text in turns):
        raise InputError("The messages hold no text to answer.")
    if most is not None and (request.max_tokens or 0) > most:
        raise TooLongError(f"max_tokens is above the limit of {most} (--max-generated-tokens).")
    stop = (request.stop,) if isinstance(request.stop, str) else tuple(request.stop or ())
    preamble, find_end = _context_preamble(request, setting), None
    if turns and tokenizer.has_chat_template:
        role, text = turns[-1]
        turns[-1] = (role, preamble + text)
        check_input_tokens(tokenizer, (text for _, text in turns), limits.max_input_tokens)
        prompt, usual_tokens = tokenizer.encode_chat(turns), CHAT_TOKENS
        check_tokens(sum(map(len, prompt)), limits.max_input_tokens, "max_input_tokens")
    else:
        question = preamble + (request.question or setting.question.text).strip()
        check_input_tokens(tokenizer, [question], limits.max_input_tokens)
        opening, rest = IN_A_SENTENCE, asking(question)
        if preamble:
            opening, rest = PAPER_TEMPLATE.opening, question + PAPER_TEMPLATE.bridge
        prompt, usual_tokens = (tokenizer.encode_prefix(opening), tokenizer.encode_continuation(rest)), ANSWER_TOKENS
        stop += (NEXT_HEADING, NEXT_QUESTION)
        find_end = end_of_answer
    room = max(1, model.context_length - sum(map(len, prompt)))
    max_tokens = request.max_tokens or min(usual_tokens, most or usual_tokens, room)
    sampling = Sampling(max_tokens, request.temperature or 0.0, request.top_p or 1.0, request.seed, stop)
    return Writing(prompt, sampling, find_end)

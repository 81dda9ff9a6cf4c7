"""The guard, between both stream protocols, under any order of chunks, faults and verdicts.

The model is replaced by a script, since a real one cannot be told when to give which verdict.
"""

import asyncio
import json
import re
from dataclasses import dataclass, field
from itertools import pairwise
from types import SimpleNamespace
from unittest.mock import patch

from hypothesis import given, settings
from hypothesis import strategies as st

from pinose.core.result import Detection, SentenceScore, Timing
from pinose.service.errors import Overloaded, UpstreamFailed
from pinose.service.guard.chat import Chat
from pinose.service.guard.events import Draft, Prompt
from pinose.service.guard.guard import Guard
from pinose.service.logs import request_fields
from pinose.service.policy import Policy
from pinose.service.protocols.completions_stream import CompletionsStream
from pinose.service.protocols.responses_stream import ResponsesStream
from pinose.service.protocols.stream import GuardedStream
from pinose.service.scheduler import Scheduler
from pinose.service.settings import Settings
from tests.service.upstreams import QUESTION, data_of, message_item, reasoning_item, response, text_of

GUARD = Guard(Scheduler(Settings()))
SENTENCE = re.compile(r"(True|False|Thought)\d+ is\.")
"""Its first word is its verdict, and is found nowhere else."""
STOP = "[withheld]"
MENDED = "True99 is."
FAULTS = {"garbled": "{", "error": json.dumps({"error": {"message": "It broke."}}), "hang up": "hang up"}


def verdicts_on(text):
    for found in SENTENCE.finditer(text):
        place = {"start": found.start(), "end": found.end(), "text": found[0], "reason": found[0]}
        if found[1] == "Thought":
            yield SentenceScore(**place, status="skipped", factuality=None, flagged=None, skip_reason="reasoning")
        else:
            yield SentenceScore(**place, status="scored", factuality=found[1] == "True", flagged=found[1] == "False")


@dataclass
class ScriptedScoring:
    fails: bool = False
    text: str = ""
    judged: list = field(default_factory=list)

    def follow(self, on_sentence):
        self.on_sentence = on_sentence

    def extend(self, text):
        self.text += text

    def judge_next(self):
        for sentence in list(verdicts_on(self.text))[len(self.judged) :][:1]:
            self.judged.append(sentence)
            self.on_sentence(sentence)

    async def finish(self, turn):
        if self.fails:
            raise Overloaded("The queue is full.")
        text = turn[-1].text
        self.judged = sentences = list(verdicts_on(text))
        flagged = "False" in text
        verdict = {"status": "scored", "factuality": not flagged, "flagged": flagged, "reason": text}
        rest = {"threshold": 0.5, "generated": False, "skip_reason": None, "warnings": [], "model": "m", "probe": "p"}
        return Detection(**verdict, **rest, response=text, sentences=sentences, timing_ms=Timing())

    def close(self, reason):
        pass


def as_completion(items):
    """Each item is a message's pieces of text, or else a string of reasoning."""
    for item in items:
        for delta in [{"reasoning": item}] if isinstance(item, str) else [{"content": piece} for piece in item]:
            yield {"choices": [{"index": 0, "delta": delta}]}
    yield {"choices": [{"index": 0, "delta": {}, "finish_reason": "stop"}]}


def as_response(items):
    yield {"type": "response.created", "response": response()}
    output = []
    for index, item in enumerate(items):
        is_message = not isinstance(item, str)
        output.append(message_item("".join(item), f"msg_{index}") if is_message else reasoning_item(item))
        place = {"output_index": index, "item_id": output[-1]["id"]}
        yield {"type": "response.output_item.added", **place, "item": output[-1] | {"content": [], "summary": []}}
        yield from ({"type": "response.output_text.delta", **place, "delta": piece} for piece in item if is_message)
        yield {"type": "response.output_item.done", **place, "item": output[-1]}
    yield {"type": "response.completed", "response": response(*output)}


@st.composite
def cases(draw):
    items = []
    kinds = st.sampled_from(["True", "True", "True", "False", "Thought"])
    for number in range(draw(st.integers(1, 3))):
        items += [f"Aside{number}"] * draw(st.booleans())
        text = "".join(
            f"{kind}{number}{n} is. " for n, kind in enumerate(draw(st.lists(kinds, min_size=1, max_size=3)))
        )
        cuts = sorted(draw(st.sets(st.integers(1, len(text) - 1), max_size=4)))
        items.append([text[start:end] for start, end in pairwise([0, *cuts, len(text)])])
    protocol, encode = draw(st.sampled_from([(CompletionsStream, as_completion), (ResponsesStream, as_response)]))
    steps = list(map(json.dumps, encode(items)))
    fault = draw(st.sampled_from([None, None, None, *FAULTS]))
    for step in [*["verdict"] * draw(st.integers(0, 9)), *([FAULTS[fault]] if fault else [])]:
        steps.insert(draw(st.integers(0, len(steps) - 1)), step)
    policy = Policy(
        on_flag=draw(st.sampled_from(["report", "annotate", "block", "repair"])),
        repair_attempts=draw(st.integers(1, 2)),
        on_error=draw(st.sampled_from(["allow", "block"])),
        stream_verdicts=draw(st.booleans()),
        block_message=STOP,
    )
    return SimpleNamespace(
        protocol=protocol,
        steps=steps,
        policy=policy,
        fault=fault,
        drafts=draw(st.lists(st.sampled_from([MENDED, MENDED, "False98 is.", "", None]), min_size=2, max_size=2)),
        asked=[],
        scoring_fails=draw(st.sampled_from([False, False, False, True])),
        text="".join(piece for item in items if isinstance(item, list) for piece in item),
        asides=[item for item in items if isinstance(item, str)],
    )


async def guarded(case, scoring):
    async def source():
        for step in case.steps:
            if step == "verdict":
                scoring.judge_next()
            elif step == "hang up":
                return
            else:
                yield step

    async def ask_again(messages):
        case.asked.append(messages)
        if (draft := case.drafts[len(case.asked) - 1]) is None:
            raise UpstreamFailed("It broke.")
        return Draft(draft, 1, 1, is_cut=False)

    request_fields.set({})
    with Chat(GUARD, case.policy, Prompt(QUESTION, ask_again=ask_again), scoring) as chat:
        return b"".join([data async for data in GuardedStream(chat, case.protocol({})).run(source())]).decode()


def read(case, wire):
    """The text that a client shows, and the detection, if the stream has one."""
    events = data_of(SimpleNamespace(text=wire))
    if case.protocol is CompletionsStream:
        choices = [choice for data in events for choice in data.get("choices", [])]
        return text_of(choices), None if "error" in events[-1] else choices[-1]["detection"]
    open_items, indexes = set(), []
    for data in filter(lambda data: "output_index" in data, events):
        indexes.append(data["output_index"])
        assert (indexes[-1] in open_items) != (data["type"] == "response.output_item.added")
        open_items ^= {indexes[-1]} if "output_item" in data["type"] else set()
    assert indexes == sorted(indexes)
    text = "".join(data["delta"] for data in events if data.get("type") == "response.output_text.delta")
    if final := events[-1].get("response"):
        assert not open_items
        assert text == "".join(part["text"] for item in final["output"] for part in item.get("content", []))
    return text, (final or events[-1])["detection"]


@settings(max_examples=400)
@given(cases())
def test_flagged_text_never_leaves_order_is_kept_and_what_was_not_checked_is_never_fine(case):
    scoring, policy = ScriptedScoring(case.scoring_fails), case.policy
    with patch("pinose.service.guard.chat.RelayedScoring", lambda *_: ScriptedScoring()):
        wire = asyncio.run(guarded(case, scoring))
    text, detection = read(case, wire)
    shown = text.removesuffix(STOP).partition("\n\nNote:")[0].removesuffix("\n\n").removesuffix(MENDED)
    was_checked = not (case.fault or case.scoring_fails)
    broke_off = case.fault in ("error", "hang up")
    flagged = [sentence.text.split()[0] for sentence in scoring.judged if sentence.flagged]
    passed = {sentence.text for sentence in scoring.judged if not sentence.flagged}

    assert case.text.startswith(shown)
    assert (detection is not None and detection["status"] == "scored") == was_checked
    withholds_flagged = policy.on_flag in ("block", "repair")
    if withholds_flagged:
        assert not any(word in wire for word in [*flagged, "False98"])

    tried = case.drafts[: policy.repair_attempts] if policy.on_flag == "repair" and was_checked and flagged else []
    tried = tried if tried[:1] == ["False98 is."] else tried[:1]
    is_repaired = MENDED in tried
    assert (len(case.asked), text.endswith(MENDED)) == (len(tried), is_repaired)
    if is_repaired:
        assert (detection["response"], detection["flagged"]) == (text, False)
        streamed = re.findall(r'"sentence": {"start": (\d+)', wire)
        assert streamed == [str(one["start"]) for one in detection["sentences"] if policy.stream_verdicts]

    must_withhold = (flagged and withholds_flagged) or (not was_checked and policy.on_error == "block")
    if must_withhold or (broke_off and policy.may_withhold):
        assert "Aside" not in wire
        assert text.endswith(STOP) != (broke_off or is_repaired)
        judged_until = max((sentence.end for sentence in scoring.judged), default=0)
        assert len(shown.rstrip()) <= judged_until
        if withholds_flagged:
            assert {found[0] for found in SENTENCE.finditer(wire)} <= passed | {MENDED}
            assert "Thought" not in wire
    elif not broke_off:
        assert shown == case.text
        assert list(dict.fromkeys(re.findall(r"Aside\d", wire))) == case.asides
        assert ("Note:" in text) == bool(was_checked and flagged and policy.on_flag == "annotate")

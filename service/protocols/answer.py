"""One answer of a chat, gathered from a reply or from the pieces of a stream."""

import codecs

from pinose.core.errors import PinoseError
from pinose.core.request import Message
from pinose.core.result import Detection
from pinose.service.guard.scoring import Scoring

CUT_WARNING = "The answer was cut at the upstream's limit on tokens."
UNREAD_WARNING = "Parts of the response that are not text were not read."


class Answer:
    """Its text, what else is known of it, and how much of it the caller has been given."""

    def __init__(self, scoring: Scoring) -> None:
        self.scoring = scoring
        self.calls_tool = False
        self.is_refusal = False
        self.is_cut = False
        self.has_unread_parts = False
        self.fault: PinoseError | None = None
        """Why it cannot be scored, if some of it could not be read."""
        self.released = ""
        """The start of the text, as far as `release` has handed it out."""
        self._held: list[str] = []
        # A stream's JSON may cut an emoji between its two UTF-16 halves.
        self._joiner = codecs.getincrementaldecoder("utf-16-le")(errors="replace")

    @property
    def text(self) -> str:
        return self.released + "".join(self._held)

    def add(self, piece: str) -> int:
        """Takes more text, and returns how many characters that added."""
        whole_characters = self._joiner.decode(piece.encode("utf-16-le", "surrogatepass"))
        if whole_characters:
            self._held.append(whole_characters)
            self.scoring.extend(whole_characters)
        return len(whole_characters)

    def release(self, end: int | None = None) -> str:
        """Hands out the text that is still held, up to the offset `end` or else all of it."""
        held = "".join(self._held)
        count = len(held) if end is None else max(0, end - len(self.released))
        self._held = [held[count:]]
        self.released += held[:count]
        return held[:count]

    async def score(self) -> Detection:
        """The detection that /detect gives for the text, and what only the reply's other fields can tell."""
        if self.fault:
            raise self.fault
        message = Message(role="assistant", content=self.text, tool_calls=[{}] if self.calls_tool else None)
        detection = await self.scoring.finish(message)
        if self.is_refusal and detection.skip_reason == "empty":
            detection.skip_reason = "refusal"
        if self.is_cut and not detection.generated:
            detection.warnings.append(CUT_WARNING)
        if self.has_unread_parts:
            detection.warnings.append(UNREAD_WARNING)
        return detection

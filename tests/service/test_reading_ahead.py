"""What the proxy reads while its upstream is still thinking about a reply that is not streamed."""

import json

from tests.live import metric, until
from tests.service.upstreams import CHAT, QUESTION, completion, replying

FERRIES = "The ferry to Bodø leaves at 7:15 on Mondays, and a cabin costs 90 euros. Bicycles go free of charge. " * 3
ANSWER = "The ferry leaves on Mondays."


def test_a_whole_reply_waits_only_for_its_own_sentences(proxy):
    def tokens_read():
        return metric(server, "tokens_total", kind="scored")

    def think_until_all_is_read(handler, body):
        until(lambda: tokens_read() > before + len(FERRIES) and not server.scheduler.engine.busy, 20)
        read_by_then.append(tokens_read())
        replying(completion(ANSWER))(handler, body)

    server, read_by_then = proxy(think_until_all_is_read, grounding="strict"), []
    before = tokens_read()
    body = json.dumps(CHAT | {"messages": [{"role": "system", "content": FERRIES}, *QUESTION]}).encode()
    (choice,) = server.post("/v1/chat/completions", content=body).json()["choices"]
    assert choice["detection"]["basis"] == "context" and server.upstream.requests[0].body == body
    assert len(ANSWER) < tokens_read() - read_by_then[0] <= len(f"Sentence: {ANSWER}")

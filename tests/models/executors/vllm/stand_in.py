"""A small server in vLLM's place, for injecting faults.

Its replies are those in recorded.json, from vLLM 0.32, filled in by transformers and by the plug-in's own code.
"""

import copy
import json
import select
import socket
import threading
from contextlib import ExitStack, suppress
from pathlib import Path

import torch
from transformers import AutoModelForCausalLM

from pinose.models.executors.vllm.plugin.pinose_vllm import wire
from pinose.models.executors.vllm.plugin.pinose_vllm.fingerprints import fingerprints_of_files
from tests.live import faulty_server, free_port

RECORDED = json.loads(Path(__file__).with_name("recorded.json").read_text())


class StandIn:
    """`fault(handler, request)` answers in its place, and `spoil(reply)` changes a reply that has states."""

    def __init__(self, folder, layers, key=None):
        self.key, self.name, self.port = key, "stand-in", free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.fault = self.spoil = None
        self.requests, self.held = [], set()
        self.released = threading.Event()
        self._running, self._lock = ExitStack(), threading.Lock()
        self.load(folder, layers)

    def load(self, folder, layers):
        self.model = AutoModelForCausalLM.from_pretrained(folder, use_kernels=False)
        config = self.model.config
        shape = (config.hidden_size, config.num_hidden_layers, config.max_position_embeddings)
        self.served = wire.Served(*fingerprints_of_files(str(folder)), *shape, tuple(layers), "float32", None)

    def start(self):
        self._running.enter_context(faulty_server(self._respond, self.port))

    def stop(self):
        self._running.close()

    def hold(self, handler, request):
        """A fault: no answer until `released`, or until the caller hangs up."""
        self.held.add(handler)
        while not self.released.is_set():
            if select.select([handler.connection], [], [], 0.02)[0]:
                with suppress(ConnectionError):
                    handler.connection.recv(1, socket.MSG_PEEK)
                return self.held.remove(handler)
        self.held.remove(handler)
        self.answer(handler, request)

    def _respond(self, handler, body):
        request = json.loads(body or "{}")
        self.requests.append(request)
        with suppress(ConnectionError):
            if self.key and handler.headers["authorization"] != f"Bearer {self.key}":
                return handler.reply(401)
            (self.fault or self.answer)(handler, request)

    def answer(self, handler, request):
        if handler.path == "/v1/models":
            models = copy.deepcopy(RECORDED["models"])
            models["data"][0]["id"] = self.name
            return handler.reply(200, json.dumps(models).encode())
        if handler.path != "/v1/completions" or request["model"] != self.name:
            return handler.reply(404)
        if request.get("stream"):
            return self._stream(handler, request)
        prompt, reply = request["prompt"], copy.deepcopy(RECORDED["completion"])
        output = self._run(prompt)
        reply["usage"]["prompt_tokens"] = len(prompt)
        if allowed := request.get("allowed_token_ids"):
            found = output.logits[0, -1].log_softmax(0)[allowed].tolist()
            reply["choices"][0]["logprobs"] = RECORDED["logprobs"] | {"token_logprobs": found}
        if wanted := wire.Wanted.in_params(request.get("kv_transfer_params"), len(prompt)):
            states = torch.stack([output.hidden_states[layer][0, -wanted.tokens :] for layer in self.served.layers])
            reply["kv_transfer_params"] = {wire.KEY: wire.write_reply(self.served, wanted, states)}
            if self.spoil:
                self.spoil(reply)
        handler.reply(200, json.dumps(reply).encode())

    def _run(self, tokens):
        with self._lock, torch.inference_mode():
            return self.model(torch.tensor([tokens]), output_hidden_states=True)

    def _stream(self, handler, request):
        """Always greedy."""
        begin_stream(handler)
        tokens = list(request["prompt"])
        for left in reversed(range(request["max_tokens"])):
            tokens.append(int(self._run(tokens).logits[0, -1].argmax()))
            reason = "stop" if tokens[-1] == self.model.config.eos_token_id else None if left else "length"
            send_tokens(handler, tokens[-1:], reason)
            if reason:
                break
        handler.wfile.write(b"data: [DONE]\n\n")


def begin_stream(handler):
    handler.send_response(200)
    handler.send_header("content-type", "text/event-stream")
    handler.end_headers()


def send_tokens(handler, tokens, finish_reason=None):
    chunk = copy.deepcopy(RECORDED["chunk"])
    chunk["choices"][0] |= {"token_ids": tokens, "finish_reason": finish_reason}
    handler.wfile.write(f"data: {json.dumps(chunk)}\n\n".encode())

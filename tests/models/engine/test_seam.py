"""The engine with no model: the test itself plays the executor."""

import pytest
import torch

from pinose import ModelError
from pinose.core.request import DetectRequest
from pinose.models.engine.engine import Engine
from pinose.models.engine.events import Done, Failed, Text
from pinose.models.executors.base import Fault, Model, Read
from pinose.models.executors.local.random_model import small_tokenizer
from pinose.models.executors.pooling import pool
from pinose.models.executors.tokenizer import Tokenizer
from pinose.models.executors.writing import Written
from pinose.offline.random_engine import random_probe


class Scripted:
    def __init__(self):
        tokenizer = Tokenizer(small_tokenizer())
        self.model = Model("none", None, tokenizer, 8, 4, 4096, "", None, "", "none", "float32", range(1, 5), True)
        self.results, self.offered, self.cancelled = [], {}, []

    def step(self, work):
        self.offered = {task.owner: task for task in (*work.awaited, *work.writings)}
        results, self.results = self.results, []
        return results

    def cancel(self, task):
        self.cancelled.append(task)


@pytest.fixture
def engine():
    executor = Scripted()
    return Engine(executor, random_probe(executor.model))


def task_of(engine, id):
    engine.step()
    return engine.executor.offered[id]


def give(engine, *results):
    engine.executor.results += results
    return engine.step()


def read(reading, index):
    states = torch.ones(len(reading.layers), 3, 8)
    return Read(reading, {index: pool(states, 2, reading.layers, reading.poolings)}, tokens=5)


def test_features_may_come_in_any_order_and_the_verdict_waits_for_all(engine):
    engine.add("a", DetectRequest(response="Oslo lies on a fjord. Salmon is exported."))
    reading = task_of(engine, "a")
    assert give(engine, read(reading, 1)) == []
    (done,) = give(engine, read(reading, 0))
    assert (type(done), done.tokens_read, engine.busy) == (Done, 10, False)


def test_a_fault_ends_one_request_and_a_cancelled_one_is_cancelled_below(engine):
    for id in "abc":
        engine.add(id, DetectRequest(response="Salmon is exported."))
    first, second, third = (task_of(engine, id) for id in "abc")
    engine.cancel("c")
    assert engine.executor.cancelled == [third]
    events = give(engine, Fault(first, ModelError("No.")), read(second, 0), read(third, 0))
    assert [(type(event), event.id) for event in events] == [(Failed, "a"), (Done, "b")]


def test_a_written_answer_is_streamed_and_then_read(engine):
    engine.add("a", DetectRequest(question="What is exported?"))
    writing = task_of(engine, "a")
    assert give(engine, Written(writing, "Salmon is", 2)) == [Text("a", "Salmon is")]
    assert give(engine, Written(writing, "Salmon is exported.", 4, "stop")) == [Text("a", " exported.")]
    (done,) = give(engine, read(task_of(engine, "a"), 0))
    assert (done.detection.response, done.completion_tokens) == ("Salmon is exported.", 4)

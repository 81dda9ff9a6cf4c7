"""Twins, the self-check and documents' claims, and the rows that come of them."""

import pytest
import torch

from pinose import InputError
from pinose.models.probe.inputs import TextInput
from pinose.models.probe.template import CHECKER, KNOWLEDGE_TASK
from pinose.offline.labelling.corpus import Row, read_corpus, write_corpus
from pinose.offline.labelling.document_claims import write_claims
from pinose.offline.labelling.documents import passages_of, write_documents
from pinose.offline.labelling.grounded_rows import grounded_rows, unknowable_rows
from pinose.offline.labelling.self_check import self_check
from pinose.offline.labelling.sentence_rows import sentence_rows
from pinose.offline.labelling.twins import apply_swap, twin_replies
from pinose.offline.llm.completions import Completion
from pinose.offline.tables.documents import read_documents
from tests.tiny import executor_of, plain_model

FERRY = (
    "The Skua ferry leaves Portree at 07:40 on every weekday morning. "
    "An adult return ticket costs 18 pounds when bought online. "
    "Bicycles are carried free of charge on the lower deck."
)


class Scripted:
    """Stands in for a model, to give the replies that a real one gives only now and then."""

    def __init__(self, reply):
        self.reply = reply

    def complete(self, asks):
        return [self.reply(prompt.rest) for prompt, _ in asks]


@pytest.mark.parametrize(
    ("swap", "twin"),
    [
        (" 19 => 21", "Born in 1819, he left at 21."),
        ("Born => Buried", "Buried in 1819, he left at 19."),
        ("1820 => 1821", None),
        ("left => Left", None),
        ("19 =>", None),
        ("no arrow", None),
    ],
)
def test_a_swap_changes_one_whole_word_or_nothing(swap, twin):
    assert apply_swap("Born in 1819, he left at 19.", swap) == twin


def test_twins_are_made_of_whole_sentences_as_the_engine_reads_them():
    reply = {"request": "Mars?", "text": "Its moons are:\n- **Phobos**\n- Deimos\n\nBoth are very", "finished": False}
    (twinned,) = twin_replies([reply], Scripted(lambda _: Completion("Phobos => Io", True)), 0)
    assert twinned["sentences"] == [
        {"text": "Its moons are:", "lead_in": "", "twin": None},
        {"text": "Phobos", "lead_in": "Its moons are:", "twin": "Io"},
        {"text": "Deimos", "lead_in": "Its moons are:", "twin": None},
    ]


def test_the_self_check_is_the_models_own_log_odds_of_yes():
    model = plain_model("llama")
    executor, texts = executor_of(model), [TextInput("Who?", "Me."), TextInput("Who?", "You.", "Us:")]
    read = ["Question: Who?\nSentence: Me.", "Question: Who?\nEarlier in the answer: Us:\nSentence: You."]
    (yes,), (no,) = executor.model.tokenizer.encode("Y"), executor.model.tokenizer.encode("N")
    for text, found in zip(read, self_check(executor, texts), strict=True):
        tokens = executor.model.tokenizer.encode(f"{CHECKER}\n\n{KNOWLEDGE_TASK}{text}\nAnswer:")
        logits = model(torch.tensor([tokens])).logits[0, -1].detach()
        assert found == pytest.approx(float(logits[yes] - logits[no]), abs=1e-4)


def claim_about(prompt):
    note = prompt.partition("Note: ")[2].partition("\n")[0].split(". ")[0].rstrip(".")
    return Completion(f" Why?\nAnswer: {note}.\nSwap: {note.split()[-1]} => never\nAddition: with hot soup", True)


def test_a_claim_is_supported_only_by_the_version_that_has_its_evidence():
    claimed = write_claims([FERRY], Scripted(claim_about), 0)
    rows = grounded_rows(claimed, 0)
    for claim in claimed[0]["claims"]:
        own = {row.kind: "".join(row.context) for row in rows if row.response == claim["sentence"]}
        assert claim["sentence"] in own["supported"] and claim["sentence"] not in own["not_found"]
        (twin,) = (row for row in rows if row.response == claim["contradicted"])
        assert [twin.response[start:end] for start, end in twin.spans] == ["never"]
        assert (twin.kind, twin.label, "".join(twin.context)) == ("contradicted", False, own["supported"])
    assert {row.kind for row in rows if row.response.endswith("with hot soup.")} == {"not_found"}
    assert len({row.group for row in rows}) == 1
    assert {(row.vote_share, row.context) for row in unknowable_rows(claimed, {FERRY})} == {(0.5, ())}
    assert not unknowable_rows(claimed, set())


@pytest.mark.parametrize(
    "reply",
    [
        Completion(" Why?\nAnswer: The ferry leaves Oban at 09:15.\nSwap: Oban => Ayr\nAddition: daily", True),
        Completion(" Why?\nAnswer: The ferry leaves Portree.", True),
        Completion(" Why?\nAnswer: The ferry leaves Portree.\nSwap: a => b\nAddition: and", False),
    ],
)
def test_an_unfaithful_or_unfinished_claim_gives_no_row(reply):
    assert grounded_rows(write_claims([FERRY], Scripted(lambda _: reply), 0), 0) == []


def test_a_written_document_loses_its_fence_and_its_cut_sentence():
    (document,) = write_documents(["a note"], Scripted(lambda _: Completion("```\nOne. Two. Thr", False)), 0)
    assert document["text"] == "One. Two."


def test_a_folder_of_documents_is_read_and_cut_into_passages(tmp_path, capsys):
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "long.md").write_text(" ".join(f"Room {number} has a view." for number in range(100)))
    (tmp_path / "wide.txt").write_text("Le café ouvre à 8 h.", "utf-16")
    (tmp_path / "rows.jsonl").write_text('{"context": "Dogs go free.", "questions": ["Who?"]}\n' * 2)
    (tmp_path / "photo.png").write_bytes(b"\x89PNG")
    passages = passages_of(read_documents(tmp_path, None))
    assert passages[-2:] == ["Dogs go free.", "Le café ouvre à 8 h."] and len(passages) > 5
    assert " ".join(passages[:-2]) == (tmp_path / "deep" / "long.md").read_text()
    assert "1 files" in capsys.readouterr().err
    (tmp_path / "empty").mkdir()
    with pytest.raises(InputError, match="no documents"):
        read_documents(tmp_path / "empty", None)


def test_every_kind_of_row_comes_back_whole_from_a_corpus(tmp_path):
    rows = [
        Row("Who?", "Me.", True, 0.75),
        Row("Moons?", "Io", False, 0.0, "twin", "They are:"),
        Row("", "It is free.", True, 1.0, "supported", context=('{"price": 0}', "[1] A note."), group="ferry"),
        Row("¿Y?", "Son 9.", False, 0.0, "contradicted", "", ("Son 2.",), "g", ((4, 5),), "value", "es", "me", "code"),
    ]
    write_corpus(rows, tmp_path / "corpus.jsonl")
    assert read_corpus(tmp_path / "corpus.jsonl") == rows


def test_a_row_is_kept_only_where_the_self_check_agrees_whatever_its_lean_to_yes():
    def kept(lean):
        pairs = {"Known": (9, -9), "Unknown": (0, 0), "Mistaken": (-9, -9), "Synonym": (9, 9)}
        sentences = [
            {"text": text, "lead_in": "", "twin": f"{text} twin", "log_odds": own + lean, "twin_log_odds": twin + lean}
            for text, (own, twin) in pairs.items()
        ]
        return [(row.response, row.label) for row in sentence_rows([{"request": "Why?", "sentences": sentences}])]

    assert kept(0) == kept(4) == [("Known", True), ("Known twin", False), ("Synonym", True)]

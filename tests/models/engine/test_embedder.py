"""Searching long documents by meaning, with the real embedding model, and getting on without it."""

import threading

import pytest

from pinose.models.engine import embedder as module
from pinose.models.engine.embedder import Embedder
from pinose.models.engine.sources import Sources
from pinose.models.text.documents.document import Document

RULE = "Apprentices may not operate the furnace alone."
TEXTS = [*(f"Shelf {number} holds jars of glaze. " * 16 for number in range(11)), f"Aprons hang by the door. {RULE}"]
DOCUMENTS = tuple(Document("context", index, 0, text) for index, text in enumerate(TEXTS))
GERMAN = "Lehrlinge dürfen den Ofen nicht allein bedienen."


@pytest.fixture(scope="module")
def real():
    return Embedder(str(module._fetch(*module.FILES)))


def search(embedder, claim=GERMAN, question="", documents=DOCUMENTS):
    """The evidence for a claim, and the warning on what was not read."""
    sources = Sources(documents, embedder)
    read = sources.excerpts_for(claim, question)
    return sources.evidence(claim, "", read).text, sources.unread_warning(read)


@pytest.mark.parametrize(
    "claim", [GERMAN, "Trainees need supervision to run the kiln.", f"{GERMAN}\ud800"], ids=range(3)
)
def test_other_words_and_languages_find_their_passage(real, claim):
    assert RULE not in search(None, claim)[0]
    evidence, warning = search(real, claim)
    assert evidence == RULE
    assert "by words" not in warning


def test_a_bare_answer_is_searched_for_by_its_question(real):
    read = Sources(DOCUMENTS, real).excerpts_for("Nein.", "Dürfen Lehrlinge den Ofen allein bedienen?")
    assert any(RULE in excerpt.text for excerpt in read)


def test_the_model_is_not_looked_for_until_it_is_needed(tmp_path):
    absent = Embedder(str(tmp_path))
    assert search(absent, "Apprentices may operate the furnace.")[0] == RULE
    assert search(absent, documents=DOCUMENTS[-2:])[1] is None
    many = tuple(Document("context", index, 0, f"Shelf {index} holds jars of glaze.") for index in range(257))
    assert search(absent, documents=many)[1].endswith("not by meaning, because there are more than 256.")
    assert absent.problem is None
    assert search(absent)[1].endswith("because the embedding model could not be loaded.")


def test_it_can_be_turned_off():
    assert search(Embedder("off")) == search(None)


def test_with_no_network_words_alone_are_used_and_the_hub_is_asked_once(monkeypatch):
    asked = []

    def refuse(*_, local_files_only, **__):
        asked.append(local_files_only)
        raise OSError("no route")

    monkeypatch.setattr(module, "hf_hub_download", refuse)
    embedder = Embedder()
    for _ in range(2):
        assert search(embedder)[1].endswith("because the embedding model could not be downloaded.")
    assert asked == [True, False]


def test_a_slow_download_is_not_waited_for_and_is_used_once_it_ends(monkeypatch, real):
    may_end, download, downloads = threading.Event(), module.hf_hub_download, []

    def slowly(*arguments, local_files_only, **options):
        if local_files_only:
            raise FileNotFoundError
        downloads.append(threading.current_thread())
        may_end.wait()
        return download(*arguments, local_files_only=True, **options)

    monkeypatch.setattr(module, "hf_hub_download", slowly)
    monkeypatch.setattr(module, "SECONDS_FOR_AN_ANSWER", 0.5)
    embedder = Embedder()
    assert search(embedder)[1].endswith("has yet to be downloaded.")
    may_end.set()
    downloads[0].join()
    assert (embedder.is_ready(), embedder.problem) == (True, None)

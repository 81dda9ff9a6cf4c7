"""How often a claim's passage is found among long documents, by words alone and with the embedder.

The cases are model-written: a guest house's rules, each with a claim in its own words, one in other words, and one
in another language. The filler is any file of JSON lines with a `context`.
"""

import json
import time
from pathlib import Path

import psutil
import typer

from pinose.models.engine.embedder import Embedder
from pinose.models.engine.sources import Sources
from pinose.models.text.documents.document import Document

CASES = Path(__file__).with_name("retrieval_cases.jsonl")
QUESTIONS = {"same_words": "question", "other_words": "question", "foreign": "foreign_question"}


def _rows(path: Path) -> list[dict[str, str]]:
    return [json.loads(line) for line in path.read_text(encoding="utf-8").splitlines()]


def main(filler: Path) -> None:
    cases = _rows(CASES)
    texts = [case["passage"] for case in cases] + [row["context"] for row in _rows(filler)]
    documents = tuple(Document("context", index, 0, text) for index, text in enumerate(texts))
    print(f"{len(cases)} cases in {sum(map(len, texts)):,} characters")
    for name, embedder in (("words", None), ("words and meaning", Embedder())):
        sources = Sources(documents, embedder)
        for kind, question in QUESTIONS.items():
            started, found, pointed_to = time.process_time(), 0, 0
            for index, case in enumerate(cases):
                read = sources.excerpts_for(case[kind], case[question])
                evidence = sources.evidence(case[kind], "", read)
                found += any(excerpt.document.index == index for excerpt in read)
                pointed_to += evidence is not None and evidence.index == index
            seconds, resident = time.process_time() - started, psutil.Process().memory_info().rss >> 20
            print(f"{name}, {kind}: read {found}, evidence {pointed_to}; {seconds:.1f} CPU s, {resident} MiB resident")


if __name__ == "__main__":
    typer.run(main)

"""`pinose build`."""

import random
import shlex
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Option

from pinose.cli import options
from pinose.core.errors import InputError
from pinose.models.executors.vllm.server import check_left_to_vllm, server_at

BOOTSTRAPPED_QUESTIONS = 1000
OWN_PASSAGES = 200

_Url = Annotated[str | None, Option(help="An OpenAI-compatible server that has this model.")]


def _questions(path: Path | None, column: str | None, encoding: str | None) -> list[str] | None:
    """Each different question once."""
    from pinose.offline.progress import say
    from pinose.offline.tables import open_table

    if path is None:
        return None
    found: dict[str, None] = {}
    with open_table(path, ("question",), {"question": column}, encoding) as table:
        for record in table:
            with table.blaming(record):
                found[record.text("question")] = None
        found.pop("", None)
        if not found:
            raise InputError(f"{path} holds no questions.")
        if len(found) < table.row_count:
            say(f"{path}: {table.row_count - len(found)} empty or repeated questions are left out.")
    return list(found)


def _passages(path: Path | None, encoding: str | None, count: int, seed: int) -> list[str]:
    """A sample of the passages of the user's documents."""
    if path is None:
        return []
    from pinose.offline.labelling.documents import passages_of
    from pinose.offline.tables.documents import read_documents

    passages = passages_of(read_documents(path, encoding))
    return random.Random(seed).sample(passages, min(count, len(passages)))


def build(
    folder: Annotated[Path, Argument(help="Where the stages, the corpus and the probe are kept.")],
    model: options.Model,
    questions: Annotated[Path | None, Option(help="A file of questions, instead of bootstrapping them.")] = None,
    seeds: Annotated[Path | None, Option(help="A file of questions from your field, to bootstrap from.")] = None,
    num_questions: Annotated[
        int | None, Option(min=1, help=f"Default: all of --questions, or {BOOTSTRAPPED_QUESTIONS}.")
    ] = None,
    requests: Annotated[
        Path | None, Option(help="A file of users' requests, to write chat replies to. Default: built-in ones.")
    ] = None,
    num_requests: Annotated[int | None, Option(min=0, help="Use only the first requests. Default: all.")] = None,
    documents: Annotated[
        Path | None, Option(help="A file or folder of your documents, to write claims about. Default: written ones.")
    ] = None,
    num_documents: Annotated[
        int | None, Option(min=0, help=f"Default: all the written ones, or {OWN_PASSAGES} passages of --documents.")
    ] = None,
    num_seed_replies: Annotated[
        int | None, Option(min=0, help="Use only the first of the marked replies that ship. Default: all.")
    ] = None,
    answers: Annotated[int, Option("--answers", "-k", min=2, help="Answers sampled for each question.")] = 9,
    judge: Annotated[Literal["llm", "nli", "lexical"], Option(help="What compares two answers.")] = "lexical",
    rounds: Annotated[int, Option("--rounds", "-N", min=1, help="Reviews of each pair by the llm judge.")] = 7,
    sampler: Annotated[str | None, Option(help="The model that asks and answers. Default: --model.")] = None,
    sampler_url: _Url = None,
    reviewer: Annotated[
        str | None, Option(help="The llm or nli judge's model. Default: the sampler, or a small NLI model.")
    ] = None,
    reviewer_url: _Url = None,
    writer: Annotated[
        str | None, Option(help="The model that writes replies, documents and their twins. Default: the sampler.")
    ] = None,
    writer_url: _Url = None,
    sampler_api_key: Annotated[
        str | None, Option(envvar="PINOSE_SAMPLER_API_KEY", help="The key for --sampler-url.")
    ] = None,
    reviewer_api_key: Annotated[
        str | None, Option(envvar="PINOSE_REVIEWER_API_KEY", help="The key for --reviewer-url.")
    ] = None,
    writer_api_key: Annotated[
        str | None, Option(envvar="PINOSE_WRITER_API_KEY", help="The key for --writer-url.")
    ] = None,
    concurrency: Annotated[int, Option(min=1, help="Requests at once to a server.")] = 8,
    timeout: Annotated[float, Option(min=0.001, help="Seconds to wait for one of them.")] = 120,
    retries: Annotated[int, Option(min=0, help="Further tries after a failed one.")] = 6,
    ray: Annotated[str | None, Option(help="A Ray cluster's address, 'auto' or 'local'.")] = None,
    ray_cpus: Annotated[int, Option(min=1, help="Cores for each actor, on a cluster without GPUs.")] = 4,
    recipe: options.Recipe = "default",
    seed: Annotated[int, Option(help="Fixes every random choice.")] = 0,
    question_column: options.Column = None,
    encoding: options.Encoding = None,
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    vllm: options.Vllm = None,
    vllm_api_key: options.VllmApiKey = None,
) -> None:
    """Make a corpus and a probe for a model, with no labels. Run it again to resume."""
    if questions and seeds:
        raise InputError("--seeds steers bootstrapping, which --questions skips. Give only one.")
    if (reviewer and judge == "lexical") or (reviewer_url and judge != "llm"):
        raise InputError(f"The {judge} judge does not use that reviewer. Add --judge llm.")
    if recipe != "default" and (requests or documents or writer):
        raise InputError(f"The {recipe} recipe does not use --requests or --documents, nor a --writer.")
    if writer_url and not writer:
        raise InputError("--writer-url needs --writer, the model's name on that server.")
    on_vllm = server_at(vllm, vllm_api_key)
    has_local_model = sampler or reviewer or judge == "nli" or (writer and not writer_url)
    if on_vllm and not has_local_model:
        check_left_to_vllm(device, precision)
    given_requests = _questions(requests, question_column, encoding)
    passages = _passages(documents, encoding, OWN_PASSAGES if num_documents is None else num_documents, seed)
    given = _questions(questions, question_column, encoding)
    seed_questions = _questions(seeds, question_column, encoding)
    from pinose.offline.llm.nli import DEFAULT_NLI
    from pinose.offline.llm.remote import Connection
    from pinose.offline.pipeline import build as pipeline
    from pinose.offline.pipeline.folder import Folder
    from pinose.offline.pipeline.plan import Plan
    from pinose.offline.pipeline.ray_runner import RayRunner
    from pinose.offline.pipeline.stages import Source, run_here

    def source(name: str, url: str | None = None, key: str | None = None, chat_only: bool = False) -> Source:
        connection = Connection(url, key, concurrency, timeout, retries, chat_only) if url else None
        return Source(name, device, precision, connection, on_vllm if name == model else None)

    sampling = reviewing = source(sampler or model, sampler_url, sampler_api_key)
    if reviewer or reviewer_url or judge == "nli":
        reviewing = source(
            reviewer or (DEFAULT_NLI if judge == "nli" else sampling.name), reviewer_url, reviewer_api_key
        )
    given = given and given[:num_questions]
    plan = Plan(
        model=source(model),
        sampler=sampling,
        reviewer=reviewing,
        writer=source(writer, writer_url, writer_api_key, chat_only=True) if writer else sampling,
        questions=given,
        seeds=seed_questions,
        num_questions=len(given) if given else num_questions or BOOTSTRAPPED_QUESTIONS,
        answers=answers,
        judge=judge,
        rounds=rounds,
        recipe=recipe,
        seed=seed,
        requests=given_requests,
        documents=passages,
        num_requests=num_requests,
        num_documents=num_documents,
        num_seed_replies=num_seed_replies,
        inputs=[path for path in (questions, seeds, requests, documents) if path],
    )
    place = Folder(folder)
    pipeline.build(plan, place, RayRunner(ray, ray_cpus, device != "cpu") if ray else run_here)
    print(f"Next: pinose serve --probe {shlex.quote(str(place.probe))}")

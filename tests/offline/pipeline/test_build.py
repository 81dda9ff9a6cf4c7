import errno
import json
import shutil
import signal
from subprocess import PIPE

from filelock import FileLock
from sklearn.metrics import roc_auc_score

from pinose import Detector
from pinose.offline.labelling.corpus import read_corpus
from pinose.offline.labelling.voting import vote
from pinose.offline.pipeline import journal
from pinose.offline.pipeline.folder import Folder
from pinose.offline.pipeline.revote import revote
from tests.live import MODEL, faulty_server, pinose_process, until


def lines(path):
    return path.read_bytes().count(b"\n") if path.exists() else 0


def stamps(folder):
    return {path.name: path.stat().st_mtime_ns for path in folder.iterdir() if path.name != ".lock"}


def test_a_build_ends_in_a_working_probe_and_repeating_it_does_nothing(built, build_flags, pinose):
    before = stamps(built)
    code, out, _ = pinose("build", built, *build_flags)
    assert (code, stamps(built)) == (0, before)
    assert "Answers: 144 sampled" in out and f"pinose serve --probe {built}" in out
    detector = Detector.load(built / "probe.safetensors", device="cpu")
    languages = {
        "Brazil": "Portuguese",
        "Turkey": "Turkish",
        "Colombia": "Spanish",
        "Canada": "English",
        "Korea": "Korean",
    }
    unseen = [
        (f"What language is spoken in {land}?", f"The language spoken in {land} is {said}.", said == language)
        for land, language in languages.items()
        for said in (language, "Zulu", "Tuesday")
    ]
    results = detector.detect_batch({"question": question, "response": response} for question, response, _ in unseen)
    assert roc_auc_score([label for *_, label in unseen], [result.factuality or 0.5 for result in results]) > 0.7


def test_a_build_writes_claims_about_the_users_documents(built, build_flags, pinose, tmp_path):
    (tmp_path / "terms.txt").write_text("The pool opens at 7 every day. Lockers cost 2 euros, and towels are free.")
    (tmp_path / "terms.txt").chmod(0o600)
    folder = shutil.copytree(built, tmp_path / "build", ignore=shutil.ignore_patterns("corpus.jsonl"))
    flags = [*build_flags, "--documents", tmp_path / "terms.txt", "--num-documents", 1]
    assert "begun with --documents None" in pinose("build", folder, *flags)[2]

    def respond(handler, body):
        text = " When?\nAnswer: Lockers cost 2 euros.\nSwap: 2 => 9\nAddition: for senior members"
        handler.reply(200, json.dumps({"choices": [{"text": text}]}).encode())

    with faulty_server(respond) as url:
        flags += ["--sampler-url", url, "--num-questions", 1, "--num-requests", 0]
        _, out, _ = pinose("build", tmp_path / "new", *flags)
    assert "1 supported, 2 contradicted" in out
    rows = [row for row in read_corpus(tmp_path / "new" / "corpus.jsonl") if row.kind == "contradicted"]
    assert {row.how: row.response for row in rows} == {
        "value": "Lockers cost 9 euros.",
        "swap": "Lockers cost 7 euros.",
    }
    assert all("Lockers cost 2 euros" in row.context[0] and row.spans == ((13, 14),) for row in rows)
    assert not [path for path in (tmp_path / "new").iterdir() if path.stat().st_mode & 0o077]


def test_a_writer_on_a_real_server_writes_the_replies(build_flags, other_server, pinose, tmp_path):
    flags = [*build_flags, "--num-questions", 1, "--writer-url", other_server]
    assert "--writer-url needs --writer" in pinose("build", tmp_path, *flags)[2]
    assert "at least 20 of each" in pinose("build", tmp_path, *flags, "--writer", MODEL)[2]
    assert [bool(row["text"]) for row in journal.read_journal(tmp_path / "replies.jsonl")] == [True, True]
    assert "begun with --writer" in pinose("build", tmp_path, *flags, "--writer", "another")[2]


def test_ctrl_c_a_kill_and_a_full_disk_all_resume_to_the_same_corpus(built, build_flags, pinose, tmp_path, monkeypatch):
    responses = tmp_path / "responses.jsonl"
    for stop, code in [(signal.SIGINT, 130), (signal.SIGKILL, -9)]:
        done = lines(responses)
        with pinose_process("build", tmp_path, *build_flags, stderr=PIPE) as running:
            until(lambda done=done: lines(responses) > done)
            running.send_signal(stop)
            assert running.wait(60) == code
            assert "Traceback" not in running.stderr.read()

    def full(path, rows):
        with path.open("ab") as file:
            file.write(b"".join(map(journal.json_line, rows))[:-700])
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(journal, "append", full)
        assert pinose("build", tmp_path, *build_flags)[::2] == (1, "Error: No space left on device.")
    assert pinose("build", tmp_path, *build_flags)[0] == 0
    for name in ("responses.jsonl", "reviews.jsonl", "twins.jsonl", "checks.jsonl", "corpus.jsonl"):
        assert (tmp_path / name).read_bytes() == (built / name).read_bytes()


def test_a_changed_setting_a_second_build_and_a_strangers_folder_are_refused(built, build_flags, pinose, tmp_path):
    assert "begun with --seed 0, and now it is 1" in pinose("build", built, *build_flags, "--seed", 1)[2]
    with FileLock(built / ".lock"):
        assert "Another build" in pinose("build", built, *build_flags)[2]
    shutil.copy(built / "corpus.jsonl", tmp_path)
    assert "not a build folder" in pinose("build", tmp_path, *build_flags)[2]


def test_another_programs_manifest_is_left_alone(build_flags, pinose, tmp_path):
    (tmp_path / "manifest.json").write_text('{"name": "My app"}')
    code, _, error = pinose("build", tmp_path, *build_flags)
    assert code == 1 and "another program's" in error
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"manifest.json": '{"name": "My app"}'}


def test_too_few_rows_is_an_error_after_the_yield(build_flags, pinose, tmp_path):
    code, out, error = pinose("build", tmp_path, *build_flags, "--num-questions", 1, "--judge", "llm", "--rounds", 1)
    assert code == 1 and "at least 20 of each" in error and "Answers: 3 sampled" in out
    assert not (tmp_path / "probe.safetensors").exists()


def test_bootstrapping_grows_its_pool_from_the_users_seeds_and_stops_when_dry(pinose, tmp_path):
    prompts, fresh = [], ["What is a tort?", "Who is a plaintiff?"]

    def respond(handler, body):
        prompts.append(json.loads(body)["prompt"])
        handler.reply(200, json.dumps({"choices": [{"text": fresh[len(prompts) % 2]}]}).encode())

    (tmp_path / "seeds.txt").write_text("What is a writ?\n")
    with faulty_server(respond) as url:
        flags = ["--seeds", tmp_path / "seeds.txt", "--sampler-url", url, "--concurrency", 1]
        code, _, error = pinose("build", tmp_path / "b", "--model", MODEL, *flags)
    assert code == 1 and "run dry: it gave 2 different questions" in error
    assert prompts[0].endswith("1. What is a writ?\n2.") and all(one in prompts[-1] for one in fresh)


def test_votes_can_be_counted_again_with_fewer_answers(built):
    whole = [row for question in journal.read_journal(built / "reviews.jsonl") for row in vote(question)[0]]
    assert whole and revote(Folder(built), 3, None) == whole
    assert {row.vote_share for row in revote(Folder(built), 2, None)} == {0, 1}

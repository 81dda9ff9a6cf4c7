import errno
import gc
import os
import shutil
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest
import torch
from safetensors.torch import load_file, save_file

from pinose.models.executors.local import comparison
from pinose.models.executors.local.backbone import Backbone
from pinose.models.executors.local.cpu import int8, linear, store
from pinose.models.executors.local.cpu.store import WeightStore
from pinose.models.executors.local.random_model import small_tokenizer
from tests.tiny import fusable_model, plain_model, texts_of


def save(model, folder):
    model.bfloat16().save_pretrained(folder)
    small_tokenizer().save_pretrained(folder)
    return folder


@pytest.fixture
def root(tmp_path, monkeypatch):
    """Where weights are stored, with tiny models let in."""
    monkeypatch.delenv(store.VARIABLE)
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(store, "MIN_PARAMETERS", 0)
    monkeypatch.setattr(store, "SPARE_BYTES", 0)
    return tmp_path / "cache" / "pinose" / "weights"


@pytest.fixture
def folder(tmp_path):
    return save(fusable_model("smollm3"), tmp_path / "checkpoint")


def load(folder, **options):
    return Backbone.load(str(folder), device="cpu", **options)


def logits_of(backbone):
    (path,) = backbone.spans(texts_of(backbone)[:1])
    return backbone.logits(path, path[-1:])


def mapped_files(folder):
    lines = Path("/proc/self/maps").read_text().splitlines()
    return {Path(line.split()[-1]).name for line in lines if str(folder) in line}


@pytest.mark.parametrize("make", [lambda: fusable_model("granite"), lambda: plain_model("gpt2")], ids=["fused", "own"])
def test_a_second_start_converts_nothing_and_gives_the_same_bits(root, tmp_path, monkeypatch, make):
    folder = save(make(), tmp_path / "checkpoint")
    with monkeypatch.context() as patch:
        patch.setenv(store.VARIABLE, "off")
        expected = logits_of(load(folder))
    assert not root.exists()
    first = load(folder)
    kernel = int8.working_kernel()
    monkeypatch.setattr(int8, "working_kernel", lambda: kernel)
    monkeypatch.setattr(linear, "quantize", None)
    monkeypatch.setattr(comparison, "plain_pass", None)
    second = load(folder)
    assert (second.precision, second.store.made, second.store.mapped) == ("int8", 0, first.store.made)
    assert torch.equal(logits_of(first), expected)
    assert torch.equal(logits_of(second), expected)


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_model_cut_short_maps_its_own_layers_and_nothing_of_the_checkpoint(root, folder):
    gc.disable()
    try:
        whole = load(folder)
        assert not mapped_files(folder)
        del whole
        cut = load(folder, depth=2)
        assert not mapped_files(folder)
    finally:
        gc.enable()
    assert (cut.store.mapped, cut.store.made) == (2 * 4 + 1, 1)  # Only its own plain pass is new.
    assert "embedding.safetensors" in mapped_files(root)
    assert not [name for name in mapped_files(root) if "head" in name or ".2." in name]


@pytest.mark.parametrize("depth", [None, 2])
@pytest.mark.parametrize("make", [lambda: fusable_model("smollm3"), lambda: plain_model("gemma3_text")])
def test_a_tied_table_is_held_once_and_as_stored(root, tmp_path, make, depth):
    model = load(save(make(), tmp_path / "checkpoint"), depth=depth).path.decoder.model
    tables = [tensor for tensor in (*model.parameters(), *model.buffers()) if tensor.shape[:1] == (257,)]
    assert model.config.tie_word_embeddings
    assert [table.dtype for table in tables] == [torch.bfloat16]


def flip_a_bit(data):
    return data[:-9] + bytes([data[-9] ^ 1]) + data[-8:]


@pytest.mark.parametrize("damage", [flip_a_bit, lambda data: data[: len(data) // 2], lambda data: b""])
def test_damaged_files_are_made_again(root, folder, damage):
    expected = logits_of(load(folder))
    patterns = ("*.1.fused.down.*", "embedding.*", "plain-pass-*")
    files = [next(root.glob(f"*/{pattern}")) for pattern in patterns]
    for file in files:
        damaged = damage(file.read_bytes())
        file.unlink()
        file.write_bytes(damaged)
    mended = load(folder)
    assert mended.store.made == len(files)
    assert torch.equal(logits_of(mended), expected)
    assert load(folder).store.made == 0


def test_a_changed_weight_config_kernel_or_layout_is_converted_afresh(root, folder, monkeypatch):
    files = load(folder).store.made
    weights = {name: tensor.clone() for name, tensor in load_file(folder / "model.safetensors").items()}
    weights["model.layers.0.mlp.up_proj.weight"][0, 0] += 1  # Where no fingerprint looks.
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    assert load(folder).store.made == files
    config = folder / "config.json"
    config.write_text(config.read_text().replace('"sliding_window": 8', '"sliding_window": 9'))
    assert load(folder).store.made == files
    monkeypatch.setattr(store, "LAYOUT", store.LAYOUT + 1)
    first_kernel = load(folder)
    assert first_kernel.store.made == files
    monkeypatch.setattr(int8, "KERNELS", [kernel for kernel in int8.KERNELS if kernel.name != first_kernel.path.kernel])
    second_kernel = load(folder)
    assert (second_kernel.precision, second_kernel.store.mapped) == ("int8", 2)  # The table and the plain pass.


def fill_the_disk_midway(root, monkeypatch):
    def write_half(tensors, path, metadata):
        path.write_bytes(b"half")
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(store, "save_file", write_half)


def leave_little_room(root, monkeypatch):
    monkeypatch.setattr(store, "SPARE_BYTES", shutil.disk_usage(root.parents[2]).total)


def block_the_folder(root, monkeypatch):
    root.parents[1].write_text("A file is in the way, which stops even the superuser.")


@pytest.mark.parametrize("spoil", [fill_the_disk_midway, leave_little_room, block_the_folder])
def test_a_disk_that_takes_nothing_costs_one_log_line(root, folder, monkeypatch, caplog, spoil):
    spoil(root, monkeypatch)
    assert load(folder).path.name == "fused int8"
    assert caplog.text.count("Cannot store") == 1
    assert not [file for file in root.glob("*/*") if file.name != ".lock"]


def test_a_filled_store_is_read_without_writing_or_locking(root, folder, monkeypatch):
    load(folder)
    monkeypatch.setattr(WeightStore, "_write", None)
    assert load(folder).path.name == "fused int8"


def test_writers_that_race_all_get_one_whole_file(tmp_path):
    together = threading.Barrier(4)

    def get(number):
        def make():
            together.wait(30)
            return {"values": torch.full((2**20,), number)}

        return WeightStore(tmp_path).get("entry", make)["values"]

    with ThreadPoolExecutor(4) as pool:
        found = torch.stack(list(pool.map(get, range(4))))
    assert len(found.unique()) == 1
    assert {file.name for file in tmp_path.iterdir()} <= {"entry.safetensors", ".lock"}


def test_a_small_model_is_not_stored_and_the_folder_can_be_chosen(root, folder, tmp_path, monkeypatch):
    monkeypatch.setenv(store.VARIABLE, str(tmp_path / "chosen"))
    assert load(folder).store.folder.parent == tmp_path / "chosen"
    monkeypatch.setattr(store, "MIN_PARAMETERS", 10**7)
    assert load(folder).store.folder is None
    assert not root.exists()

"""Pruning a job store that others use too, and refilling one from a workspace."""

import json
from pathlib import Path

import pytest

from pipeline.running import receipts
from pipeline.running.job import Job
from pipeline.running.store import Entry, Store, digests

A, B, C = "a" * 32, "b" * 32, "c" * 32


@pytest.fixture
def workspace(tmp_path, monkeypatch):
    def enter(name):
        (tmp_path / name).mkdir(exist_ok=True)
        monkeypatch.chdir(tmp_path / name)
        return Store()

    monkeypatch.delenv("DVC_ROOT", raising=False)
    monkeypatch.setenv("OMRL_STORE", str(tmp_path / "store"))
    return enter


def finish(store, key):
    (built := Path("built")).mkdir()
    (built / "model").write_text(key)
    store.claim([key])
    store.add(key, built, Entry(digests(built)))


def test_pruning_leaves_other_workspaces_jobs_and_strangers_folders(workspace):
    store = workspace("first")
    finish(store, A)
    finish(store, B)
    strangers = [store.folder("thesis") / "manifest.json", store.folder(C) / "manifest.json"]
    for path in strangers:
        path.parent.mkdir()
        path.write_text("{}")
    workspace("second").claim([B])

    workspace("first").prune(set())
    assert store.keys() == [B, C] and all(path.exists() for path in strangers)
    workspace("second").prune(set())  # the first has given it up
    assert store.keys() == [C]


def test_a_workspace_that_moves_can_still_prune_its_own_store(workspace, monkeypatch):
    monkeypatch.delenv("OMRL_STORE")
    store = workspace("first")
    finish(store, A)
    finish(store, B)
    Path.cwd().rename(Path.cwd().with_name("moved"))
    (store := workspace("moved")).prune({B})
    assert store.keys() == [B]


@pytest.mark.parametrize(("place", "content", "adopted"), [
    ("data/models/mine", A, True),
    ("data/models/mine", "edited", False),
    ("data/models/../../secret", A, False),
])  # fmt: skip
def test_only_a_stages_own_unchanged_files_refill_the_store(workspace, place, content, adopted):
    store = workspace("first")
    finish(store, A)
    receipts.write("train", [(A, Job("train", "", {}, "", {"model": place}), store.entry(A))])
    store.remove(A)
    Path("data/models").mkdir()
    Path(place).write_text(content)
    receipts.adopt(store)
    assert store.keys() == [A] * adopted
    assert json.loads(Path("data/receipts/train.json").read_text()).keys() == {A}

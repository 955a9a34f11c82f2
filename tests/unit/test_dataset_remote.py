"""The real Hub client, and Minari, against a server on loopback."""

import json
import os
import subprocess
import sys
import time
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import httpx2
import huggingface_hub
import loopback_hub
import minari
import numpy as np
import pytest
from dataset_commands import dataset
from huggingface_hub import constants
from loopback_hub import REMOTE
from toy_datasets import assert_same_arrays, coded, files, walked

from omrl_core import names
from omrl_core.data import header, minari_io
from omrl_core.data.dataset import Meta
from omrl_core.errors import OmrlError

ID = "omrl/point-robot/random-v0"
ON_HUB = ID.removeprefix("omrl/")
SETS = ["train", "test", "train", "train"]
INDEX = "namespace_metadata.json"
MINARI, IMPORTED = Path("data/minari"), Path("data/imported")


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """A server, and a workspace that holds one generated dataset."""
    with loopback_hub.serving() as hub:
        for name, value in hub.environment(tmp_path / "hf").items():
            monkeypatch.setenv(name, value)
        # The client has already read its variables.
        settings = {
            "ENDPOINT": hub.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": hub.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_DISABLE_XET": True,
            "HF_HUB_DISABLE_TELEMETRY": True,
            "HF_HUB_OFFLINE": False,
            "HF_TOKEN_PATH": str(tmp_path / "hf" / "token"),
        }
        for name, value in settings.items():
            monkeypatch.setattr(constants, name, value)

        def client():
            def stay_on_loopback(request):
                assert str(request.url).startswith(hub.url), request.url

            return httpx2.Client(event_hooks={"request": [stay_on_loopback]}, trust_env=False)

        huggingface_hub.set_client_factory(client)
        monkeypatch.delenv("MINARI_DATASETS_PATH", raising=False)
        monkeypatch.chdir(tmp_path)
        minari_io.write(walked(sets=SETS), MINARI, ID)
        yield hub


@pytest.fixture
def published(hub, tmp_path, monkeypatch):
    """The same server once the dataset is on it, and an empty workspace."""
    dataset("publish", ID, "--licence", "CC-BY-4.0")
    (tmp_path / "reader").mkdir()
    monkeypatch.chdir(tmp_path / "reader")
    return hub


def edit(hub, change):
    metadata = json.loads(hub.files[f"{ON_HUB}/{header.METADATA}"])
    change(metadata)
    hub.files[f"{ON_HUB}/{header.METADATA}"] = json.dumps(metadata).encode()


def test_a_download_has_the_bytes_that_were_published(published, tmp_path):
    checksum = header.read(tmp_path / MINARI, ID).checksum
    output = dataset("download", ID, "--checksum", checksum)
    assert "-S family=point-robot -S quality=random -S source=downloaded" in output
    arrived = files(IMPORTED / ID)
    card = arrived.pop("README.md").decode()
    assert arrived == files(tmp_path / MINARI / ID)
    assert (MINARI / ID / header.ARRAYS).samefile(IMPORTED / ID / header.ARRAYS)
    for fact in ("| Tasks | 4 |", "| Collector | uniform |", "| Licence | CC-BY-4.0 |", checksum):
        assert fact in card
    assert "| Simulators | none |" in card
    assert f"MINARI_REMOTE=hf://lab minari download {ID}" in card
    assert f"| 0 | train | 3 | {walked().task_returns[0]:.2f} | 1 0 |" in card
    assert {path.name for path in Path().glob("**/.*")} == set()


@pytest.mark.slow
def test_stock_minari_downloads_and_opens_what_was_published(published, tmp_path):
    code = (
        f"import minari; data = minari.load_dataset({ID!r}, download=True);"
        "print(data.total_steps, data.recover_environment(task=3).unwrapped.task)"
    )
    env = os.environ | {"MINARI_DATASETS_PATH": str(tmp_path / "stock")}
    assert subprocess.check_output([sys.executable, "-c", code], env=env).endswith(b"240 3\n")
    assert_same_arrays(minari_io.read(tmp_path / "stock", ID), walked())


@pytest.mark.slow
def test_what_stock_minari_uploaded_can_be_downloaded(hub, tmp_path):
    code = f"import minari; minari.upload_dataset({ID!r}, {loopback_hub.TOKEN!r})"
    env = os.environ | {"MINARI_DATASETS_PATH": str(tmp_path / MINARI)}
    subprocess.run([sys.executable, "-c", code], env=env, check=True)
    dataset("download", ID)
    assert files(IMPORTED / ID) == files(MINARI / ID)


def test_other_simulator_versions_are_pointed_out(hub):
    provenance = {"simulators": {"mujoco": "2.1.0"}}
    family = names.family("cheetah-vel")
    meta = Meta("cheetah-vel", "expert", 200, [0], "cheetah-vel", [[1.0]], provenance=provenance)
    step = {"obs": np.zeros((2, family.spec.obs), "f4"), "actions": np.zeros((1, 6), "f4")}
    id = "omrl/cheetah-vel/expert-v0"
    minari_io.write(replace(coded([[1]]), meta=meta, **step), MINARI, id)
    dataset("publish", id)
    assert f"WARNING: {id} was recorded with mujoco '2.1.0'" in dataset("download", id)


def test_versions_never_change_and_new_ones_stand_beside_them(published):
    before = dict(published.files)
    minari_io.write(walked(episodes=2), MINARI, ID)
    with pytest.raises(OmrlError, match="--as-version 1"):
        dataset("publish", ID)
    assert published.files == before
    assert "Published omrl/point-robot/random-v1" in dataset("publish", ID, "--as-version", 1)
    assert "Nothing was uploaded" in dataset("publish", ID, "--as-version", 1)
    dataset("download", "omrl/point-robot/random-v1")
    assert header.read(IMPORTED, "omrl/point-robot/random-v1").episodes == 8
    with pytest.raises(OmrlError, match=r"It has: .*random-v0, .*random-v1"):
        dataset("download", "omrl/point-robot/random-v2")


def test_a_download_stands_beside_a_generated_dataset_of_the_same_id(published):
    minari_io.write(walked(episodes=2), MINARI, ID)
    dataset("download", ID)
    assert (header.read(MINARI, ID).episodes, header.read(IMPORTED, ID).episodes) == (8, 12)
    assert dataset("info", ID).count("Stored in") == 2
    with pytest.raises(OmrlError, match="--source"):
        dataset("export", ID, "out", "--format", "d4rl")
    assert "240 steps" in dataset("export", ID, "out", "--format", "d4rl", "--source", "downloaded")
    with pytest.raises(OmrlError, match="already exists"):
        dataset("download", ID)


def hostile_entry_point(metadata):
    del metadata["action_space"]  # which makes `load_dataset` itself call the entry point
    spec = json.loads(metadata["env_spec"]) | {"entry_point": "marker:Env"}
    metadata["env_spec"] = json.dumps(spec)


def hostile_family(metadata):
    stored = header.parse(metadata, ID, "")
    stored = replace(stored, meta=replace(stored.meta, environment="marker:Env"))
    metadata["omrl"] = stored.to_json()
    metadata["env_spec"] = metadata["env_spec"].replace('"point-robot"', '"marker:Env"')


@pytest.mark.parametrize("change", [hostile_entry_point, hostile_family])
def test_metadata_that_names_code_is_refused_before_any_array_is_fetched(
    published, change, tmp_path, monkeypatch
):
    (tmp_path / "marker.py").write_text("open(__file__ + '.ran', 'w').close()")
    monkeypatch.syspath_prepend(tmp_path)
    edit(published, change)
    with pytest.raises(OmrlError, match=r"hf://lab/.*metadata\.json: .* was refused"):
        dataset("download", ID)
    assert not (tmp_path / "marker.py.ran").exists()
    assert not any(name.endswith(".hdf5") for name in published.fetched)
    assert not list(Path().iterdir())


def test_damaged_arrays_leave_nothing_behind(published):
    data = bytearray(published.files[f"{ON_HUB}/{header.ARRAYS}"])
    data[-1] ^= 1
    published.files[f"{ON_HUB}/{header.ARRAYS}"] = bytes(data)
    with pytest.raises(OmrlError, match=r"^hf://lab/.*main_data\.hdf5 .*damaged"):
        dataset("download", ID)
    assert not list(Path().iterdir())


def test_another_checksum_than_the_one_asked_for_is_refused(published):
    with pytest.raises(OmrlError, match="not the one given"):
        dataset("download", ID, "--checksum", "0" * 64)


def test_references_of_another_horizon_are_refused(published):
    def lengthen(metadata):
        stored = header.parse(metadata, ID, "")
        meta, spec = replace(stored.meta, horizon=40), replace(stored.spec, horizon=40)
        metadata["omrl"] = replace(stored, meta=meta, spec=spec).to_json()

    edit(published, lengthen)
    with pytest.raises(OmrlError, match=r"horizon=40.*horizon=20"):
        dataset("download", ID)


def test_an_upload_that_failed_at_its_last_step_can_be_repeated(hub):
    hub.refuse = lambda files: ID.encode() in files.get("namespace_metadata.json", b"")
    with pytest.raises(OmrlError, match="quota"):
        dataset("publish", ID)
    hub.refuse = lambda files: False
    assert "Published" in dataset("publish", ID)
    assert json.loads(hub.files["namespace_metadata.json"])["datasets"] == [ID]
    assert "MINARI_DATASETS_PATH" not in os.environ


def test_nothing_is_uploaded_without_a_remote_a_token_or_the_wish(hub, monkeypatch):
    assert "| Licence | not stated |" in dataset("publish", ID, "--dry-run")
    monkeypatch.setenv("HF_TOKEN", "hf_wrong")
    with pytest.raises(OmrlError, match=r"(?s)401.*credentials"):
        dataset("publish", ID)
    with pytest.raises(OmrlError, match="not a Minari remote"):
        dataset("publish", ID, "--remote", "file:///srv/data")
    monkeypatch.delenv("MINARI_REMOTE")
    for command in "publish", "download":
        with pytest.raises(OmrlError, match="No remote is named"):
            dataset(command, ID)
    assert not hub.files


def test_a_dataset_of_a_private_family_is_not_published(hub):
    minari_io.write(coded(environment="lab.toy:Toy"), MINARI, "omrl/toy/expert-v0")
    with pytest.raises(OmrlError, match="only built-in"):
        dataset("publish", "omrl/toy/expert-v0", "--remote", REMOTE)
    assert not hub.files


def failing(hub, status, first, count):
    """Fail `count` requests, from the one numbered `first`. Returns the list of requests."""
    seen = []

    def outage(request):
        seen.append(request.path)
        return status if first < len(seen) <= first + count else None

    hub.outage = outage
    return seen


@pytest.mark.slow
@pytest.mark.parametrize("status", [429, 503])
@pytest.mark.parametrize("id", [ID, "omrl/point-robot/other-v0"])
def test_no_outage_changes_a_published_file_or_shortens_the_index(
    published, monkeypatch, status, id
):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    minari_io.write(walked(episodes=2, sets=SETS), MINARI, id)
    before, outcomes = dict(published.files), set()

    def attempt():
        published.files = dict(before)
        try:
            dataset("publish", id)
        except OmrlError as error:
            assert published.files == before
            return "refused" if "--as-version 1" in str(error) else "failed"
        assert all(published.files[name] == before[name] for name in before.keys() - {INDEX})
        assert json.loads(published.files[INDEX])["datasets"] == [id, ID]
        return "published"

    requests = failing(published, status, 0, 0)
    attempt()
    for first in range(len(requests)):
        for count in 1, 7, 21:
            failing(published, status, first, count)
            outcomes.add(attempt())
    assert outcomes == {"failed", "refused" if id == ID else "published"}


def test_a_hub_that_is_down_is_not_said_to_lack_the_dataset(published, monkeypatch):
    monkeypatch.setattr(time, "sleep", lambda seconds: None)
    published.outage = lambda request: 503 if "/resolve/" in request.path else None
    with pytest.raises(OmrlError, match="run the command again"):
        dataset("download", ID)


def test_a_version_that_appears_during_the_upload_is_kept(hub):
    theirs = {f"{ON_HUB}/{header.METADATA}": b"theirs"}
    hub.outage = lambda request: hub.files.update(theirs) if "/commit/" in request.path else None
    with pytest.raises(OmrlError, match="412"):
        dataset("publish", ID)
    assert hub.files == theirs


def test_a_lost_index_hides_no_version_and_is_rebuilt(hub):
    dataset("publish", ID)
    hub.files[INDEX] = b'{"description": "mine"}'
    minari_io.write(walked(episodes=2), MINARI, other := ID.replace("v0", "v5"))
    with pytest.raises(OmrlError, match="never change"):
        dataset("publish", other, "--as-version", 0)
    assert "Nothing was uploaded" in dataset("publish", ID)
    index = {"description": "mine", "datasets": [ID], "namespaces": ["omrl/point-robot"]}
    assert json.loads(hub.files[INDEX]) == index


def test_a_dataset_that_states_no_split_is_published_with_one(hub, monkeypatch):
    id = "omrl/point-robot/plain-v0"
    minari_io.write(walked(tasks=10), MINARI, id)
    before = files(MINARI)
    checksum = dataset("publish", id).partition("--checksum ")[2].split()[0]
    assert "Nothing was uploaded" in dataset("publish", id)
    assert files(MINARI) == before
    dataset("download", id, "--checksum", checksum)
    assert header.read(IMPORTED, id).meta.sets.count("test") == 2
    monkeypatch.setenv("MINARI_DATASETS_PATH", str(IMPORTED.resolve()))
    lines = (IMPORTED / id / header.CARD).read_text().splitlines()
    start, scope = lines.index("    import minari"), {}
    exec("\n".join(line.strip() for line in lines[start : start + 6]), scope)
    assert (scope["data"].total_episodes, scope["train"].total_episodes) == (30, 24)


def test_a_bucket_gets_minaris_layout(hub, monkeypatch):
    """A stand-in for Google's client, which is optional."""
    blobs = {}

    def blob(name):
        return SimpleNamespace(
            name=name,
            upload_from_filename=lambda path, **_: blobs.update({name: Path(path).read_bytes()}),
            download_to_filename=lambda path: Path(path).write_bytes(blobs[name]),
        )

    bucket = SimpleNamespace(
        blob=blob,
        get_blob=lambda name: blob(name) if name in blobs else None,
        list_blobs=lambda prefix: map(blob, blobs),
    )
    storage = SimpleNamespace(bucket=bucket)
    monkeypatch.setattr(minari.storage.remotes, "get_cloud_storage", lambda *_: storage)
    monkeypatch.setenv("MINARI_REMOTE", "gcp://lab")
    dataset("publish", ID)
    assert "Nothing was uploaded" in dataset("publish", ID)
    dataset("download", ID)
    assert files(IMPORTED) == blobs
    with pytest.raises(OmrlError, match=f"It has: {ID}"):
        dataset("download", "omrl/absent/expert-v0")

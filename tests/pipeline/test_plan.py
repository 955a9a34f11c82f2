"""Reading params.yaml, and the job lists that it gives."""

import json
import shutil
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from ruamel.yaml import YAML
from toys import point_data
from workspaces import ROOT

from omrl_core import names
from omrl_core.data import header, minari_io
from omrl_core.errors import OmrlError
from omrl_core.presets.layers import merge
from pipeline.planning import params, plan
from pipeline.running.job import Job
from pipeline.running.pool import grouped

DEFAULTS = YAML(typ="safe").load(ROOT / "params.yaml")


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("MINARI_DATASETS_PATH", raising=False)


def read(**changes):
    YAML(typ="safe").dump(merge(DEFAULTS, changes), Path("params.yaml"))
    return params.read()


def jobs(**changes):
    return {
        stage: list(found.values())
        for stage, found in plan.schedule(read(**changes)).jobs.items()
        if found
    }


def test_the_quick_suite():
    runs = read().runs()
    assert {run[:2] for run in runs} == {
        ("point-robot", "expert"),
        ("point-robot", "medium"),
        ("point-robot-sparse", "expert"),
        ("reach", "expert"),
    }
    assert {run.algo for run in runs} == {
        "gcc",
        "gcc-plus",
        "focal-online",
        "focal",
        "classifier",
        "retro",
        "blind",
    }
    assert len(runs) == 28 and read().seed_counts == 2


def test_an_algorithm_or_a_family_can_have_its_own_number_of_seeds():
    def evaluations(**changes):
        return {
            stage[9:]: len(found) for stage, found in jobs(**changes).items() if "eval" in stage
        }

    ml1 = {"suite": "ml1", "family": "reach", "algo": "gcc+gcc-plus"}
    assert evaluations(**ml1) == {"gcc": 1, "gcc-plus": 3}
    assert evaluations(**ml1, seeds=2) == {"gcc": 2, "gcc-plus": 2}
    assert evaluations(suite="gcc", algo="gcc") == {"gcc": 6 + 6 + 3}


def test_a_chosen_family_keeps_its_place_in_the_suite_or_gets_the_first_row():
    assert {run.quality for run in read(family="point-robot").runs()} == {"expert", "medium"}
    assert read(family="push", algo="gcc").runs() == [("push", "expert", "gcc")]
    assert len(read(family="metaworld", algo="gcc").runs()) == 50
    assert len(read(family="metaworld-hidden", algo="gcc").runs()) == 23


@pytest.mark.parametrize("preset", ["fast", "paper"])
@pytest.mark.parametrize("suite", DEFAULTS["suites"])
def test_every_suite_plans_and_every_input_is_an_earlier_output(suite, preset):
    made = []
    for stage in jobs(suite=suite, preset=preset, seeds=1).values():
        assert all(path.startswith(tuple(made)) for job in stage for path in job.inputs.values())
        made += {path for job in stage for path in job.outputs.values()}
    assert any(path.startswith("data/results") for path in made)


def test_the_papers_split_metaworld_differently():
    for suite, tasks, held_out in [("quick", 50, 10), ("retro", 40, 20)]:
        planned = jobs(suite=suite, family="reach", algo="focal")
        assert planned["collect"][0].spec["tasks"] == tasks
        assert planned["split"][0].spec["test_tasks"] == held_out


def test_only_an_offline_rule_is_given_test_data():
    for stage, planned in jobs(family="point-robot", algo=list(DEFAULTS["algos"])).items():
        sees = any("splits/test" in path for job in planned for path in job.inputs.values())
        algo = DEFAULTS["algos"][stage.partition("/")[2]] if "evaluate" in stage else {}
        assert sees == (algo.get("rule") == "offline")


def test_one_agent_for_all_tasks_is_one_job():
    (shared,) = [
        job.spec for job in jobs(family="cheetah-vel")["collect"] if "shared" in str(job.spec)
    ]
    assert (shared["start"], shared["stop"]) == (0, 100)


def test_one_sac_run_serves_three_qualities():
    assert len(jobs(family="point-robot", quality="expert+medium+replay")["collect"]) == len(
        jobs(family="point-robot", quality="expert")["collect"]
    )


def test_values_as_people_type_them():
    def planned(text):
        Path("params.yaml").write_bytes(text.encode())
        plan.run()
        files = sorted(set(Path("data/plan").rglob("*.json")) - {Path("data/plan/report.json")})
        return [json.loads(path.read_text()) for path in files]

    def edited(**lines):
        text = (ROOT / "params.yaml").read_text()
        for key, value in lines.items():
            text = text.replace(f"{key}: default", f"{key}: {value}", 1)
        return text.replace("focal: {}", f"focal: {{encoder_lr: {lines['lr']}}}", 1)

    clean = edited(algo="gcc+focal", family="reach+pick-place", steps=100000, lr=0.0003, seeds=3)
    typed = edited(
        algo="[FOCAL, GCC]", family="Reach-v3, pick_place", steps="1e5", lr="3e-4", seeds="'3'"
    )
    assert planned(
        "\ufeff" + typed.replace("preset: fast", "preset: Fast").replace("\n", "\r\n")
    ) == planned(clean)


@given(
    st.lists(st.sampled_from(sorted(names.BUILT_IN["family"])), min_size=1, max_size=4),
    st.sampled_from(["+", " + ", ",", ", "]),
    st.sampled_from(
        [str, str.upper, str.title, lambda s: s.replace("-", "_"), lambda s: s + "-v3"]
    ),
)
def test_any_spelling_of_a_list_of_names(chosen, separator, spell):
    assert params._listed(separator.join(map(spell, chosen)), "family") == chosen
    assert params._listed(list(map(spell, chosen)), "family") == chosen


@pytest.mark.parametrize(("changes", "message"), [
    ({"algo": "gcc+focl"}, "algo: 'focl' is not known. Did you mean 'focal'"),
    ({"family": "reech"}, "family: 'reech' .* 'reach'"),
    ({"quality": "exprt"}, "quality: 'exprt' .* 'expert'"),
    ({"suite": "smok"}, "suite: 'smok' .* 'smoke'"),
    ({"preset": "papr"}, "preset: 'papr' .* 'paper'"),
    ({"device": "gpu"}, "device: 'gpu' is not known"),
    ({"cluster": "ray"}, "cluster: 'ray' is not valid. Give `local`"),
    ({"cluster": "head:99999"}, "cluster: 'head:99999' is not valid"),
    ({"suites": {"quick": {"seeds_of": {"gc": 2}}}}, "seeds_of: 'gc' .* 'gcc'"),
    ({"learners": {"focal": {"execution": "compiled"}}}, "execution: 'compiled' .* 'compile'"),
    ({"seed": 3}, "'seed' is not known. Did you mean 'seeds'"),
    ({"seeds": 0}, "seeds: 0 is not valid.* nearest valid value is 1"),
    ({"seeds": True}, "seeds: True is not valid"),
    ({"seeds": 2.5}, "seeds: 2.5 is not valid"),
    ({"task_seed": -1}, "task_seed: -1 .* nearest valid value is 0"),
    ({"algo": ""}, "algo: it is empty"),
    ({"train": {"step": 5}}, "train: 'step' .* 'steps'"),
    ({"train": {"steps": -5}}, "train.steps: -5 .* nearest valid value is 1"),
    ({"train": {"backbone": "td3"}}, "train.backbone: 'td3' .* 'td3bc'"),
    ({"evaluate": {"episodes": 0}}, "evaluate.episodes: 0 .* nearest valid value is 1"),
    ({"collect": {"episode": 5}}, "collect: 'episode' .* 'episodes'"),
    ({"collect": {"test_tasks": 100}}, "collect.test_tasks: .* nearest valid value is 99"),
    ({"collect": {"collector": "scripted"}}, "only Meta-World's expert and medium data"),
    ({"collect": {"collector": "uniform"}}, "collect.collector: 'uniform' gives only random"),
    ({"collect": {"episodes": 10**9}}, "needs about [0-9,]+ GB"),
    ({"learners": {"focal": {"encoder_rl": 1}}}, "learners.focal: 'encoder_rl' .* 'encoder_lr'"),
    ({"learners": {"macaw": {"discount": 2}}}, "learners.macaw.discount: .* value is 1"),
    ({"learners": {"focal": {"iql": {"bta": 1}}}}, "learners.focal.iql: 'bta' .* 'beta'"),
    ({"learners": {"focal": {"objectives": {"metrik": 1}}}}, "'metrik' .* 'metric'"),
    ({"learners": {"focal": {"objectives": {"metric": 0}}}}, "at least one objective"),
    ({"learners": {"mine": {}}}, "learners.mine.base: 'mine' is not known"),
    ({"learners": {"a;b": {}}}, "may hold only"),
    ({"algos": {"gcc": {"learner": "focl"}}}, "algos.gcc.learner: 'focl' .* 'focal'"),
    ({"algos": {"gcc": {"initial": 12}}}, "algos.gcc.initial: .* nearest valid value is 9"),
    ({"algos": {"gcc": {"learner": "macaw"}}}, "algos.gcc: the rule gcc cannot .* shifted, maml"),
    ({"algos": {"uncertainty": {"learner": "focal"}}}, "the rule uncertainty cannot"),
    ({"algos": {"gcc": {"rule": "lab.absent:rule"}}}, "lab.absent:rule: importing it failed"),
    ({"source": "downloaded"}, "omrl dataset download omrl/point-robot/expert-v0"),
])  # fmt: skip
def test_a_bad_parameter_is_named_with_the_nearest_valid_value(changes, message):
    read_later = merge(DEFAULTS, changes)
    YAML(typ="safe").dump(read_later, Path("params.yaml"))
    with pytest.raises(OmrlError, match=message):
        plan.run()
    assert not Path("data/plan").exists()


def test_a_duplicate_key_is_refused():
    Path("params.yaml").write_text((ROOT / "params.yaml").read_text() + "seeds: 3\n")
    with pytest.raises(OmrlError, match='duplicate key "seeds"'):
        params.read()


def test_an_extension_that_dvc_cannot_watch_is_refused(monkeypatch):
    shutil.copy(ROOT / "lab/best.py", "unwatched.py")
    monkeypatch.syspath_prepend(Path.cwd())
    algos = {"mine": {"learner": "focal", "rule": "unwatched:best_draw"}}
    with pytest.raises(OmrlError, match="outside the folder 'lab'"):
        jobs(algo="mine", algos=algos)
    assert "evaluate/mine" in jobs(algo="mine", algos=algos, extensions="unwatched.py")


def test_any_latent_learner_takes_any_latent_rule():
    algos = {"retro-gcc": {"learner": "retro", "rule": "gcc"}}
    assert {"train/retro", "evaluate/retro-gcc"} <= set(jobs(algo="retro-gcc", algos=algos))


@given(
    st.lists(st.tuples(st.integers(1, 20), st.floats(1, 99)), min_size=1, max_size=4),
    st.integers(1, 8),
)
def test_grouping_runs_each_job_once_and_batches_only_seeds_of_one_training(trainings, workers):
    def on(device):
        return {
            f"{i} {seed}": Job(
                "train", "", {"index": i, "device": device}, "", [], {}, {}, seed, time
            )
            for i, (seeds, time) in enumerate(trainings)
            for seed in range(seeds)
        }

    planned = on("cuda")
    groups = grouped(planned, workers)
    assert list(map(len, grouped(on("cpu"), 0))) == [1] * len(planned)
    assert len(grouped(planned, 1)) == sum(-(-seeds // 8) for seeds, _ in trainings)
    assert sorted(key for group in groups for key in group) == sorted(planned)
    assert all(len({job.spec["index"] for job in group.values()}) == 1 for group in groups)
    assert len(groups) >= min(workers, len(planned)) and max(map(len, groups)) <= 8


def test_a_jobs_key_covers_parameters_code_inputs_and_simulator_versions(monkeypatch):
    planned = jobs(family="reach", algo="gcc")
    for stage in ("collect", "evaluate/gcc"):
        assert {"metaworld", "mujoco", "numpy", "torch"} <= set(planned[stage][0].packages)
    job = planned["evaluate/gcc"][0]
    digests = dict.fromkeys(job.inputs.values(), "a")
    keys = [job.key(digests), *(job.key(digests | {path: "b"}) for path in digests)]
    keys += [replace(job, **change).key(digests) for change in ({"spec": {}}, {"code": ""})]
    monkeypatch.setattr(
        "pipeline.running.job._version", lambda name: name == "mujoco" or version(name)
    )
    assert len({*keys, job.key(digests)}) == len(keys) + 1


def test_a_dataset_cannot_name_code_outside_the_extensions_folder(monkeypatch):
    data, _ = point_data()
    minari_io.write(data, Path("data/imported"), "omrl/mine/expert-v0")
    assert "evaluate/gcc" in jobs(family="mine", algo="gcc")
    found = header.read(Path("data/imported"), "omrl/mine/expert-v0")
    hostile = replace(found, meta=replace(found.meta, environment="os:system"))
    monkeypatch.setattr(header, "read", lambda root, id: hostile)
    with pytest.raises(OmrlError, match="neither built in nor a file in 'lab'"):
        jobs(family="mine", algo="gcc")

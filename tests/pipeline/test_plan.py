"""Reading params.yaml, and the job lists that it gives."""

import json
from collections import Counter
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
from omrl_core.envs.metaworld_names import GOALS
from omrl_core.errors import OmrlError
from omrl_core.presets.layers import merge
from pipeline.planning import params, plan, sources
from pipeline.running.job import Job
from pipeline.running.sharing import grouped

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


def algo_of(job):
    return job.spec["key"]["algo"]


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


@pytest.mark.parametrize(
    ("family", "preset", "data"), [("cheetah-dir", "paper", "fast"), ("ml10", "fast", "paper")]
)
def test_data_follows_its_own_preset_and_training_the_runs(family, preset, data, monkeypatch):
    monkeypatch.setattr(plan, "choose", lambda device: "cuda")
    chosen = {"family": family, "algo": "gcc", "seeds": 1}
    mixed = plan.schedule(read(**chosen, preset=preset, collect={"preset": data.title()}))
    collected, trained = (plan.schedule(read(**chosen, preset=own)) for own in (data, preset))
    for stage in ("collect", "publish", "split"):
        assert mixed.jobs[stage] == collected.jobs[stage] != trained.jobs[stage]
    assert mixed.notes == collected.notes
    for stage in ("train", "evaluate"):
        ours, same, other = (
            [job.spec for job in one.jobs[stage].values()] for one in (mixed, trained, collected)
        )
        assert ours == same != other


def test_the_datas_preset_may_be_absent_and_must_be_known():
    Path("params.yaml").write_text(
        (ROOT / "params.yaml").read_text().replace("  preset: default", "").replace("fast", "paper")
    )
    assert "preset" not in params.read().written["collect"]
    assert params.read().data_preset == "paper"
    with pytest.raises(OmrlError, match=r"collect\.preset: .*papr.*paper"):
        read(collect={"preset": "papr"})
    with pytest.raises(OmrlError, match="Did you mean 'preset'"):
        jobs(collect={"presets": "fast"})


def test_an_algorithm_or_a_family_can_have_its_own_number_of_seeds():
    def evaluations(**changes):
        return Counter(map(algo_of, jobs(**changes)["evaluate"]))

    ml1 = {"suite": "ml1", "family": "reach", "algo": "macaw+gcc-plus"}
    assert evaluations(**ml1) == {"macaw": 1, "gcc-plus": 3}
    assert evaluations(**ml1, seeds=2) == {"macaw": 2, "gcc-plus": 2}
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
        assert planned["split"][0].spec["splitter"]["test_share"] == held_out / tasks


def test_only_an_offline_rule_is_given_test_data():
    for stage, planned in jobs(family="point-robot", algo=list(DEFAULTS["algos"])).items():
        for job in planned:
            sees = any("splits/test" in path for path in job.inputs.values())
            algo = DEFAULTS["algos"][algo_of(job)] if stage == "evaluate" else {}
            assert sees == (algo.get("rule") == "offline")


def test_one_agent_for_all_tasks_is_one_job():
    (shared,) = [
        job.spec
        for job in jobs(family="cheetah-vel", collect={"collector": "shared-sac"})["collect"]
        if "shared" in str(job.spec)
    ]
    assert (shared["start"], shared["stop"]) == (0, 100)


def test_one_sac_run_serves_three_qualities():
    assert len(jobs(family="point-robot", quality="expert+medium+replay")["collect"]) == len(
        jobs(family="point-robot", quality="expert")["collect"]
    )


@pytest.mark.parametrize(
    ("typed", "expected"),
    [("4x", [2000, 1200]), ("4 X", [2000, 1200]), ("0.5x", [250, 150]), (40, [40, 40])],
)
def test_steps_can_be_a_multiple_of_each_learners_own(typed, expected):
    own = {"focal": {"steps": 500}, "macaw": {"steps": 300}}
    chosen = {"family": "point-robot", "quality": "expert", "algo": "focal+macaw", "seeds": 1}
    found = jobs(**chosen, learners=own, train={"steps": typed})
    assert [job.spec["recipe"]["options"]["steps"] for job in found["train"]] == expected
    assert [job.spec["train_steps"] for job in found["evaluate"]] == expected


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
        [
            str,
            str.upper,
            str.title,
            lambda s: s.replace("-", "_"),
            lambda s: s + "-v3" * (s in GOALS),
        ]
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
    ({"train": {"steps": "0x"}}, "train.steps: 0 .* nearest valid value is 1"),
    ({"train": {"steps": "x4"}}, "train.steps: 'x4' is not valid"),
    ({"train": {"backbone": "td3"}}, "train.backbone: 'td3' .* 'td3bc'"),
    ({"evaluate": {"episodes": 0}}, "evaluate.episodes: '0' .* nearest valid value is 1"),
    ({"collect": {"episode": 5}}, "collect: 'episode' .* 'episodes'"),
    ({"collect": {"test_tasks": 100}}, "collect.test_tasks: .* nearest valid value is 99"),
    ({"collect": {"collector": "scripted"}}, "only Meta-World's data"),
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
    ({"algos": {"GCC": {"learner": "focal", "rule": "gcc"}}}, "'.*' would both be called 'gcc'"),
    ({"family": "lab.slide:Slide+lab.other:Slide"}, "would both be called 'slide'"),
    ({"family": "lab.mine:Reach"}, "'reach' and 'lab.mine:Reach' would both be called"),
    ({"family": "Pendulum-v1"}, "Pendulum-v1 is a Gymnasium environment.*GymFamily"),
    ({"algos": {"mine": {"learner": "focal"}}}, "algos.mine: it has no `rule`"),
    ({"algos": {"gcc": {"learner": "lab.gru:Gru"}}}, "put the class there, as in `gcc: {learner"),
    ({"sweep": {"key": "learners.focal.batch"}}, "sweep.key: give each entry a name"),
    ({"data_seed": "all"}, "data_seed: 'all' is not valid. Give a number from 0, or `each`"),
    ({"evaluate": {"episodes": "2+five"}}, "evaluate.episodes: 'five' is not valid"),
    ({"split": "ood", "family": "reach"}, "split: reach has no order"),
    ({"split": {"train": [0], "test": [100]}}, "split.test: point-robot has no task 100"),
    ({"collect": {"validation_tasks": 80}}, "collect.validation_tasks: .* valid value is 79"),
    ({"sweep": {"a": {"key": "latent", "values": [1]}}}, "sweep.a.key: 'latent' is not an option"),
    ({"sweep": {"a": {"key": "learners.macaw.code", "values": [1]}}}, "selected learners: 'macaw'"),
    ({"sweep": {"a": {"key": "learners.focal.batch", "values": 1}}}, "give a list of different"),
    ({"sweep": {"a": {"key": "learners.focal.batch", "value": [1]}}}, "Did you mean 'values'"),
    ({"sweep": {"a": {"key": "learners.focal.bach", "values": [1]}}}, "'bach' .* 'batch'"),
    ({"sweep": {"a": {"key": "learners.focal.batch", "values": [8, 0]}}}, "focal.batch: 0 is not"),
    ({"sweep": {"a": {"key": "algos.gcc.episodes", "values": [5]}}}, "evaluate.episodes=2"),
    ({"sweep": {"a": {"key": "algos.gcc.spread", "values": [*range(1001)]}}}, "limit is 1,000"),
    ({"sweep": {"a": {"key": "learners.focal.steps", "values": [1]}}, "train": {"steps": 2}},
     "train.steps would override it"),
    ({"seeds": 30, "family": "point-robot", "collect": {"tasks": 20000, "shard": 20000}},
     "a report takes 1,000,000"),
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


def test_a_version_makes_another_algorithm():
    planned = jobs(algo="gcc+gcc-v2", algos={"gcc-v2": {"learner": "retro", "rule": "gcc"}})
    assert Counter(map(algo_of, planned["evaluate"])) == {"gcc": 8, "gcc-v2": 8}


def test_rows_say_whether_a_critic_saw_dense_rewards():
    planned = jobs(family="point-robot-sparse", algo="gcc+gcc-plus+macaw")["evaluate"]
    found = {algo_of(job): job.spec["critic_reward"] for job in planned}
    assert found == {"gcc": "dense", "gcc-plus": None, "macaw": "sparse"}


def test_each_seed_can_have_its_own_dataset():
    chosen = {"family": "point-robot", "quality": "expert", "algo": "gcc", "seeds": 3}
    each, one = jobs(**chosen, data_seed="each"), jobs(**chosen)
    assert [job.spec["key"]["data_seed"] for job in each["evaluate"]] == [0, 1, 2]
    assert len({job.inputs["data"] for job in each["train"]}) == len(each["publish"]) == 3
    assert each["train"][0] == one["train"][0] and each["publish"][0] == one["publish"][0]
    assert len({job.spec["splitter"]["seed"] for job in each["split"]}) == 1


def test_a_suite_sets_the_split_and_the_datasets_unless_the_user_does():
    suite = {"family": "point-robot+ant-dir", "seeds": 2, "own_data": "Point_Robot", "split": "ood"}

    def planned(**changes):
        found = jobs(suite="mine", suites={"mine": suite}, **changes)
        splits = {job.spec["splitter"]["how"] for job in found["split"]}
        return splits, [job.spec["key"]["data_seed"] for job in found["evaluate"]]

    assert planned() == ({"ood"}, [0, 0, 0, 1])
    assert planned(split="random", data_seed=0) == ({"random"}, [0, 0, 0, 0])
    suite["own_data"] = "point-robt"
    with pytest.raises(OmrlError, match=r"suites\.mine\.own_data.*point-robot"):
        planned()


def test_several_budgets_share_a_training_and_repeat_only_online_rules():
    planned = jobs(family="reach", algo="gcc+focal", seeds=1, evaluate={"episodes": "10+2+5"})
    found = [(algo_of(job), job.spec["recipe"]["episodes"]) for job in planned["evaluate"]]
    assert found == [("focal", 1), ("gcc", 2), ("gcc", 5), ("gcc", 10)]
    assert len(planned["train"]) == 1


@pytest.mark.parametrize(("name", "trained"), [("ml10", 10), ("ml45", 45)])
def test_a_pool_collects_each_of_its_families_and_says_that_it_has_fewer_goals(name, trained):
    planned = plan.schedule(read(family=name, algo="gcc"))
    assert len({job.spec["family"] for job in planned.jobs["collect"].values()}) == trained + 5
    assert {run["tasks"] for run in planned.runs} == {5 * 10}
    assert "20 goals in each training family and 10 in each test" in planned.notes[0]
    with pytest.raises(OmrlError, match=f"{name} is split by family"):
        jobs(family=name, split="ood")


def test_the_device_is_chosen_anew_by_every_plan(monkeypatch, capsys):
    assert YAML(typ="safe").load(ROOT / "dvc.yaml")["stages"]["plan"]["always_changed"]
    read(suite="smoke")
    for device in ("cpu", "cuda"):
        monkeypatch.setattr(plan, "choose", lambda asked, device=device: device)
        plan.run()
        planned = json.loads(Path("data/plan/train.json").read_text())["jobs"]
        assert {job["spec"]["device"] for job in planned} == {device}
        assert f"device {device}" in capsys.readouterr().out


def test_any_latent_learner_takes_any_latent_rule():
    algos = {"retro-gcc": {"learner": "retro", "rule": "gcc"}}
    planned = jobs(algo="retro-gcc", algos=algos)
    assert planned["train"][0].label.startswith("retro on") and planned["evaluate"]


@given(
    st.lists(st.tuples(st.integers(1, 20), st.floats(1, 99)), min_size=1, max_size=4),
    st.integers(1, 8),
)
def test_grouping_runs_each_job_once_and_batches_only_seeds_of_one_training(trainings, workers):
    def on(device):
        return {
            f"{i} {seed}": Job(
                "train", "", {"index": i, "device": device}, "", {}, {}, seed, time, batched=True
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
    plain = {key: replace(job, batched=False) for key, job in planned.items()}
    assert len(grouped(plain, workers)) == len(plain)

    # After a kill, whatever has finished and however many GPUs there are, saved groups stay.
    left = {key: job for group in groups[1:] for key, job in group.items()}
    resumed = grouped(left, 1, [list(group) for group in groups])
    assert sorted(map(list, resumed)) == sorted(map(list, groups[1:]))


def test_a_jobs_key_covers_parameters_code_inputs_and_simulator_versions(monkeypatch):
    planned = jobs(family="reach", algo="gcc")
    job = planned["evaluate"][0]
    digests = dict.fromkeys(job.inputs.values(), "a")
    keys = [job.key(digests), *(job.key(digests | {path: "b"}) for path in digests)]
    keys += [replace(job, **change).key(digests) for change in ({"spec": {}}, {"code": ""})]
    assert len(set(keys)) == len(keys)

    monkeypatch.setattr(sources, "_version", lambda name: name == "mujoco" or version(name))
    upgraded = jobs(family="reach", algo="gcc")
    changed = {stage for stage in planned if planned[stage][0].code != upgraded[stage][0].code}
    assert changed == {"collect", "evaluate"}


def test_a_dataset_cannot_name_code_outside_the_extensions_folder(monkeypatch):
    data, _ = point_data()
    minari_io.write(data, Path("data/imported"), "omrl/mine/expert-v0")
    assert "evaluate" in jobs(family="mine", algo="gcc")
    found = header.read(Path("data/imported"), "omrl/mine/expert-v0")
    hostile = replace(found, meta=replace(found.meta, environment="os:system"))
    monkeypatch.setattr(header, "read", lambda root, id: hostile)
    with pytest.raises(OmrlError, match="neither built in nor a file in 'lab'"):
        jobs(family="mine", algo="gcc")

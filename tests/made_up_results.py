"""Synthetic results in the layout that the pipeline's stages write. No figure here is measured."""

import argparse
import csv
import json
import zlib
from itertools import product
from pathlib import Path

import numpy as np

from omrl_core.envs.metaworld_names import GOALS
from pipeline import report_cli

CONTRACT = "family,quality,algo,preset,task_seed,seed,task,context,episodes,return,score,success"
ONLINE = ("gcc", "focal-online", "macaw-online", "borel", "uncertainty")
STAGES = ("scores", "adaptation", "curves", "embeddings", "paths")


def omrl(*arguments):
    """Run `omrl report` or `omrl record` in this process."""
    parser = argparse.ArgumentParser()
    report_cli.add_parser(parser.add_subparsers())
    args = parser.parse_args(list(map(str, arguments)))
    args.run(args)


def row(family="reach", algo="gcc", seed=0, task=0, score=0.5, **changes):
    """One row of a user's score file."""
    values = (family, "expert", algo, "fast", 0, seed, task, "online", 10, 100 * score, score, "")
    return dict(zip(CONTRACT.split(","), values, strict=True)) | changes


def rows_of(scores, **changes):
    """Rows from {(family, algo): [one score per seed]}."""
    return [
        row(family, algo, seed, score=score, **changes)
        for (family, algo), seeds in scores.items()
        for seed, score in enumerate(seeds)
    ]


def write_csv(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(dict.fromkeys(key for row in rows for key in row)))
        writer.writeheader()
        writer.writerows(rows)
    return path


def read_csv(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def _rng(*key):
    return np.random.default_rng(zlib.crc32(repr(key).encode()))


def _spaced(values):
    return " ".join(f"{value:.4g}" for value in values)


def _learner(algo):
    if algo.startswith(("gcc", "focal-online", "focal-zero-shot")):
        return "focal"
    return algo.removesuffix("-online").removesuffix("-shifted")


def _context(algo):
    if algo.endswith("zero-shot"):
        return "zero-shot"
    if algo.startswith(ONLINE):
        return "online"
    return "none" if algo in ("blind", "oracle") else "shifted" if "shifted" in algo else "offline"


def _job(family, quality, algo, seed, tasks, budget=None, split="test"):
    rng, point = _rng(family, quality, algo, seed, split), family.startswith("point")
    level = {"blind": 0.3, "oracle": 1.0}.get(algo, _rng(algo).uniform(0.4, 1))
    level = level * _rng(family).uniform(0.6, 1.15) + rng.normal(0, 0.05)
    level *= {"ood-near": 0.8, "ood-far": 0.5}.get(split, 1)
    whole = 20 if point else 10
    episodes = (budget or whole) if _context(algo) == "online" else 1
    rise = np.linspace(0.4, 1, whole)[:episodes] if episodes > 1 else np.ones(1)
    scores = level * rise + rng.normal(0, 0.05, (tasks, episodes))

    def result(score):
        return {"return": float(15 * score - 19 if point else 4000 * score), "score": float(score)}

    given = {"protocol": "gcc", "train_steps": 6000, "transitions": 2000 if point else 22500}
    given["critic_reward"] = "dense" if "sparse" in family else ""
    given |= {"collector": "sac", "context_size": 20 * (episodes - 1 or _context(algo) != "none")}
    files = {name: [] for name in STAGES}
    for task in range(tasks):
        success = int(scores[task, -1] > 0.7) if family in GOALS else ""
        files["scores"].append(
            {"format": 2, "task": task, "context": _context(algo), "episodes": episodes}
            | result(scores[task, -1])
            | {"success": success, **given}
        )
        files["adaptation"] += [
            {"task": task, "episode": 1 + episode, **result(score), "uncertainty": ""}
            for episode, score in enumerate(scores[task])
        ]
    files["curves"] = [
        {"step": step, **result(level * (1 - np.exp(-step / 1500)) + rng.normal(0, 0.02))}
        for step in range(500, 6001, 500)
    ]
    for name in STAGES[:3]:
        files[name] = [row | {"split": split, "episodes": episodes} for row in files[name]]
    if split != "test":
        return files
    if _learner(algo) not in ("macaw", "borel", "blind", "oracle"):
        latent = _rng(family, _learner(algo), seed)
        axes = latent.normal(size=(2, 8))
        for task, position in enumerate(np.linspace(0, 1, 5 * tasks)):
            z = [np.cos(3 * position), np.sin(3 * position)] @ axes + latent.normal(0, 0.1, 8)
            split = "train" if task % 5 else "test"
            z += rng.normal(0, 0.2, 8) * (split == "test")
            files["embeddings"].append(
                {"task": task, "split": split, "position": position, "z": _spaced(z)}
            )
    if point and seed == 0:
        goal = np.array([np.cos(1.0), np.sin(1.0)])
        angles = [("dataset", task, 1, task * np.pi / 19) for task in range(20)]
        angles += [
            ("adaptation", 3, 1 + e, rng.normal(1, 1 / (1 + e / 3))) for e in range(episodes)
        ]
        for source, task, episode, angle in angles:
            path = np.minimum(np.arange(21) / 10, 1)[:, None] * [np.cos(angle), np.sin(angle)]
            path += _rng(task, episode).normal(0, 0.01, path.shape).cumsum(0)
            files["paths"].append(
                {"task": task, "source": source, "episode": episode}
                | {"return": -np.linalg.norm(path - goal, axis=1).sum()}
                | {"uncertainty": rng.random() if algo == "uncertainty" else ""}
                | {"goal_x": goal[0], "goal_y": goal[1]}
                | {"x": _spaced(path[:, 0]), "y": _spaced(path[:, 1])}
            )
    return files


def sweep(root, means, key="learners.focal.encoder.latent", seeds=(-0.1, 0, 0.1)):
    """Add a sweep of one key to a workspace, from {value: mean score}, best first."""
    rows = [
        {"rank": rank, "learner": "focal", "algo": "gcc", key: value, "family": "point-robot"}
        | {"quality": "expert", "seed": seed}
        | dict.fromkeys(("return", "score"), "" if mean is None else mean + offset)
        for rank, (value, mean) in enumerate(means.items(), 1)
        for seed, offset in enumerate(seeds)
    ]
    write_csv(root / "data/results/sweep.csv", rows)
    (root / "data/results/sweep.yaml").write_text(f"{key}: {next(iter(means))}\n")
    plan = root / "data/plan/report.json"
    plan.write_text(json.dumps(json.loads(plan.read_text()) | {"sweep": [key]}))
    return root


def workspace(
    root, cells, algos, seeds=2, tasks=3, stages=STAGES, budgets=(None,), splits=("test",), **more
):
    """Write data/ under `root`. A cell is a family, or a pair of family and quality.

    `more` goes into the plan, and `each=True` gives every seed its own dataset.
    """
    runs, each = [], more.pop("each", False)
    for cell in cells:
        family, quality = (cell, "expert") if isinstance(cell, str) else cell
        for algo, seed, budget in product(algos, range(seeds), budgets):
            if budget != budgets[-1] and _context(algo) != "online":
                continue
            run = {"family": family, "quality": quality, "algo": algo, "seed": seed}
            run["data_seed"] = seed * each
            results = Path("data/results", algo, family, quality, f"seed{seed}-{budget}")
            logs = Path("data/logs", _learner(algo), family, quality, f"seed{seed}")
            jobs = [_job(family, quality, algo, seed, tasks, budget, split) for split in splits]
            for name in stages if budget == budgets[-1] else set(stages) & set(STAGES[:3]):
                key = run | {"preset": "fast", "task_seed": 0}
                if rows := [key | row for job in jobs for row in job[name]]:
                    write_csv(root / results / f"{name}.csv", rows)
            rng = _rng(logs.as_posix())
            scale = _rng(_learner(algo)).uniform(0.5, 1.5)
            log = [
                {"phase": "train", "step": step, "metric": metric, "value": value}
                for step in range(300, 6001, 300)
                for metric in ("critic_loss", "policy_loss", "representation_shift")
                for value in [scale * rng.uniform(8, 12) / (step + 500)]
            ]
            write_csv(root / logs / "training.csv", log)
            cost = {"seconds": 30 * scale + seed, "device": "cpu"}
            (root / logs / "cost.json").write_text(json.dumps(cost))
            runs.append(
                run | {"learner": _learner(algo), "results": str(results), "logs": str(logs)}
            )
    plan = {"suite": "quick", "preset": "fast", "task_seed": 0, "seeds": seeds}
    plan |= {"params": {"suite": "quick"}, "runs": runs, "notes": []} | more
    (root / "data/plan").mkdir(parents=True, exist_ok=True)
    (root / "data/plan/report.json").write_text(json.dumps(plan))
    return root

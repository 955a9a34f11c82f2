"""Named sets of tasks, and what makes two tasks the same."""

from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omrl_core.data import scoring, tasks
from omrl_core.data.dataset import Meta
from omrl_core.data.splits import Splitter
from omrl_core.data.tasks import Task
from omrl_core.errors import OmrlError
from omrl_core.jobs.splitting import benchmark_sets, parse, splitter
from omrl_core.presets.tags import Tags

TAGS = Tags("fast", "point-robot", "point", "gcc", "expert")


def meta_of(values):
    vectors = [[float(value)] for value in values]
    return Meta("toy", "expert", 1, list(range(len(vectors))), "cheetah-vel", vectors)


def test_the_benchmarks_split_is_the_released_one():
    sets = splitter(TAGS, 50, 0)(meta_of(range(50)))
    assert sets["test"] == sorted(np.random.default_rng([0, 50]).permutation(50)[:10])
    assert sets != splitter(TAGS, 50, 1)(meta_of(range(50)))
    assert sets == splitter(TAGS, 50, 1, seed=0)(meta_of(range(50)))


@given(
    st.lists(st.integers(0, 30), min_size=20, max_size=60).filter(lambda v: len(set(v)) > 11),
    st.sampled_from(["random", "ood"]),
    st.integers(0, 99),
)
def test_sets_cover_all_tasks_and_share_no_vector(values, how, seed):
    sets = Splitter(how, 0.05, 0.05, seed)(meta_of(values), np.array(values))
    assert sorted(task for own in sets.values() for task in own) == list(range(len(values)))
    distinct = [{values[task] for task in own} for own in sets.values()]
    assert all(distinct) and sum(map(len, distinct)) == len(set(values))


def test_validation_tasks_come_from_the_training_tasks():
    meta = meta_of(range(100))
    plain, held = splitter(TAGS, 100, 0)(meta), splitter(TAGS, 100, 0, validation_tasks=7)(meta)
    assert held["test"] == plain["test"] and len(held["validation"]) == 7
    assert sorted(held["train"] + held["validation"]) == plain["train"]


def test_ood_takes_eighths_from_both_ends_of_the_order():
    values = np.random.default_rng(0).permutation(40)
    sets = splitter(TAGS, 40, 0, "OOD")(meta_of(values), values)
    found = {name: sorted(values[own]) for name, own in sets.items()}
    assert found["ood-far"] == [*range(5), *range(35, 40)]
    assert found["ood-near"] == [*range(5, 10), *range(30, 35)]
    assert sorted(found["train"] + found["test"]) == list(range(10, 30))
    assert len(found["test"]) == 4


def test_two_directions_are_both_trained_on():
    values = [-1, 1] * 10
    sets = Splitter(test_share=0.5)(meta_of(values))
    assert {values[task] for task in sets["train"]} == {-1, 1} and len(sets["test"]) == 10


def test_a_stated_split_holds_unless_another_is_asked_for():
    meta = replace(meta_of(range(5)), sets=["test", "test", "train", "train", "train"])
    assert splitter(TAGS, 5, 0)(meta) == {"train": [2, 3, 4], "test": [0, 1]}
    assert len(splitter(TAGS, 5, 0, test_tasks=1)(meta)["test"]) == 1
    assert len(splitter(TAGS, 5, 0)(replace(meta, sets=["train"] * 5))["test"]) == 1  # a subset
    assert benchmark_sets(meta_of(range(10))).count("test") == 2


@given(st.sets(st.integers(0, 50), min_size=1), st.sampled_from([",", " ", "+", ", "]))
def test_task_numbers_however_they_are_typed(numbers, separator):
    typed = {"train": separator.join(map(str, numbers)), "test": ["60 - 62", 70]}
    assert parse(typed) == {"train": sorted(numbers), "test": [60, 61, 62, 70]}


@pytest.mark.parametrize(("how", "order", "message"), [
    ("od", None, "split: 'od' is not known"),
    ("ood", None, "toy has no order"),
    ("ood", np.arange(10) % 3, "needs 8 distinct tasks, and toy has 3"),
    ({"train": [0], "tests": [1]}, None, "Did you mean 'test'"),
    ({"train": [0]}, None, "split.test: it is empty"),
    ({"train": [0], "test": ["3-1"]}, None, "'3-1' is not a task number"),
    ({"train": [0], "test": [1.5]}, None, "'1.5' is not a task number"),
    ({"train": [0], "test": [10]}, None, "no task 10. Its tasks are numbered 0 to 9"),
    ({"train": [0, 1], "test": [1]}, None, "task 1 is in split.train too"),
    ({"train": [0], "test": [9]}, None, "task 9 has the parameters of task 0"),
])  # fmt: skip
def test_a_split_that_cannot_be_made_is_named(how, order, message):
    with pytest.raises(OmrlError, match=message):
        splitter(TAGS, 10, 0, how)(meta_of([*range(9), 0]), order)


def test_a_task_is_known_by_its_family_and_vector_even_when_rounded():
    trained = [Task("reach", [0.123456789, 2.0]), Task("reach", [0.5, 0.25])]
    asked = {
        Task("reach", (0.123, 2.0)): True,
        Task("reach", tuple(np.float32([0.123456789, 2]).tolist())): True,
        Task("reach", (0.50004, 0.25)): True,
        Task("reach", (0.1236, 2.0)): False,
        Task("push", (0.5, 0.25)): False,
    }
    assert tasks.among(list(asked), trained).tolist() == list(asked.values())


@pytest.mark.parametrize(("expert", "random", "expected"), [
    ([-4, -5], [-20, -21], (-4.5, -20.5)),
    ([-1139, -1139], [-1178, -1178], None),  # a gain of 3%
    ([30, -20, 5], [1, 1, 1], None),  # within the noise
    ([1, 1], [2, 2], None),
    ([-3], None, None),
    (None, [1], None),
])  # fmt: skip
def test_only_a_clear_expert_carries_a_score(expert, random, expected):
    assert scoring.references(expert, random) == expected

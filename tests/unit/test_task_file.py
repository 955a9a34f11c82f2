import json
import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from omrl_core.data.formats import task_file
from omrl_core.errors import OmrlError

NAMES = ["left.hdf5", "right.hdf5"]
TASKS = [[-0.5, 1.25], [2.0, 0.0]]


def read(folder, name, text, names=NAMES):
    (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return task_file.read(folder / name, names)


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "-0.5,1.25\n2,0"),
        ("a.csv", "\ufeffx,y\r\n-0.5,1.25\r\n\r\n2,0\r\n,\r\n"),
        ("a.csv", "sep=;\nGoals\nx;y;\n−0,5;1,25;\n2;0;\n"),
        ("a.csv", '"x","y"\n"-0,5","1,25"\n"2","0"\n'),
        ("a.csv", ",0,1\n0,-0.5,1.25\n1,2.0,0.0\n"),
        ("a.csv", "Task ID,x,y\n2,2,0\n1,-.5,1.25\n"),
        ("a.csv", "file,x,y\nright.hdf5,2,0\nleft,-0.5,1.25\n"),
        ("a.csv", "right,2,0\nleft,-0.5,1.25\n"),
        ("a.csv", "task,x,y\n-,m,m\n0.0,-0.5,1.25\n1.0,2,0\n"),
        ("a.tsv", "x\ty\n-0.5\t1.25\n2\t0\n"),
        ("a.txt", "# goals of run 3\n-5.0e-01 1.25e+00\n2.0e+00   0.0e+00\n"),
        ("a.txt", "[[-0.5   1.25]\n [ 2.    0.  ]]"),
        ("a.txt", "(-0.5, 1.25),\n(2, 0)"),
        ("a.json", "[[-0.5, 1.25], [2, 0]]"),
        ("a.JSON", '{"tasks": [{"goal": [-0.5, 1.25]}, {"goal": [2, 0]}]}'),
        ("a.json", '{"right": [2, 0], "left": [-0.5, 1.25]}'),
        ("a.json", '[{"x": -0.5, "y": 1.25}, {"y": 0, "x": 2}]'),
        ("a.json", '[{"id": 1, "x": 2, "y": 0}, {"id": 0, "x": -0.5, "y": 1.25}]'),
        ("a.yaml", "0: [-0.5, 1.25]\n1: [2, 0]\n"),
        ("a.pkl", pickle.dumps([{"goal": np.array(task)} for task in TASKS])),
    ],
)
def test_tasks_as_people_save_them(tmp_path, name, text):
    assert read(tmp_path, name, text) == TASKS


@pytest.mark.parametrize(
    ("name", "text"),
    [("a.csv", "task\n0.5\n3\n"), ("a.txt", "0.5, 3"), ("a.json", "[0.5, 3]")],
)
def test_one_number_per_task(tmp_path, name, text):
    assert read(tmp_path, name, text) == [[0.5], [3]]


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.csv", "0.5,3"),
        ("a.json", "[0.5, 3]"),
        ("a.json", "[[0.5, 3]]"),
        ("a.yml", "{x: .5, y: 3}"),
    ],
)
def test_a_single_task(tmp_path, name, text):
    assert read(tmp_path, name, text, ["only.hdf5"]) == [[0.5, 3]]


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.csv", "", "is empty"),
        ("a.csv", "1,2\n3,4\n5,6", "lists 3 tasks, and the data hold 2"),
        ("a.csv", "x,y\n1,2\n3,n/a", "line 3: 'n/a' in column 2"),
        ("a.csv", "x,y\n1,2\n3", "line 3: '' in column 2"),
        ("a.csv", "speed\n0,5\n1,5", "write decimals with a point"),
        ("a.csv", "x;y\n(0,5);1\n2;3", r"line 2: '\(0,5\)'"),
        ("a.csv", "task,x\n0,1\n0,2", "listed twice"),
        ("a.csv", "name,x\nleft,1\nup,2", r"no entry for right\.hdf5"),
        ("a.csv", "1\n2".encode("utf-16"), "not UTF-8"),
        ("a.json", "[[1, 2], [3]]", "has 1 task parameters"),
        ("a.json", '[{"x": 1}, {"y": 1}]', "other fields"),
        ("a.json", "[1, NaN]", "nan is not a finite number"),
        ("a.json", "[1, ", "cannot be parsed"),
        ("a.yaml", "- !!python/object/apply:os.getcwd []\n- 1", "cannot be parsed"),
    ],
)
def test_what_cannot_be_read_is_named(tmp_path, name, text, message):
    with pytest.raises(OmrlError, match=rf"(?s){name}.*{message}"):
        read(tmp_path, name, text)


numbers = st.floats(-1e9, 1e9)


@given(st.lists(st.tuples(numbers, numbers), min_size=2, max_size=2), st.sampled_from(",; \t"))
def test_numbers_come_back_exactly(tmp_path_factory, tasks, delimiter):
    folder, expected = tmp_path_factory.getbasetemp(), np.array(tasks).tolist()
    np.savetxt(folder / "t.txt", tasks, delimiter=delimiter)
    np.save(folder / "t.npy", tasks)
    assert task_file.read(folder / "t.txt", NAMES) == expected
    assert task_file.read(folder / "t.npy", NAMES) == expected
    assert read(folder, "t.json", json.dumps(tasks)) == expected


@given(st.text('01.,;- \t\n"#xe[]', max_size=20))
def test_any_text_gives_tasks_or_an_error_of_ours(tmp_path_factory, text):
    try:
        assert len(read(tmp_path_factory.getbasetemp(), "any.csv", text)) == 2
    except OmrlError as error:
        assert "any.csv" in str(error)

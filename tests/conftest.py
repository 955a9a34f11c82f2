import os
import shutil
from ctypes.util import find_library

import pytest
from hypothesis import settings

# One thread, as in the pipeline's workers. Set before torch or NumPy load.
os.environ["OMP_NUM_THREADS"] = "1"
# The tests' hub is on loopback, so the caller's token, endpoint and time limits do not apply.
for variable in [name for name in os.environ if name.startswith("HF_")]:
    del os.environ[variable]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.addinivalue_line("markers", "needs(name): skip without this program, or without osmesa")


def pytest_runtest_setup(item):
    for (name,) in (marker.args for marker in item.iter_markers("needs")):
        if not (find_library("OSMesa") if name == "osmesa" else shutil.which(name)):
            (pytest.fail if os.environ.get("OMRL_NO_SKIPS") else pytest.skip)(f"needs {name}")


@pytest.fixture(autouse=True)
def _graphics(request):
    """The processes that a test starts draw with OSMesa, if the test says that it needs it."""
    if any(marker.args == ("osmesa",) for marker in request.node.iter_markers("needs")):
        request.getfixturevalue("monkeypatch").setenv("MUJOCO_GL", "osmesa")

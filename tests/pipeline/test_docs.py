"""The manual's examples, run as a reader would run them, at toy size."""

import re
import subprocess
import sys

import imageio.v2 as imageio
import pytest
from workspaces import ROOT, Workspace, blocks


def test_the_extension_examples_are_the_files_in_lab():
    files = [(ROOT / f"lab/{name}.py").read_text() for name in ("spread", "best", "slide")]
    assert blocks("extending", "python") == files


@pytest.mark.parametrize(
    "page", ["README.md", *sorted(f"docs/{p.name}" for p in ROOT.glob("docs/*.md"))]
)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!http)([^)#]+)", (ROOT / page).read_text())
    assert [link for link in links if not ((ROOT / page).parent / link).exists()] == []


def test_the_commands_and_the_python_api(tmp_path):
    space = Workspace(tmp_path, ["gcc", "borel", "retro"], algo="gcc")
    tour, new_algorithm, _ = blocks("pipeline", "sh")
    space.run("bash", "-ec", tour)
    assert set(space.scores().algo) == {"gcc", "borel"}
    space.run("bash", "-ec", new_algorithm)
    assert set(space.scores().algo) == {"retro-gcc"}
    script = "\n".join(blocks("python", "python")) + "\nprint(truncated, online.returns.shape)"
    assert space.run("python", "-c", script).endswith("True (1, 20)\n")


def test_a_video_shows_every_episode(tmp_path, monkeypatch):
    monkeypatch.setenv("MUJOCO_GL", "osmesa")
    if subprocess.run([sys.executable, "-c", "import mujoco"], capture_output=True).returncode:
        pytest.skip("needs OSMesa")
    space = Workspace(tmp_path, ["gcc"], family="cheetah-vel")
    space.run("dvc", "repro", "evaluate")
    assert "Did you mean 'cheetah-vel'" in space.run("omrl", "render", "cheetah", ok=False)
    space.run("omrl", "render", "Cheetah_Vel", "--every", "100")
    with imageio.get_reader(tmp_path / "cheetah-vel-gcc.mp4") as video:
        assert video.count_frames() == 3 * 2
    assert "must not exist" in space.run("omrl", "render", "cheetah-vel", ok=False)

"""`omrl init`: a workspace for an installed package, made from the repository's own files."""

import shutil
import subprocess
from pathlib import Path

from omrl_core.errors import OmrlError
from omrl_core.files import staged

# Links to the repository's files; a wheel holds their contents.
TEMPLATES = Path(__file__).with_name("templates")
PLACES = {
    "params.yaml": "params.yaml",
    "dvc.yaml": "dvc.yaml",
    "gitignore": ".gitignore",
    "dvcignore": ".dvcignore",
    "dvc-config": ".dvc/config",
    "dvc-gitignore": ".dvc/.gitignore",
    "adaptation.json": ".dvc/plots/adaptation.json",
    "imported.txt": "data/imported/README.md",
    **{
        f"{name}.py.txt": f"lab/{name}.py"
        for name in ("best", "gru", "pendulum", "slide", "spread")
    },
}


def template(name: str) -> Path:
    return TEMPLATES / name


def create(folder: Path) -> None:
    if folder.is_file() or (folder.exists() and any(folder.iterdir())):
        raise OmrlError(f"{folder} is not empty. Name a new or empty folder.")
    if not shutil.which("git"):
        raise OmrlError("git is not installed, and DVC needs it.")
    with staged(folder.resolve() / "draft") as draft:
        for name, place in PLACES.items():
            (draft / place).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(template(name), draft / place)
        stages = template("dvc.yaml").read_text().replace("-m pipeline", f"-m {__package__}")
        (draft / "dvc.yaml").write_text(stages)
        identity = ["-c", "user.name=omrl", "-c", "user.email=omrl@localhost"]
        for command in (["init", "-q"], ["add", "-A"], ["commit", "-qm", "Start a workspace"]):
            subprocess.run(["git", *identity, *command], cwd=draft, check=True)
    # The folder itself stays, for it may be the shell's working directory.
    for entry in list((folder / "draft").iterdir()):
        entry.rename(folder / entry.name)
    (folder / "draft").rmdir()
    print(f"Made {folder}. There, run `dvc repro`.")

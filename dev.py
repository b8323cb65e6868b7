"""Set up an environment in .venv, then run a task in it. Needs only Python 3.11 or later.

python dev.py demo          fit a model to generated data and show it
python dev.py test [ARGS]   run the tests
python dev.py lint          run ruff, mypy and import-linter
python dev.py docs          build the manual into site/
python dev.py outputs       run the manual's examples, and write their output into it
python dev.py wheel         install a wheel, a source archive and the git URL, and use each
python dev.py bench [ARGS]  race the peers
"""

import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
import venv
from hashlib import sha256
from pathlib import Path

ROOT = Path(__file__).resolve().parent
ENVIRONMENT = ROOT / ".venv"
TOOLS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
PIP_INSTALL = "-m", "pip", "install", "--quiet"

# Each task's dependency group and commands. Extra arguments go to the last command.
TASKS = {
    "demo": (None, [["python", "examples/demo.py"]]),
    "test": ("test", [["pytest", "--numprocesses=auto", "--maxprocesses=4", "--dist=worksteal"]]),
    "lint": (
        "lint",
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
    "docs": ("docs", [["mkdocs", "build", "--strict"]]),
    "outputs": ("test", [["python", "examples/manual.py"]]),
    "wheel": ("build", []),
    "bench": ("bench", [["python", "benchmarks/race.py"]]),
}


def run(tool: str, *arguments: str) -> None:
    if status := subprocess.call([TOOLS / tool, *arguments], cwd=ROOT):
        sys.exit(status)


def is_stale(name: str, *paths: Path) -> bool:
    """Whether these files have changed since `stamp` was last called under this name."""
    path = ENVIRONMENT / f"installed-{name}"
    return not path.exists() or path.read_text() != digest(paths)


def stamp(name: str, *paths: Path) -> None:
    (ENVIRONMENT / f"installed-{name}").write_text(digest(paths))


def digest(paths: tuple[Path, ...]) -> str:
    return sha256(b"".join(path.read_bytes() for path in paths)).hexdigest()


def install(group: str | None) -> None:
    """Install what is missing, and compile the loops again if one has changed."""
    settings = ROOT / "pyproject.toml"
    sources = settings, ROOT / "setup.py", *sorted(ROOT.glob("src/logitkit/kernels/*.py"))
    if not any(ENVIRONMENT.glob("installed-*")):
        # As `python -m venv` does, so that an environment which it made can be used.
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    if is_stale("logitkit", *sources):
        print(f"Compiling, and installing into {ENVIRONMENT} ...", file=sys.stderr)
        run("python", *PIP_INSTALL, "--editable", ".")
        stamp("logitkit", *sources)
    if group and is_stale(group, settings):
        run(
            "python", *PIP_INSTALL, *tomllib.loads(settings.read_text())["dependency-groups"][group]
        )
        stamp(group, settings)


def install_adelie() -> None:
    """This peer needs NumPy 1, so it lives apart. The race goes on without it if that fails."""
    home = ROOT / ".venv-adelie"
    if not home.exists():
        venv.create(home, with_pip=True)
        subprocess.call(
            [home / TOOLS.name / "python", "-m", "pip", "install", "-q", "adelie", "numpy<2"]
        )


def check_installs() -> None:
    """Each way to install gives a working package, on a path that has git and no compiler."""
    with tempfile.TemporaryDirectory() as folder:
        run("pyproject-build", "--quiet", "--outdir", folder)
        venv.create(folder, with_pip=True)
        python = Path(folder, TOOLS.name, "python")
        if os.name != "nt":
            python.with_name("git").symlink_to(shutil.which("git"))
        bare = os.environ | ({} if os.name == "nt" else {"PATH": str(python.parent)})
        [wheel], [archive] = Path(folder).glob("*.whl"), Path(folder).glob("*.tar.gz")
        for source in wheel, archive, f"git+{ROOT.as_uri()}":
            again = [] if source is wheel else ["--force-reinstall", "--no-deps"]
            for arguments in [*PIP_INSTALL, *again, source], [ROOT / "tests" / "installed.py"]:
                subprocess.check_call([python, *arguments], cwd=folder, env=bare)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    group, commands = TASKS[sys.argv[1]]
    install(group)
    if group == "bench":
        install_adelie()
    if sys.argv[1] == "wheel":
        check_installs()
    for command in commands:
        run(*command, *(sys.argv[2:] if command is commands[-1] else []))

"""Set up an environment in .venv, then run a task in it. Needs only Python 3.11 or later.

python dev.py demo          fit a model to generated data and show it
python dev.py test [ARGS]   run the tests
python dev.py lint          run ruff, mypy and import-linter
python dev.py docs          build the manual into site/
python dev.py wheel         build a wheel, install it elsewhere and use it there
python dev.py bench [ARGS]  race the peers
"""

import os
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

# Each task's dependency group and commands. Extra arguments go to the last command.
TASKS = {
    "demo": (None, [["python", "examples/demo.py"]]),
    "test": ("test", [["pytest"]]),
    "lint": (
        "lint",
        [["ruff", "check"], ["ruff", "format", "--check"], ["mypy"], ["lint-imports"]],
    ),
    "docs": ("docs", [["mkdocs", "build", "--strict"]]),
    "wheel": (None, []),
    "bench": ("bench", [["python", "benchmarks/race.py"]]),
}


def run(tool: str, *arguments: str) -> None:
    if status := subprocess.call([TOOLS / tool, *arguments], cwd=ROOT):
        sys.exit(status)


def install(group: str | None) -> None:
    settings = (ROOT / "pyproject.toml").read_bytes()
    stamp = ENVIRONMENT / f"installed-{group}-{sha256(settings).hexdigest()[:12]}"
    if stamp.exists():
        return
    print(f"Installing into {ENVIRONMENT} ...", file=sys.stderr)
    if not any(ENVIRONMENT.glob("installed-*")):
        venv.create(ENVIRONMENT, with_pip=True)
    extra = tomllib.loads(settings.decode())["dependency-groups"].get(group, [])
    run("python", "-m", "pip", "install", "--quiet", "--editable", ".", *extra)
    stamp.touch()


def install_adelie() -> None:
    """This peer needs NumPy 1, so it lives apart. The race goes on without it if that fails."""
    home = ROOT / ".venv-adelie"
    if not home.exists():
        venv.create(home, with_pip=True)
        subprocess.call(
            [home / TOOLS.name / "python", "-m", "pip", "install", "-q", "adelie", "numpy<2"]
        )


def check_wheel() -> None:
    with tempfile.TemporaryDirectory() as folder:
        run("python", "-m", "pip", "wheel", "--quiet", "--no-deps", "--wheel-dir", folder, ".")
        venv.create(folder, with_pip=True)
        python = Path(folder, TOOLS.name, "python")
        wheel = next(Path(folder).glob("*.whl"))
        subprocess.check_call([python, "-m", "pip", "install", "--quiet", wheel], cwd=folder)
        subprocess.check_call([python, ROOT / "tests" / "installed.py"], cwd=folder)


if __name__ == "__main__":
    if len(sys.argv) < 2 or sys.argv[1] not in TASKS:
        sys.exit(__doc__)
    group, commands = TASKS[sys.argv[1]]
    install(group)
    if group == "bench":
        install_adelie()
    if sys.argv[1] == "wheel":
        check_wheel()
    for command in commands:
        run(*command, *(sys.argv[2:] if command is commands[-1] else []))

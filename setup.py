"""Compiles the loops in src/logitkit/kernels, once for each instruction set of the target."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

from Cython.Build import cythonize
from setuptools import Extension, setup

KERNELS = Path("src/logitkit/kernels")
DIRECTIVES = {
    "language_level": 3,
    "boundscheck": False,
    "wraparound": False,
    "cdivision": True,
    "cpow": True,
    "initializedcheck": False,
    "auto_pickle": False,
    "infer_types": True,
}
MSVC = sys.platform == "win32"
# Sums may be reordered, so that they vectorise. -ffast-math would also assume away NaN.
MATH = "-fassociative-math -fno-signed-zeros -fno-trapping-math -fno-math-errno"
COMMON = "/O2" if MSVC else f"-O3 -g0 -fno-wrapv -ffp-contract=fast {MATH}"
X86_64 = {
    "avx2": "/arch:AVX2" if MSVC else "-march=x86-64-v3",
    "avx512": "/arch:AVX512" if MSVC else "-march=x86-64-v4 -mprefer-vector-width=512",
}


def joined_source() -> str:
    """All the loops as one module, in which one file's functions are inlined into another's."""
    texts: dict[str, str] = {}
    sibling = re.compile(r"^from logitkit\.kernels\.(\w+) import (?:\([^)]*\)|.*)$", re.MULTILINE)

    def add(name: str) -> None:
        text = (KERNELS / f"{name}.py").read_text("utf-8")
        for needed in sibling.findall(text):
            add(needed)
        texts.setdefault(name, sibling.sub("", text))

    for path in sorted(KERNELS.glob("[!_]*.py")):
        add(path.stem)
    return "\n".join(texts.values())


def extension(name: str, flags: str, source: str) -> Extension:
    path = Path("build", "kernels", f"{name}.py")
    path.parent.mkdir(parents=True, exist_ok=True)
    if not path.exists() or path.read_text("utf-8") != source:  # its age decides on a rebuild
        path.write_text(source, "utf-8")
    arguments = f"{COMMON} {flags}".split()
    if USE_ZIG:  # which spells processors with underscores
        arguments = [argument.replace("x86-64-", "x86_64_") for argument in arguments]
    return Extension(
        f"logitkit.kernels._built.{name}",
        [path.as_posix()],
        extra_compile_args=arguments,
        depends=["setup.py"],
    )


COMPILER = os.environ.get("CC") or sysconfig.get_config_var("CC") or "cc"
USE_ZIG = not MSVC and not shutil.which(COMPILER.split()[0])
if USE_ZIG:
    os.environ["CC"] = f'"{sys.executable}" -m ziglang cc'
    shared = "-bundle -undefined dynamic_lookup" if sys.platform == "darwin" else "-shared"
    os.environ["LDSHARED"] = f"{os.environ['CC']} {shared}"

IS_X86_64 = sysconfig.get_platform().endswith(("x86_64", "amd64"))
VARIANTS = {"baseline": ""} | (X86_64 if IS_X86_64 else {})
SOURCE = joined_source()
(KERNELS / "_built").mkdir(exist_ok=True)  # an editable install copies into it
setup(
    ext_modules=cythonize(
        [extension(name, flags, SOURCE) for name, flags in VARIANTS.items()],
        compiler_directives=DIRECTIVES,
    ),
    setup_requires=["ziglang>=0.13"] if USE_ZIG else [],
    options={"build_ext": {"parallel": os.cpu_count()}},
)

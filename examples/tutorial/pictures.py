"""What the tutorial's scripts share: their arguments, and saving a figure."""

import argparse
from pathlib import Path

from matplotlib.figure import Figure


def arguments(description: str, file: bool = False) -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=description)
    if file:
        parser.add_argument(
            "file", nargs="?", help="a table of your own, instead of generated data"
        )
    parser.add_argument("--pictures", type=Path, default=Path(), help="the folder for the picture")
    return parser.parse_args()


def panels(count: int) -> tuple[Figure, list]:
    figure = Figure((4.8 * count, 4.5), layout="constrained")
    return figure, list(figure.subplots(1, count, squeeze=False)[0])


def save(figure: Figure, folder: Path, name: str) -> None:
    figure.savefig(path := folder / f"{name}.png", dpi=80)
    print(f"\nThe picture is in {path}.")

"""Draw the race's table in docs/benchmarks.md: python benchmarks/chart.py"""

import re
from pathlib import Path

from logitkit.report.plots import style

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROW = re.compile(r"^\| ([\w-]+) \|(?:[^|]*\|){4} ([\d.]+)x \| \d+ MB", re.MULTILINE)

if __name__ == "__main__":
    names, figures = zip(*ROW.findall((DOCS / "benchmarks.md").read_text("utf-8")), strict=True)
    ratios = [float(figure) for figure in figures]
    names = [f"{name}: {figure}x" for name, figure in zip(names, figures, strict=True)]
    ax = style.axes(None, (7, 9.5))
    ax.barh(names, [own - 1 for own in ratios], 0.6, left=1, color=style.colour(0))
    ax.set(xscale="log", xlim=(0.8 * min(*ratios, 1), 1.2 * max(ratios)))
    ax.xaxis.set_major_formatter("{x:g}x")
    ax.invert_yaxis()
    style.finish(ax, "Speed against the fastest peer", "Its time divided by logitkit's", "")
    ax.figure.savefig(DOCS / "pictures" / "benchmarks.png", dpi=110)

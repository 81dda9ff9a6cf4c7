"""An evaluation as one HTML page that needs nothing else."""

import base64
import html
import io
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from sklearn.metrics import roc_curve

from pinose.offline.evaluation.metrics import reliability
from pinose.offline.evaluation.run import OURS, Result, tables

MISTAKES_SHOWN = 3
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 72rem; margin: 2rem auto; padding: 0 1rem; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; display: block; overflow-x: auto; }
th, td { text-align: left; padding: .25rem .75rem; border-bottom: 1px solid #ddd; vertical-align: top; }
img { max-width: 100%; }
"""


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    def row(tag: str, texts: Sequence[str]) -> str:
        return "<tr>" + "".join(f"<{tag}>{html.escape(text)}</{tag}>" for text in texts) + "</tr>\n"

    return f"<table>\n{row('th', header)}{''.join(row('td', cells) for cells in rows)}</table>"


def plot(results: Sequence[Result], draw: Callable[[Axes, list[Result]], None]) -> bytes:
    """A PNG with one panel for each dataset."""
    by_dataset: defaultdict[str, list[Result]] = defaultdict(list)
    for result in results:
        by_dataset[result.title].append(result)
    columns = min(4, len(by_dataset))
    rows = -(-len(by_dataset) // columns)
    figure = Figure(figsize=(3.2 * columns, 3.1 * rows), layout="constrained")
    for at, (name, own) in enumerate(by_dataset.items(), 1):
        axes = figure.add_subplot(rows, columns, at)
        axes.set_title(name, parse_math=False, fontsize=10)
        draw(axes, own)
    image = io.BytesIO()
    figure.savefig(image, format="png", dpi=90)
    return image.getvalue()


def _draw_roc(axes: Axes, results: list[Result]) -> None:
    axes.plot([0, 1], [0, 1], ":", color="grey")
    for result in results:
        alarms, caught, _ = roc_curve(~result.labels, -result.scores)
        style = {"color": "black", "linewidth": 2} if result.method == OURS else {"linewidth": 1}
        axes.plot(alarms, caught, label=result.method)[0].set(**style)
    axes.set(xlabel="true rows flagged", ylabel="false rows flagged")
    axes.legend(fontsize=7, loc="lower right")


def _draw_reliability(axes: Axes, results: list[Result]) -> None:
    said, seen, counts = zip(*reliability(results[0].labels, results[0].scores), strict=True)
    axes.plot([0, 1], [0, 1], ":", said, seen, "-", color="grey")
    axes.scatter(said, seen, s=np.array(counts) / sum(counts) * 400, color="black")
    axes.set(xlabel="factuality given", ylabel="share that is true")


def _draw_sweep(axes: Axes, results: list[Result]) -> None:
    layers = [int(result.method.split()[-1]) for result in results]
    low, auc, high = (
        np.array([getattr(result.quality, name) for result in results]) * 100 for name in ("auc_low", "auc", "auc_high")
    )
    axes.fill_between(layers, low, high, color="lightgrey")
    axes.plot(layers, auc, "o-", color="black")
    axes.set(xlabel="layer", ylabel="AUC", xticks=layers)


def _picture(title: str, results: Sequence[Result], draw: Callable[[Axes, list[Result]], None]) -> str:
    data = base64.b64encode(plot(results, draw)).decode()
    return f'<h2>{title}</h2>\n<img alt="{title}" src="data:image/png;base64,{data}">'


def _mistakes(result: Result) -> list[list[str]]:
    order = np.argsort(result.scores).tolist()
    doubted = [at for at in order if result.cases[at].label][:MISTAKES_SHOWN]
    believed = [at for at in reversed(order) if not result.cases[at].label][:MISTAKES_SHOWN]
    return [
        [result.title, str(case.label).lower(), f"{result.scores[at]:.2f}", case.question, case.text]
        for at in believed + doubted
        for case in [result.cases[at]]
    ]


def render(title: str, results: Sequence[Result], sweep: Sequence[Result]) -> str:
    # A set that was cut short for SelfCheckGPT would only repeat the whole one.
    ours = [result for result in results if result.method == OURS and ", first " not in result.title]
    no_sweep = "<h2>Layer sweep</h2>\n<p>Not run: <code>--layer-sweep</code> trains a probe at each layer.</p>"
    parts = [
        f'<!doctype html>\n<html lang="en">\n<meta charset="utf-8">\n<title>{html.escape(title)}</title>',
        f'<meta name="viewport" content="width=device-width">\n<style>{_STYLE}</style>\n<h1>{html.escape(title)}</h1>',
        "<p>Intervals resample whole questions. Best accuracy is at a threshold fitted to rows set aside. "
        "Recall is the share of false rows caught when 5% or 20% of true rows are flagged.</p>",
        *(f"<h2>{title}</h2>\n{_table(rows[0], rows[1:])}" for title, rows in tables(results).items()),
        _picture("ROC curves", results, _draw_roc),
        _picture("Reliability", ours, _draw_reliability),
        _picture("Layer sweep", sweep, _draw_sweep) if sweep else no_sweep,
        "<h2>Worst mistakes</h2>",
        _table(
            ("Set", "Label", "Factuality", "Question", "Response"),
            [row for result in ours for row in _mistakes(result)],
        ),
    ]
    return "\n".join(parts) + "\n</html>\n"

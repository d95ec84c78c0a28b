"""A sweep's figures. They are made without pyplot, so they touch no global state."""

from collections.abc import Iterator
from numbers import Real
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from amrkit_core.terminal import printable
from simulate.sweep.bound import BOUND
from simulate.sweep.reports.text import select, show, title
from simulate.sweep.results import Results, Row

# Okabe and Ito's colours, which stay apart under colour blindness; markers do so in print.
_COLOURS = ("#0072b2", "#e69f00", "#009e73", "#cc79a7", "#d55e00", "#56b4e9", "#8c7b00")
_MARKERS = "osD^vP<X"
_MOST_PANELS = 24


def figures(result: Results) -> Iterator[tuple[str, Figure]]:
    """Yield every figure with the stem of its file name."""
    yield "accuracy", accuracy_by_snr(result)
    for name in result.conditions[0]:
        values = [condition[name] for condition in result.conditions]
        if all(isinstance(value, Real) for value in values) and len(set(values)) > 1:
            yield f"accuracy-by-{name}", accuracy_by_setting(result, name)
    for place in range(min(len(result.conditions), _MOST_PANELS)):
        yield "confusion" + f"-{place + 1}" * (len(result.conditions) > 1), confusion(result, place)
    if any("history" in training for training in result.trainings):
        yield "search", convergence(result)


def accuracy_by_snr(result: Results) -> Figure:
    """Draw a panel for each condition: curves with their 95% intervals, under the bound."""
    summary, timings = result.summary(), result.timings()
    shown = result.conditions[:_MOST_PANELS]
    figure, panels = _panels(len(shown))
    for place, (axes, condition) in enumerate(zip(panels, shown, strict=True)):
        for timing in select(timings, **condition):
            name, seconds = timing["method"], timing["training_seconds"]
            cost = f"{seconds:.1f} s training, " * bool(seconds)
            cost = f" ({cost}{timing['frames_per_second']:,.0f} frames/s)"
            label = name + cost * (len(shown) == 1 and name != BOUND)
            rows = select(summary, method=name, **condition)[:-1]
            _curve(axes, result, rows, [row["snr_db"] for row in rows], label)
        _finish(axes, title(result, place), "SNR (dB)")
    return figure


def accuracy_by_setting(result: Results, name: str) -> Figure:
    """Draw accuracy over all SNRs against one swept setting, in evenly spaced steps."""
    pooled = select(result.summary(), snr_db="all")
    values = sorted({condition[name] for condition in result.conditions})
    others = [{k: v for k, v in c.items() if k != name} for c in result.conditions]
    others = [rest for k, rest in enumerate(others) if rest not in others[:k]][:_MOST_PANELS]
    figure, panels = _panels(len(others))
    for axes, rest in zip(panels, others, strict=True):
        for method in result.methods:
            if rows := sorted(select(pooled, method=method, **rest), key=lambda row: row[name]):
                _curve(axes, result, rows, [values.index(row[name]) for row in rows], method)
        axes.set_xticks(range(len(values)), map(show, values))
        varying = [k for k in rest if k != "channel" and any(o[k] != rest[k] for o in others)]
        heading = ", ".join([rest["channel"], *(f"{k} {show(rest[k])}" for k in varying)])
        _finish(axes, f"{heading}, all SNRs", name.replace("_", " "))
    return figure


def confusion(result: Results, place: int) -> Figure:
    """Draw each method's confusion matrix over all SNRs, in percent of the true class."""
    matrices = {name: result.confusion(name, place) for name in result.listed}
    matrices = {name: found for name, found in matrices.items() if found[2].any()}
    n_classes = len(result.known) + len(result.unknown)
    side = min(2 + 0.3 * n_classes, 12)
    figure, panels = _panels(max(1, len(matrices)), (side, side), share=False)
    for axes, (name, (truths, answers, counts)) in zip(panels, matrices.items(), strict=False):
        percent = 100 * counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
        axes.pcolormesh(percent, cmap="Blues", vmin=0, vmax=100)
        for row, column in np.argwhere((percent >= 0.5) & (n_classes <= 32)):
            value = percent[row, column]
            style: dict[str, Any] = {"ha": "center", "va": "center", "size": 8, "in_layout": False}
            axes.text(
                column + 0.5, row + 0.5, f"{value:.0f}", c="w" if value > 55 else "k", **style
            )
        slant: dict[str, Any] = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"}
        axes.set_xticks(np.arange(len(answers)) + 0.5, map(_plain, answers), size=8, **slant)
        axes.set_yticks(np.arange(len(truths)) + 0.5, map(_plain, truths), size=8)
        axes.set(title=_plain(name), xlabel="answer", ylabel="sent", ylim=(len(truths), 0))
    figure.suptitle(f"{title(result, place)}: % of frames sent, all SNRs", size=10, wrap=True)
    return figure


def convergence(result: Results) -> Figure:
    """Draw the best and mean fitness of each genetic search, a panel for each method."""
    searches = [training for training in result.trainings if "history" in training]
    names = list(dict.fromkeys(training["method"] for training in searches))
    figure, panels = _panels(len(names), (4.5, 3.2), share=False)
    for axes, name in zip(panels, names, strict=True):
        for k, training in enumerate(select(searches, method=name)):
            for key, colour in (("mean", _COLOURS[1]), ("best", _COLOURS[0])):
                axes.plot(training["history"].get(key, []), c=colour, label=None if k else key)
        axes.set(title=_plain(name), xlabel="generation", ylabel="fitness (−log10 overlap)")
        axes.grid(alpha=0.3)
        axes.legend(loc="lower right")
    return figure


def _panels(
    count: int, size: tuple[float, float] | None = None, share: bool = True
) -> tuple[Figure, list[Axes]]:
    width, height = size or ((7, 4.5) if count == 1 else (4.2, 3.4))
    n_columns = count if count <= 3 else 2 if count == 4 else 3 if count in (5, 6, 9) else 4
    n_rows = -(-count // n_columns)
    figure = Figure((width * n_columns, height * n_rows), layout="constrained")
    panels = list(figure.subplots(n_rows, n_columns, squeeze=False, sharey=share).flat)
    for spare in panels[count:]:
        spare.remove()
    return figure, panels[:count]


def _curve(axes: Axes, result: Results, rows: list[Row], x: list[float], label: str) -> None:
    k = result.methods.index(rows[0]["method"])
    style: dict[str, Any] = {
        "c": _COLOURS[k % len(_COLOURS)],
        "marker": _MARKERS[k % len(_MARKERS)],
    }
    if rows[0]["method"] == BOUND:
        style = {"c": "black", "linestyle": "--", "marker": "_"}
    y, low, high = ([100 * row[key] for row in rows] for key in ("accuracy", "ci_low", "ci_high"))
    places = np.nan_to_num(x)  # a data set need not state its SNR
    axes.plot(places, y, markersize=4, label=" " + _plain(label), **style)
    axes.fill_between(places, low, high, color=style["c"], alpha=0.15, linewidth=0)
    axes.vlines(places, low, high, color=style["c"], linewidth=0.8)


def _finish(axes: Axes, heading: str, x_label: str) -> None:
    axes.set_title(heading, size=10)
    axes.set(xlabel=x_label, ylabel="accuracy (%)")
    axes.grid(alpha=0.3)
    axes.legend(fontsize=8, loc="best")


def _plain(text: str) -> str:
    """Keep a user's label from being read as mathematics."""
    return printable(text).replace("$", r"\$")

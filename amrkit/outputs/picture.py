"""The picture of a recording: its labelled spectrogram, and a close-up of each emitter."""

import io
import warnings
from typing import Any

import numpy as np
from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.collections import PatchCollection
from matplotlib.figure import Figure
from matplotlib.patches import Rectangle
from matplotlib.ticker import MaxNLocator
from numpy.typing import NDArray

from amrkit.receiver.signals import Signal
from amrkit.recordings import Recording

from .spectrogram import Spectrogram
from .text import answer, prefix_for, quantity, without_samples

MAX_BOXES = 5000
MAX_CLOSE_UPS = 12
MAX_LABELS = 40
_PER_ROW = 6
_MAX_POINTS = 3000
_COLORS = ("#ff7f0e", "#2ca9e1", "#3cb44b", "#f0467d", "#b07cf0", "#d4b400", "#17becf", "#c08a6a")
_STYLE: dict[Any, Any] = {"text.parse_math": False, "text.usetex": False, "font.size": 9}


class Picture:
    """Gathers samples and signals in bounded memory, then draws them."""

    def __init__(self, recording: Recording) -> None:
        self.spectrogram = Spectrogram()
        self._recording = recording
        self._n_signals = 0
        self._boxes: list[Signal] = []
        self._best: dict[tuple[int, str], Signal] = {}

    def add(self, signal: Signal) -> None:
        """Take a signal. Its samples are kept only if it is its emitter's best so far."""
        self._n_signals += 1
        if len(self._boxes) < MAX_BOXES:
            self._boxes.append(without_samples(signal))
        key = (signal.emitter, answer(signal))
        self._best[key] = max(self._best.get(key, signal), signal, key=_merit)
        if len(self._best) > MAX_LABELS:
            del self._best[min(self._best, key=lambda key: _merit(self._best[key]))]

    def draw(self, title: str) -> Figure:
        """Return the figure."""
        labelled = [self._best[key] for key in sorted(self._best)]
        clearest = sorted(labelled, key=_merit)[-MAX_CLOSE_UPS:]
        shown = [signal for signal in labelled if signal in clearest]
        n_rows = -(-len(shown) // _PER_ROW)
        with rc_context(_STYLE):
            figure = Figure(figsize=(12, 4.8 + 2.4 * n_rows), dpi=110, layout="constrained")
            top, *rows = figure.subfigures(
                1 + n_rows, squeeze=False, height_ratios=[2] + [1] * n_rows
            ).flat
            axes = top.add_subplot()
            axes.set_title(title if len(title) < 130 else f"...{title[-127:]}", loc="left")
            self._draw_overview(axes, labelled)
            for index, row in enumerate(rows):
                signals = shown[index * _PER_ROW : (index + 1) * _PER_ROW]
                for column, signal in enumerate(signals, 1):
                    panel = row.add_subplot(1, max(4, min(len(shown), _PER_ROW)), column)
                    _draw_close_up(panel, signal, self._recording.sample_rate)
            limits = []
            if self._n_signals > MAX_BOXES:
                limits.append(f"Boxes mark the first {MAX_BOXES:,} of {self._n_signals:,} signals.")
            if len(labelled) > len(shown):
                limits.append(f"Close-ups show the {MAX_CLOSE_UPS} clearest emitters.")
            if limits:
                figure.supxlabel(" ".join(limits), fontsize=9)
        return figure

    def png(self, title: str, metadata: dict[str, str]) -> bytes:
        """Return the figure as a PNG file with text `metadata`."""
        file = io.BytesIO()
        with rc_context(_STYLE), warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph .* missing")
            self.draw(title).savefig(file, format="png", metadata=metadata)
        return file.getvalue()

    def _draw_overview(self, axes: Axes, labelled: list[Signal]) -> None:
        level_db, (start, end, low, high) = self.spectrogram.finish()
        rate, first = self._recording.sample_rate, self._recording.first_sample
        start, end = first + start, first + end
        x_scale, y_scale, center = 1.0, 1.0, 0.0
        axes.set(xlabel="sample", ylabel="frequency (cycles per sample)")
        if rate:
            retuned = {c for _, c in self._recording.retunings} - {self._recording.center_frequency}
            hertz = 0 if retuned else self._recording.center_frequency or 0
            seconds, time_prefix = prefix_for(min(end / rate, 1))
            multiple, prefix = prefix_for(min(abs(hertz) + rate / 2, 1e6))
            x_scale, y_scale, center = 1 / rate / seconds, rate / multiple, hertz / multiple
            kind = "frequency" if hertz or self._recording.is_real else "offset"
            axes.set(xlabel=f"time ({time_prefix}s)", ylabel=f"{kind} ({prefix}Hz)")

        audible = level_db[level_db > level_db.max() - 120]
        floor, peak = np.percentile(audible, 15), audible.max()
        image = axes.imshow(
            level_db,
            extent=(
                start * x_scale,
                end * x_scale,
                center + low * y_scale,
                center + high * y_scale,
            ),
            origin="lower",
            aspect="auto",
            cmap="bone",
            vmin=max(floor, peak - 80),
            vmax=max(peak, floor + 25),
        )
        axes.figure.colorbar(image, ax=axes, label="level (dBFS)", pad=0.01, aspect=35)
        axes.set_xlim(first * x_scale, (start - first + end) * x_scale)
        axes.set_ylim(center + (0 if self._recording.is_real else low) * y_scale, None)
        axes.set_facecolor("black")
        axes.ticklabel_format(useOffset=False)

        def box(signal: Signal) -> Rectangle:
            corner = center + (signal.offset - signal.bandwidth / 2) * y_scale
            size = signal.n_samples * x_scale, signal.bandwidth * y_scale
            return Rectangle((signal.start_sample * x_scale, corner), *size)

        colors = [_color(signal) for signal in self._boxes]
        outlines = PatchCollection(map(box, self._boxes), facecolor="none", edgecolor=colors)
        axes.add_collection(outlines, autolim=False)
        taken: list[tuple[float, float]] = []
        for signal in labelled:
            _label(axes, signal, box(signal), taken)


def _merit(signal: Signal) -> float:
    """Rank signals by how well a close-up will show them: their SNR, and their symbols."""
    return signal.snr_db + 10 * float(np.log10(1 + min(signal.n_samples * signal.bandwidth, 1000)))


def _color(signal: Signal) -> str:
    return _COLORS[signal.emitter % len(_COLORS)]


def _name(signal: Signal) -> str:
    name = answer(signal)
    return f"{signal.emitter}: {name if len(name) <= 24 else name[:21] + '...'}"


def _label(axes: Axes, signal: Signal, box: Rectangle, taken: list[tuple[float, float]]) -> None:
    """Write a name over its box, inside the axes, and clear of the places already `taken`."""
    width, height = 0.008 * len(_name(signal)), 0.045  # as fractions of the axes
    x, y = axes.transLimits.transform((box.get_x(), box.get_y() + box.get_height()))
    x, y = float(np.clip(x, 0.004, 1 - width)), float(np.clip(y + 0.01, 0, 1 - height))
    step = height if y < 0.5 else -height
    while any(abs(x - u) < max(width, 0.08) and abs(y - v) < 0.9 * height for u, v in taken):
        y += step
    taken.append((x, y))
    axes.text(
        x,
        y,
        _name(signal),
        transform=axes.transAxes,
        color=_color(signal),
        fontweight="bold",
        va="bottom",
        bbox={"facecolor": "black", "alpha": 0.75, "linewidth": 0, "pad": 1},
        in_layout=False,
    )


def _draw_close_up(axes: Axes, signal: Signal, sample_rate: float | None) -> None:
    """Draw a constellation if there are symbols, else a histogram of envelope or frequency."""
    facts = [f"SNR {signal.snr_db:.0f} dB"]
    if period := signal.samples_per_symbol:
        facts.append(
            quantity(sample_rate / period, "Bd") if sample_rate else f"{period:.4g} samp/sym"
        )
    sure = f" ({signal.confidence:.0%})" if signal.confidence else ""
    axes.set_title(f"{_name(signal)}{sure}\n{', '.join(facts)}", fontsize=9)
    axes.set_box_aspect(1)
    axes.set_yticks([])
    axes.xaxis.set_major_locator(MaxNLocator(4, symmetric=True))
    color = _color(signal)
    if signal.symbols is not None and len(signal.symbols):
        symbols = signal.symbols[:_MAX_POINTS]
        reach = 1.3 * float(np.percentile(np.abs(symbols), 99)) or 1
        size = float(np.clip(2000 / len(symbols), 2, 14))
        axes.scatter(symbols.real, symbols.imag, s=size, color=color, alpha=0.6, linewidths=0)
        axes.set(xlim=(-reach, reach), ylim=(-reach, reach), xticks=[], xlabel="constellation")
    elif signal.baseband is None or len(signal.baseband) < 8:
        axes.set(xticks=[], xlabel="too short to show")
    elif signal.family == "ASK" or signal.modulation == "AM-DSB":
        axes.hist(np.abs(signal.baseband), bins=60, color=color, histtype="stepfilled")
        axes.set(xlim=(0, None), xticks=[0], xlabel="envelope")
    else:
        frequency, weights = _instantaneous_frequency(signal.baseband, period, signal.baseband_rate)
        frequency *= signal.baseband_rate * (sample_rate or 1)
        reach = max(0.6 * signal.bandwidth * (sample_rate or 1), 1e-9)
        multiple, prefix = prefix_for(reach) if sample_rate else (1.0, "")
        edges = np.linspace(-reach, reach, 81) / multiple
        axes.hist(
            frequency / multiple,
            edges.tolist(),
            weights=weights,
            color=color,
            histtype="stepfilled",
        )
        axes.set_xlabel(f"frequency ({prefix}Hz)" if sample_rate else "cycles per sample")


def _instantaneous_frequency(
    baseband: NDArray[Any], samples_per_symbol: float | None, baseband_rate: float
) -> tuple[NDArray[Any], NDArray[Any]]:
    """Return cycles per sample of `baseband`, averaged over half a symbol, and their weights."""
    length = int(np.clip((samples_per_symbol or 0) * baseband_rate / 2, 1, len(baseband) // 4))
    turns = np.convolve(baseband[1:] * baseband[:-1].conj(), np.ones(length), "valid")
    return np.angle(turns) / (2 * np.pi), np.abs(turns)

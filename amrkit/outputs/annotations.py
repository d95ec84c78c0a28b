"""Writing signals into SigMF metadata, beside whatever the user has there."""

import json
import os
import uuid
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from amrkit.receiver.signals import Signal
from amrkit.recordings import Recording
from amrkit.recordings.archive import Archive
from amrkit.recordings.recording import Layout
from amrkit.recordings.sigmf import DATA, META, Metadata, is_archive
from amrkit_core.faults import reading
from amrkit_core.files import atomic_write

from .text import quantity

GENERATOR = "amrkit"
_DESCRIPTION = "Written by amrkit classify --annotate"
_NAMESPACE = uuid.uuid5(uuid.NAMESPACE_OID, GENERATOR)
_BOX = ("core:sample_start", "core:sample_count", "core:freq_lower_edge", "core:freq_upper_edge")


@dataclass(frozen=True)
class Annotator:
    """Where the annotations of one recording go.

    Attributes
    ----------
    path : Path
        Its metadata or archive or, if it has neither, its samples.
    sample_rate : float or None
    companion : Metadata or None
        What describes it, if it has no metadata of its own.
    """

    path: Path
    sample_rate: float | None
    companion: Metadata | None = None

    @classmethod
    def of(cls, recording: Recording) -> "Annotator":
        """Return the annotator of `recording`, or say at once why it cannot have one."""
        if path := recording.metadata_path:
            with reading(recording.name):
                Metadata.load(path).segments("annotations")
                if not path.stat().st_mode & 0o222:  # replacing it would ignore its permissions
                    raise ValueError("it is read-only, so it cannot be annotated")
            return cls(path, recording.sample_rate)
        layout = recording.layout
        if layout is None or layout.encoding.datatype is None:
            raise ValueError(
                f"{recording.name}: SigMF cannot describe these samples, so they cannot be "
                "annotated; that takes a file of interleaved 8, 16 or 32-bit integers or of floats"
            )
        return cls(layout.path, recording.sample_rate, _describe(recording, layout))

    def write(self, signals: Iterable[Signal]) -> Path:
        """Replace the annotations of earlier runs by those of `signals`. Return the file.

        An annotation that the user wrote or changed stays, and no other is put on its box.
        """
        path, metadata = self._current()
        with reading(path):
            before = metadata.to_bytes()
            self._merge(metadata, signals)
            contents = metadata.to_bytes()
        if contents == before and path.exists() and not self.companion:
            return path
        with atomic_write(path) as draft:
            if is_archive(path):
                with Archive(path) as archive:
                    archive.copy_to(draft, archive.metadata_name(), contents)
            else:
                draft.write_bytes(contents)
        return path

    def _current(self) -> tuple[Path, Metadata]:
        """Return the file to write, and the metadata to start from."""
        if self.companion is None:
            with reading(self.path):
                return self.path, Metadata.load(self.path)
        short, long = self.path.with_suffix(META), Path(f"{self.path}{META}")
        for path in (long, short):
            if metadata := _metadata_of(self.path, path):
                if metadata.fields.get("core:description") == _DESCRIPTION:
                    _update(metadata, self.companion)
                return path, metadata
        for path in (short, long):
            other_data = path.with_suffix(DATA)
            if not os.path.lexists(path) and (other_data == self.path or not other_data.exists()):
                return path, self.companion
        raise ValueError(f"{long} belongs to another recording; move it to annotate {self.path}")

    def _merge(self, metadata: Metadata, signals: Iterable[Signal]) -> None:
        if self.sample_rate and not metadata.tuning()["sample_rate"]:
            metadata.fields["core:sample_rate"] = self.sample_rate
        # Edges follow the metadata's own rate and centre, by which viewers will draw them.
        described = Recording(lambda: iter(()), 0, False, **metadata.tuning())
        kept = [item for item in metadata.segments("annotations") if not _is_untouched(item)]
        taken = {_box(item) for item in kept if item.get("core:generator") == GENERATOR}
        new = (_annotation(signal, described, metadata.offset) for signal in signals)
        metadata.document["annotations"] = kept + [item for item in new if _box(item) not in taken]
        metadata.document["annotations"] = metadata.segments("annotations")
        metadata.document.setdefault("captures", [])


def _describe(recording: Recording, layout: Layout) -> Metadata:
    """Return metadata that points into a file of another format."""
    captures: list[dict[str, Any]] = []
    position = sample = 0
    for offset, length in layout.spans:
        captures.append({"core:sample_start": sample})
        if recording.center_frequency is not None:
            captures[-1]["core:frequency"] = recording.center_frequency
        if offset > position:
            captures[-1]["core:header_bytes"] = offset - position
        count = length // layout.encoding.sample_bytes
        position, sample = offset + count * layout.encoding.sample_bytes, sample + count
    fields: dict[str, Any] = {
        "core:version": "1.2.0",
        "core:description": _DESCRIPTION,
        "core:dataset": layout.path.name,
        "core:datatype": layout.encoding.datatype,
        "core:num_channels": layout.encoding.n_channels,
        "core:trailing_bytes": layout.path.stat().st_size - position,
    }
    if recording.sample_rate:
        fields["core:sample_rate"] = recording.sample_rate
    return Metadata({"global": fields, "captures": captures, "annotations": []})


def _update(metadata: Metadata, fresh: Metadata) -> None:
    """Correct an earlier run's description, whose --format or --sample-rate may have been wrong."""
    metadata.fields.update(fresh.fields)
    captures = metadata.segments("captures")
    if len(captures) == len(fresh.document["captures"]):
        for capture, facts in zip(captures, fresh.document["captures"], strict=True):
            capture.update(facts)


def _metadata_of(data: Path, path: Path) -> Metadata | None:
    """Return the metadata at `path` if it can be read and describes `data`."""
    try:
        metadata = Metadata.load(path)
    except (OSError, ValueError):
        return None
    return metadata if metadata.fields.get("core:dataset") == data.name else None


def _annotation(signal: Signal, described: Recording, first_index: int) -> dict[str, Any]:
    item: dict[str, Any] = {
        "core:sample_start": first_index + signal.start_sample,
        "core:sample_count": signal.n_samples,
    }
    facts = [f"family {signal.family}"] if signal.family else []
    facts += [f"emitter {signal.emitter}", f"confidence {signal.confidence:.0%}"]
    facts.append(f"SNR {signal.snr_db:.1f} dB")
    if rate := described.sample_rate:
        center = described.center_at(signal.start_sample) or 0
        for key, side in zip(_BOX[2:], (-0.5, 0.5), strict=True):
            item[key] = round(center + (signal.offset + side * signal.bandwidth) * rate, 3)
    if period := signal.samples_per_symbol:
        facts.append(quantity(rate / period, "Bd") if rate else f"{period:.4g} samples per symbol")
    item |= {
        "core:label": signal.modulation,
        "core:comment": f"Model-labelled: {', '.join(facts)}",
        "core:generator": GENERATOR,
    }
    return item | {"core:uuid": _fingerprint(item)}


def _fingerprint(item: dict[str, Any]) -> str:
    """Return a UUID of the contents, which survives 5.0 being saved again as 5."""
    contents = {
        key: int(value) if isinstance(value, float) and value.is_integer() else value
        for key, value in item.items()
        if key != "core:uuid"
    }
    return str(uuid.uuid5(_NAMESPACE, json.dumps(contents, sort_keys=True)))


def _is_untouched(item: dict[str, Any]) -> bool:
    return item.get("core:uuid") == _fingerprint(item)


def _box(item: dict[str, Any]) -> str:
    return _fingerprint({key: item.get(key) for key in _BOX})

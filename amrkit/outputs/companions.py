"""SigMF metadata for a file of another format, which the user may go on to correct."""

import hashlib
import json
import os
from pathlib import Path
from typing import Any

from amrkit.recordings.recording import Layout, Recording
from amrkit.recordings.sigmf import DATA, Metadata, companion_names, find_companion

_DESCRIPTION = "Written by amrkit classify --annotate"


def describe(recording: Recording, layout: Layout) -> Metadata:
    """Return metadata that points into the file, and whose description seals its contents."""
    encoding = layout.encoding
    captures: list[dict[str, Any]] = []
    position = sample = 0
    for offset, length in layout.spans:
        captures.append({"core:sample_start": sample})
        if (center := recording.center_at(sample)) is not None:
            captures[-1]["core:frequency"] = center
        if offset > position:
            captures[-1]["core:header_bytes"] = offset - position
        count = length // encoding.sample_bytes
        position, sample = offset + count * encoding.sample_bytes, sample + count
    # Viewers show two real channels as one real signal, so I and Q are one complex channel.
    is_iq = recording.is_stereo and not recording.is_real
    fields: dict[str, Any] = {
        "core:version": "1.2.0",
        "core:dataset": layout.path.name,
        "core:datatype": f"c{str(encoding.datatype)[1:]}" if is_iq else encoding.datatype,
        "core:num_channels": 1 if is_iq else encoding.n_channels,
        "core:trailing_bytes": layout.path.stat().st_size - position,
    }
    if recording.sample_rate:
        fields["core:sample_rate"] = recording.sample_rate
    metadata = Metadata({"global": fields, "captures": captures, "annotations": []})
    fields["core:description"] = _seal(metadata)
    return metadata


def current(data: Path, fresh: Metadata) -> tuple[Path, Metadata]:
    """Return the companion of `data` and its contents, brought up to date with `fresh`.

    What amrkit wrote is replaced, since its options may have been wrong. Once the user has
    changed any of it, it is theirs.
    """
    if path := find_companion(data):
        metadata = Metadata.load(path)
        if metadata.fields.get("core:description") == _seal(metadata):
            metadata.fields.update(fresh.fields)
            metadata.document["captures"] = fresh.document["captures"]
        elif (ours := fresh.encoding(None)).component != metadata.encoding(None).component:
            raise ValueError(
                f"{path} gives the format {metadata.fields['core:datatype']}, not {ours.datatype}; "
                "correct or delete it to annotate"
            )
        elif ours.sample_bytes == metadata.encoding(None).sample_bytes:
            metadata.fields.update(
                {k: fresh.fields[k] for k in ("core:datatype", "core:num_channels")}
            )
        return path, metadata
    for path in companion_names(data):
        other_data = path.with_suffix(DATA)
        if not os.path.lexists(path) and (other_data == data or not other_data.exists()):
            return path, fresh
    raise ValueError(f"{path} belongs to another recording; move it to annotate {data}")


def canonical_json(value: Any) -> str:
    """Return JSON of `value` that survives 5.0 being saved again as 5, and keys being sorted."""
    whole = json.loads(json.dumps(value), parse_float=lambda text: _whole(float(text)))
    return json.dumps(whole, sort_keys=True)


def _whole(number: float) -> float:
    return int(number) if number.is_integer() else number


def _seal(metadata: Metadata) -> str:
    keys = ("core:datatype", "core:num_channels", "core:sample_rate")
    facts = canonical_json([*map(metadata.fields.get, keys), metadata.document.get("captures")])
    return f"{_DESCRIPTION} ({hashlib.sha256(facts.encode()).hexdigest()[:8]})"

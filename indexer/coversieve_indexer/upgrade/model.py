"""Decides what becomes of a catalog's model and calibration."""

import io
import os
from dataclasses import replace
from pathlib import Path

import numpy as np
from pydantic import BaseModel
from xxhash import xxh3_64_hexdigest

from coversieve.models.codebook import Codebook
from coversieve.models.descriptor import Descriptor
from coversieve.models.model import DESCRIPTOR_VERSION, MODEL_VERSION, Model, part_of
from coversieve.store.files import map_verified
from coversieve_indexer.write.writer import SegmentWriter

KEPT_FOLDER = "kept"
_DESCRIPTOR_VERSIONS = {1: 0, 2: 1}
"""By format, for those that did not record it."""
_SHIPPED = {"6f9115fc6454628b"}
"""Hashes of the last layer of each descriptor that once shipped. Any other was fine-tuned."""


class KeptAside(BaseModel):
    what: str
    file: str
    redo: str
    """The command that makes it anew."""


def renew_model(writer: SegmentWriter) -> tuple[bool, list[KeptAside]]:
    """The codebook always stays. Returns whether the descriptor does, and what had to go."""
    manifest, kept = writer.manifest, []
    if manifest.model is None:
        return True, []
    arrays = map_verified(writer.folder, manifest.model)
    if arrays.get("version") == MODEL_VERSION:
        return True, []
    model, weights = (
        replace(Model.bundled(), codebook=Codebook(arrays["codebook"])),
        part_of(arrays, "descriptor"),
    )
    if (
        arrays.get("descriptor_version", _DESCRIPTOR_VERSIONS.get(manifest.format))
        == DESCRIPTOR_VERSION
    ):
        writer.set_model(replace(model, descriptor=Descriptor(weights)))
        calibration = manifest.calibration
        # One that was stale stays so.
        if calibration and calibration.model == manifest.model.short_name:
            renamed = calibration.model_copy(update={"model": writer.model.file.short_name})
            writer.amend(calibration=renamed)
        return True, []

    writer.set_model(model)
    if xxh3_64_hexdigest(weights["projection"].tobytes()) not in _SHIPPED:
        np.savez(content := io.BytesIO(), allow_pickle=False, **weights)
        file = _keep(writer, "descriptor.npz", content.getvalue())
        redo = "coversieve train --labels FILE"
        kept.append(KeptAside(what="fine-tuned descriptor", file=str(file), redo=redo))
    if manifest.calibration:
        file = _keep(writer, "calibration.json", manifest.calibration.model_dump_json().encode())
        redo = "coversieve evaluate --labels FILE --calibrate"
        kept.append(KeptAside(what="calibration", file=str(file), redo=redo))
        writer.amend(calibration=None)
    return False, kept


def _keep(writer: SegmentWriter, name: str, content: bytes) -> Path:
    """Until the commit the catalog has it too, so a run that was killed just writes it again."""
    path = writer.folder / KEPT_FOLDER / f"version-{writer.manifest.version}-{name}"
    path.parent.mkdir(exist_ok=True)
    with path.open("wb") as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())
    return path

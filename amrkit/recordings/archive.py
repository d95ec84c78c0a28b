"""SigMF archives: tar, compressed or not, and zip. Nothing is unpacked to disk."""

import copy
import io
import shutil
import tarfile
import zipfile
from pathlib import Path, PurePosixPath
from typing import IO, Any, Self

ARCHIVE_SUFFIXES = (".sigmf", ".sigmf.gz", ".sigmf.xz", ".sigmf.zip", ".sigmf.tar")
_COMPRESSIONS = {b"\x1f\x8b": "gz", b"\xfd7": "xz"}
_MAX_HEADER_BYTES = 1 << 20


class _Member(tarfile.TarInfo):
    """A member whose extended header, which tarfile reads whole, is of a sane size."""

    def _proc_member(self, archive: tarfile.TarFile) -> Any:
        if not self.isreg() and self.size > _MAX_HEADER_BYTES:
            raise ValueError("the archive is damaged: a header in it is too long")
        return super()._proc_member(archive)  # type: ignore[misc]


class Archive:
    """The files in an archive, for use in a ``with`` block.

    Attributes
    ----------
    sizes : dict
        Bytes by member name.
    """

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._magic = file.read(4)
        self._archive: zipfile.ZipFile | tarfile.TarFile
        if self._magic == b"PK\x03\x04":
            self._archive = zipfile.ZipFile(path)
            self.sizes = {member.filename: member.file_size for member in self._archive.infolist()}
            return
        try:
            self._archive = tarfile.open(path, tarinfo=_Member)  # noqa: SIM115
        except tarfile.ReadError:
            raise ValueError("it is not a SigMF archive: neither tar nor zip") from None
        try:
            self.sizes = {m.name: m.size for m in self._archive if m.isreg() and not m.issparse()}
        except BaseException:
            self._archive.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self._archive.close()

    def metadata_name(self) -> str:
        """Return the name of the one metadata file. macOS's "._" companions do not count."""
        names = [
            name
            for name in self.sizes
            if name.lower().endswith(".sigmf-meta") and PurePosixPath(name).name[:2] != "._"
        ]
        if not names:
            raise ValueError("the archive holds no .sigmf-meta file")
        if len(names) > 1:
            raise ValueError(
                f"the archive holds {len(names)} recordings; unpack it and give their names"
            )
        return names[0]

    def open(self, name: str) -> IO[bytes]:
        """Open a member for reading."""
        if isinstance(self._archive, zipfile.ZipFile):
            return self._archive.open(name)
        member = self._archive.extractfile(name)
        assert member is not None  # only regular files are listed
        return member

    def copy_to(self, target: Path, name: str, contents: bytes) -> None:
        """Write an archive of the same kind, in which member `name` has new `contents`."""
        if isinstance(self._archive, zipfile.ZipFile):
            with zipfile.ZipFile(target, "w") as new_zip:
                for entry in self._archive.infolist():
                    changed = entry.filename == name
                    with (
                        io.BytesIO(contents) if changed else self._archive.open(entry) as source,
                        new_zip.open(copy.copy(entry), "w") as sink,
                    ):
                        shutil.copyfileobj(source, sink)
            return
        mode: Any = f"w:{_COMPRESSIONS.get(self._magic[:2], '')}"
        with tarfile.open(target, mode) as new_tar:
            for member in self._archive:
                if member.name == name:
                    resized = copy.copy(member)
                    resized.size, resized.pax_headers = len(contents), {}
                    new_tar.addfile(resized, io.BytesIO(contents))
                else:
                    data = self._archive.extractfile(member) if member.isreg() else None
                    new_tar.addfile(member, data)

"""Finds the files of the sources, and the ID that each path gives."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from coversieve.errors import InputError
from coversieve.formats import is_audio, may_hold_music
from coversieve.store.manifest import Source
from coversieve.track import normalize_id

# Resource forks, bins and repositories. Other names may start with a dot, as songs' names do.
_NEVER_MUSIC = ("._", ".Trash", ".git", "__MACOSX", "$RECYCLE.BIN")


class Found(NamedTuple):
    path: str
    source: Source
    asked_for: bool = False
    """Named by the user, so that holding no chroma is a failure."""

    def path_id(self) -> str:
        """The ID of a file that has none of its own, before the source's name."""
        below = self.path[len(self.source.root) :].lstrip(os.sep)
        stem, suffix = os.path.splitext(below)  # noqa: PTH122
        return below if is_audio(suffix) else stem

    def full_id(self, own_id: str = "") -> str:
        name = own_id.replace("\0", "") or self.path_id()
        prefixed = f"{self.source.name}/{name}" if self.source.name else name
        return normalize_id(printable(prefixed))


def printable(text: str) -> str:
    """Spell out the bytes of a file name that are not UTF-8."""
    return text.encode(errors="surrogateescape").decode(errors="backslashreplace")


def is_within(path: str, folder: str) -> bool:
    return path == folder or path.startswith(folder.rstrip(os.sep) + os.sep)


@dataclass
class Walk:
    """What one pass over the sources met, apart from the files worth opening."""

    other_files: int = 0
    unreadable: dict[str, str] = field(default_factory=dict)
    """Folders and links that could not be followed, with the cause."""
    links: set[str] = field(default_factory=set)
    """The links that were followed to folders outside the sources."""


class Sources:
    """The files and folders of one run, among the folders that the catalog already knows."""

    def __init__(
        self, given: dict[Path, str | None], known: Sequence[Source], catalog: Path
    ) -> None:
        self._known = {source.root: source for source in known}
        self._catalog = str(catalog.resolve())
        self.folders = sorted(str(path) for path in given if path.is_dir())
        for folder in self.folders:
            name = given[Path(folder)]
            if name is not None or self.owner(folder) is None:
                self._known[folder] = Source(root=folder, name=name or "")
        self._files = [
            Found(str(path), self._source_of_file(path, name), asked_for=True)
            for path, name in given.items()
            if str(path) not in self.folders
        ]

    @property
    def known(self) -> tuple[Source, ...]:
        return tuple(self._known.values())

    def owner(self, path: str) -> Source | None:
        """The innermost known folder that holds a path."""
        while path not in self._known:
            path, inner = os.path.dirname(path), path  # noqa: PTH120
            if path == inner:
                return None
        return self._known[path]

    def _source_of_file(self, path: Path, name: str | None) -> Source:
        owner = self.owner(str(path)) if name is None else None
        return owner or Source(root=str(path.parent), name=name or "")

    def walk(self, walk: Walk) -> Iterator[Found]:
        """Every file worth opening, once, in a fixed order."""
        yield from self._files
        # Each of these is dealt with on its own, so no walk enters it from outside.
        visited = {self._catalog, *self.folders, *(file.path for file in self._files)}
        for folder in self.folders:
            owner = self.owner(folder)
            assert owner is not None
            yield from self._walk_folder(folder, owner, visited, walk)

    def _walk_folder(
        self, folder: str, source: Source, visited: set[str], walk: Walk
    ) -> Iterator[Found]:
        try:
            with os.scandir(folder) as listing:
                names = sorted(
                    (entry.name, entry.is_file(follow_symlinks=False)) for entry in listing
                )
        except OSError as error:
            walk.unreadable[folder] = f"The folder cannot be read: {error.strerror}."
            return
        for name, is_plain_file in names:
            path = f"{folder.rstrip(os.sep)}{os.sep}{name}"
            if path in visited or name.startswith(_NEVER_MUSIC):
                continue
            if not is_plain_file and os.path.isfile(path):  # noqa: PTH113
                is_plain_file = not self._has(os.path.realpath(path))
            if is_plain_file:
                if may_hold_music(os.path.splitext(name)[1]):  # noqa: PTH122
                    yield Found(path, source)
                else:
                    walk.other_files += 1
            elif self._should_enter(path, visited, walk):
                yield from self._walk_folder(path, self._known.get(path, source), visited, walk)

    def _should_enter(self, path: str, visited: set[str], walk: Walk) -> bool:
        try:
            target = Path(path).resolve(strict=True)
        except (FileNotFoundError, PermissionError) as error:
            walk.unreadable[path] = f"The link leads nowhere: {error.strerror}."
            return False
        except (OSError, RuntimeError):  # a link that leads to itself
            return False
        real = str(target)
        if real == path or not target.is_dir():
            return target.is_dir()
        # A link into a source, or to a folder above one, would only bring the same files again.
        if real in visited or self._has(real) or any(is_within(f, real) for f in self.folders):
            return False
        visited.add(real)
        walk.links.add(path)
        return True

    def _has(self, real: str) -> bool:
        """Whether the walk comes to a path anyway."""
        return any(
            is_within(real, folder)
            and not any(part.startswith(_NEVER_MUSIC) for part in Path(real[len(folder) :]).parts)
            for folder in self.folders
        )


def parse(argument: str) -> tuple[Path, str | None]:
    """`PATH` or `NAME=PATH`, as a full path and the name if one is given."""
    name, equals, named_path = argument.partition("=")
    named = bool(equals) and os.sep not in name and not Path(argument).exists()
    path = Path(named_path if named else argument).expanduser()
    if not path.exists():
        raise InputError(f"The source {path} does not exist. Check the path, or mount its drive.")
    # A link to a file is known by its own name.
    full = path.resolve() if path.is_dir() else path.parent.resolve() / path.name
    return full, name if named else None

"""The training tracks, held on one device so that a batch needs nothing from the host."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import Tensor

from coversieve.arrays import U8


class Tracks:
    """`works` lists the two or more versions of each work."""

    def __init__(self, works: Sequence[Sequence[U8]], device: torch.device) -> None:
        tracks = [track for versions in works for track in versions]
        self.device = device
        self.lengths = torch.tensor([len(track) for track in tracks], device=device)
        self._frames = torch.tensor(np.concatenate(tracks), device=device)
        self._first_frames = self.lengths.cumsum(0) - self.lengths
        self._versions = torch.tensor([len(versions) for versions in works], device=device)
        self._first_tracks = self._versions.cumsum(0) - self._versions
        self.works = torch.repeat_interleave(self._versions)
        """The number of each track's work."""
        # A work with many versions has more to teach, but must not crowd out the rest.
        self._odds = self._versions.sqrt().cumsum(0) / self._versions.sqrt().sum()

    def pick_pairs(self, count: int) -> tuple[Tensor, Tensor]:
        """`count` random works, and the (2, count) numbers of two different versions of each."""
        chance = torch.rand(3, count, device=self.device)
        works = torch.searchsorted(self._odds[:-1], chance[0])
        versions = self._versions[works]
        first = (chance[1] * versions).long()
        second = first + 1 + (chance[2] * (versions - 1)).long()
        return works, self._first_tracks[works] + torch.stack([first, second]) % versions

    def other_versions(self, tracks: Tensor) -> Tensor:
        """For each track, another of its work at random."""
        first, versions = (
            each[self.works[tracks]] for each in (self._first_tracks, self._versions)
        )
        onward = 1 + (torch.rand(tracks.shape, device=self.device) * (versions - 1)).long()
        return first + (tracks - first + onward) % versions

    def read(self, tracks: Tensor, frames: Tensor) -> Tensor:
        """Bytes of the `frames` (one more axis than `tracks`) of tracks that loop for ever."""
        tracks = tracks[..., None]
        return self._frames[self._first_frames[tracks] + frames % self.lengths[tracks]]

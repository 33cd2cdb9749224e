"""Draw batches of two versions of a work, each cut and paced at random."""

import torch
from torch import Tensor
from torch.nn import functional

from coversieve_indexer.training.network import EXCERPT_FRAMES
from coversieve_indexer.training.splices import LOOP_FRAMES, Splices
from coversieve_indexer.training.tracks import Tracks

CROP_FRAMES = 7 * EXCERPT_FRAMES
SPLICED_SHARE = 0.375
MOST_ALIGNED_PAIRS = 40_000


def between(before: Tensor, after: Tensor, positions: Tensor, sharpness: Tensor) -> Tensor:
    """The chroma at fractional frames, drawn towards the nearer by a `sharpness` from 0 to 1.

    Plain interpolation would make every training track smoother than real ones.
    """
    blend = (positions % 1 - 0.5) * (1 + 3 * sharpness) + 0.5
    return before.lerp(after, blend.clamp(0, 1)[..., None])


class Batches:
    """A source of `steps` batches of `size` pairs."""

    def __init__(self, tracks: Tracks, size: int, steps: int) -> None:
        self._tracks, self._size = tracks, size
        self._spliced = round(SPLICED_SHARE * size)
        self._splices = Splices(tracks, min(steps * self._spliced, MOST_ALIGNED_PAIRS))

    def draw(self, disguised: Tensor) -> tuple[Tensor, Tensor]:
        """(2 × size, frames, 12) chroma and its work labels. Row i pairs with row i + size.

        A work played backwards or upside down is a new work whose versions differ as real ones
        do. Each of the two disguises is put on with the chance `disguised`.
        """
        real = self._size - self._spliced
        works, tracks = self._tracks.pick_pairs(real)
        sources, loops = self._splices.compose(self._spliced)
        lengths = functional.pad(
            self._tracks.lengths[tracks], (0, self._spliced), value=LOOP_FRAMES
        )
        backwards, inverted = self._uniform(2, self._size) < disguised
        positions = self._positions(lengths[..., None], backwards[:, None])

        def read(frames: Tensor) -> Tensor:
            looped = loops.take_along_dim(frames[:, real:, :, None] % LOOP_FRAMES, 2)
            return torch.cat([self._tracks.read(tracks, frames[:, :real]), looped], 1) / 255

        frames = positions.floor().long()
        chroma = between(read(frames), read(frames + 1), positions, self._uniform(2, self._size, 1))
        chroma = torch.where(inverted[:, None, None], chroma.flip(-1), chroma)
        labels = 4 * torch.cat([works, sources]) + 2 * backwards + inverted
        return chroma.flatten(0, 1), labels.repeat(2)

    def _positions(self, lengths: Tensor, backwards: Tensor) -> Tensor:
        """Play each version from a random frame, at a drifting tempo, with about one jump."""
        shape = (2, self._size, CROP_FRAMES)
        drift = 0.04 * torch.randn(2, self._size, 8, device=lengths.device)
        log_tempo = (
            0.5 * (self._uniform(self._size, 1) - 0.5)
            + 0.1 * torch.randn(lengths.shape, device=lengths.device)
            + functional.interpolate(drift, CROP_FRAMES, mode="linear")
        )
        jumps = (self._uniform(*shape) < 1 / CROP_FRAMES) * self._uniform(*shape) * lengths
        advance = torch.where(backwards, -1, 1) * log_tempo.exp() + jumps
        return advance.cumsum(-1) + self._uniform(*lengths.shape) * lengths

    def _uniform(self, *shape: int) -> Tensor:
        return torch.rand(shape, device=self._tracks.device)

"""A catalog's model as it travels to workers: by name. Each loads it once."""

from collections.abc import Collection
from dataclasses import dataclass, field
from functools import lru_cache
from pathlib import Path

from coversieve.extract import FEATURES
from coversieve.extract.feature import Values
from coversieve.extract.stored import model_from
from coversieve.models.model import Model
from coversieve.store.files import StoredFile, map_verified
from coversieve.track import Track


@dataclass(frozen=True)
class StoredModel:
    catalog: Path
    file: StoredFile = field(compare=False)
    name: str
    """The file's, which is quicker to compare."""

    @lru_cache(maxsize=1)  # noqa: B019  # one model is meant to outlive each task
    def load(self) -> Model:
        return model_from(self.catalog, map_verified(self.catalog, self.file))

    def extract(self, track: Track, names: Collection[str] | None = None) -> Values:
        """The features that come from a track's chroma, or those named."""
        chosen = [f for f in FEATURES if (f.name in names if names else f.input == "chroma")]
        model = self.load()
        return {name: v for each in chosen for name, v in each.extract(track, model).items()}

"""Everything fitted that a catalog was built with. Each catalog holds its own copy."""

from collections.abc import Mapping
from dataclasses import dataclass

from coversieve.arrays import Array
from coversieve.model.codebook import Codebook


@dataclass(frozen=True)
class Model:
    codebook: Codebook

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, Array]) -> "Model":
        return cls(Codebook(arrays["codebook"]))

    def arrays(self) -> dict[str, Array]:
        return {"codebook": self.codebook.words}

"""Fits OpenAPI's examples, which are written for the demo, to the catalog being served."""

from collections.abc import Sequence
from itertools import cycle
from typing import Any

from coversieve_app.api.requests import EXAMPLE_FEATURES, EXAMPLE_IDS, examples


def with_tracks(document: dict[str, Any], ids: Sequence[str]) -> dict[str, Any]:
    """A copy whose examples name these tracks. With none, they send features in their place."""
    stand_ins = dict(zip(EXAMPLE_IDS, cycle(ids), strict=False))

    def fitted(node: Any) -> Any:
        if isinstance(node, list):
            return list(map(fitted, node))
        if not isinstance(node, dict):
            return stand_ins.get(node, node)
        fields = {name: fitted(value) for name, value in node.items()}
        if not ids and fields.get("track_id") in EXAMPLE_IDS:
            del fields["track_id"]
            return {"features": EXAMPLE_FEATURES} | fields
        return fields

    paths = fitted(document["paths"])
    # Only reading routes, so that no example changes or removes a real track.
    for route in paths.values():
        for parameter in route.get("get", {}).get("parameters", ()):
            if ids and parameter["name"] == "id":
                parameter["examples"] = examples({"A track of this catalog": ids[0]})
    return document | {"paths": paths}

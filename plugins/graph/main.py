"""The Model Explorer adapter: `model-explorer --extensions=stablehlo_translate.plugins.graph`.

Model Explorer looks for it in a module of this name.
"""

import json
from pathlib import Path
from typing import Any

from model_explorer import Adapter, AdapterMetadata
from model_explorer.graph_builder import Graph

from stablehlo_translate import Registry, translate

_FOLDER_SUFFIX = ".meta"
"""Model Explorer opens only files, so a torch_xla folder goes by its functions/forward.meta."""
_SUFFIXES = {
    *(suffix for reader in Registry().readers for suffix in reader.suffixes),
    *(".txt", ".log", ".pb", ".pbtxt", ".bytecode", _FOLDER_SUFFIX),
}


class StablehloTranslateAdapter(Adapter):  # type: ignore[misc]
    metadata = AdapterMetadata(
        id="stablehlo_translate",
        name="StableHLO (translate)",
        description="StableHLO, VHLO, MHLO and HLO, jax.export files and compiler logs",
        fileExts=sorted({suffix.rpartition(".")[2] for suffix in _SUFFIXES}),
    )

    def convert(self, model_path: str, settings: dict[str, Any]) -> dict[str, list[Graph]]:
        path = Path(model_path)
        if path.suffix == _FOLDER_SUFFIX and path.parent.name == "functions":
            path = path.parent.parent
        # Isolated, so that a file which crashes the engine does not take the server with it.
        result = translate(path, "graph", isolated=True, allow_unregistered_dialect=True)
        return {"graphs": [Graph(**graph) for graph in json.loads(result.data)["graphs"]]}

"""Any PJRT plugin, from its shared library. jaxlib sends it artifacts of the version that it asks for."""

import hashlib
import json
import os
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

from stablehlo_translate import Compilation, Executable, TranslateError, without_stack

from . import xla

_CLIENT = "client."
_latest: dict[str, Any] = {}
"""The client that was opened last, by library."""


def open(library: str, options: Mapping[str, str]) -> dict[str, str]:
    client = _latest[library] = _client(library, _client_options(options))
    facts = {"library": os.path.abspath(library), "sha256": _loaded(library), "platform": client.platform}
    facts |= {
        "platform version": " ".join(client.platform_version.split()),
        "device": client.devices()[0].device_kind,
    }
    if None not in (
        api := [getattr(client, f"pjrt_c_api_{part}_version", None) for part in ("major", "minor")]
    ):
        facts["PJRT API"] = ".".join(map(str, api))
    if version := getattr(client, "stablehlo_current_version", None):
        facts["StableHLO"] = ".".join(map(str, version))
    return facts


def devices(library: str) -> int:
    return len(_latest[library].local_devices())


def compile(compilation: Compilation) -> Executable:
    client = _client(compilation.variant, _client_options(compilation.options))
    options = {key: text for key, text in compilation.options.items() if not key.startswith(_CLIENT)}
    return xla.compile_on(
        replace(compilation, options=options), lambda _: client.local_devices(), "the plugin"
    )


def passes(compilation: Compilation) -> dict[str, dict[str, str]]:
    return xla.passes_of(compile, compilation)


def _client_options(options: Mapping[str, str]) -> tuple[tuple[str, str], ...]:
    return tuple(
        (key.removeprefix(_CLIENT), text) for key, text in options.items() if key.startswith(_CLIENT)
    )


@cache
def _loaded(library: str) -> str:
    """Load a library, under the name of its hash."""
    from jaxlib import xla_client

    if not library:
        raise TranslateError("name the plugin's shared library, as in pjrt:PATH")
    try:
        with Path(library).open("rb") as stream:
            digest = hashlib.file_digest(stream, "sha256").hexdigest()
    except OSError as error:
        raise TranslateError(f"cannot open the library '{library}': {error.strerror}") from None
    try:
        if not xla_client.pjrt_plugin_loaded(digest):
            xla_client.load_pjrt_plugin_dynamically(digest, os.path.abspath(library))
    except RuntimeError as error:
        hint = "a plugin is a shared library that exports GetPjrtApi"
        raise TranslateError(
            f"'{library}' is no PJRT plugin that can be loaded: {without_stack(str(error))}", hint=hint
        ) from None
    return digest


@cache
def _client(library: str, options: tuple[tuple[str, str], ...]) -> Any:
    from jaxlib import xla_client

    name = _loaded(library)
    try:
        if not xla_client.pjrt_plugin_initialized(name):
            xla_client.initialize_pjrt_plugin(name)
        return xla_client.make_c_api_client(name, {key: _typed(text) for key, text in options})
    except RuntimeError as error:
        raise TranslateError(f"the plugin '{library}' cannot start: {without_stack(str(error))}") from None


def _typed(text: str) -> Any:
    """PJRT's options have types: JSON's, and else the text itself."""
    with suppress(ValueError):
        return json.loads(text)
    return text

"""Converts a program to LiteRT's flatbuffer, and runs that on LiteRT's interpreter."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

PACKAGES = ("litert-converter", "ai-edge-litert")

_SIGNATURE = "serving_default"


def start(variant: str) -> dict[str, str]:
    import ai_edge_litert.interpreter  # noqa: F401
    from litert_converter import _stablehlo

    if variant not in ("", "builtin"):
        raise ConnectionError(
            f"LiteRT has no variant '{variant}'; there is 'builtin', which is without XNNPACK"
        )
    return {"StableHLO": _stablehlo.get_current_version()}


class CompiledOnLiteRt:
    def __init__(self, program: bytes, settings: dict[str, Any]) -> None:
        """`settings` has how many `arguments` and `results` there are, the `variant` and the `options`."""
        from litert_converter import _stablehlo, converter_api_ext
        from litert_converter.mlir import ir, passmanager

        self._inputs = [f"arg{index}" for index in range(settings["arguments"])]
        self._outputs = [f"result{index}" for index in range(settings["results"])]
        self._settings = settings
        with ir.Context() as context, ir.Location.unknown():
            converter_api_ext.prepare_mlir_context(context)
            config, said = _config(settings["options"]), list[str]()
            handler = context.attach_diagnostic_handler(partial(_hear, said))
            try:
                self._module = _stablehlo.deserialize_portable_artifact(context, program)
                converter_api_ext.set_signature(
                    self._module.operation, _SIGNATURE, self._inputs, self._outputs
                )
                converter_api_ext.run_convert_to_tfl_passes(self._module, passmanager.PassManager(), config)
                self._flatbuffer = converter_api_ext.export_flatbuffer_to_bytes(self._module.operation)
            except Exception as error:
                cause = "\n".join(said) or str(error).replace("Failed to export flatbuffer:", "").strip()
                raise RuntimeError(f"LiteRT cannot convert it: {cause}") from None
            finally:
                handler.detach()
        self._runner = cache(self._new_runner)

    def _new_runner(self) -> Any:
        """Only now does it show whether the interpreter has a kernel for each op."""
        from ai_edge_litert.interpreter import Interpreter, OpResolverType

        kernels = (
            OpResolverType.BUILTIN_WITHOUT_DEFAULT_DELEGATES
            if self._settings["variant"]
            else OpResolverType.AUTO
        )
        interpreter = Interpreter(model_content=self._flatbuffer, experimental_op_resolver_type=kernels)
        return interpreter.get_signature_runner(_SIGNATURE)

    def load(self, arrays: Sequence[NDArray[Any]]) -> Callable[[], Any]:
        given = {name: arrays[index] for index, name in enumerate(self._inputs)}
        return lambda: self._runner()(**given)

    def fetch(self, results: Any, dtypes: Sequence[np.dtype[Any]]) -> list[NDArray[Any]]:
        return [np.array(results[name]) for name in self._outputs]

    def memory(self) -> dict[str, int]:
        return {"flatbuffer": len(self._flatbuffer)}

    def optimized(self) -> str:
        return str(self._module)


def _hear(said: list[str], diagnostic: Any) -> bool:
    if diagnostic.severity.name == "ERROR":
        said.append(str(diagnostic.message))
    return True


def _config(options: dict[str, str]) -> Any:
    from litert_converter import converter_api_ext

    config = converter_api_ext.ConvertToTFLConfig()
    # By default it narrows 64-bit types and makes infinities finite, which would be a different program.
    given = {"enable_x64": "true", "canonicalizing_inf_as_min_max_float": "false", **options}
    for key, text in given.items():
        if key.startswith("_") or not hasattr(config, key):
            known = ", ".join(name for name in dir(config) if not name.startswith("_"))
            raise ConnectionError(f"LiteRT's converter has no option '{key}'; there are {known}")
        setattr(config, key, text.lower() == "true" if isinstance(getattr(config, key), bool) else text)
    return config


compiled = CompiledOnLiteRt

"""The built-in backends: our evaluator, StableHLO's interpreter, XLA, IREE, LiteRT, PJRT, commands."""

from stablehlo_translate import Backend, hookimpl
from stablehlo_translate.core.factorizations import KEPT_BY_EVALUATOR

from . import traits

__all__: list[str] = []

_IN_PYTHON = f"{__name__}.other_python:backend_in"

XLA = Backend(
    "xla",
    "XLA through PJRT; xla:PLATFORM for any platform that JAX can see",
    f"{__name__}.xla:compile",
    f"{__name__}.xla:devices",
    is_shareable=traits.xla_is_shareable,
    dot_precision=traits.xla_dot_precision,
    custom_calls=traits.xla_custom_calls,
    passes=f"{__name__}.xla:passes",
    reproducer=f"{__name__}.reproducers:xla",
    open=f"{__name__}.xla:open",
    in_python=_IN_PYTHON,
)


@hookimpl
def register_backends() -> list[Backend]:
    return [
        Backend(
            "spec",
            "StableHLO's spec in numpy, with no compiler; spec:wide computes in wider floats",
            f"{__name__}.spec:compile",
            f"{__name__}.spec:devices",
            is_shareable=traits.always_shareable,
            custom_calls=KEPT_BY_EVALUATOR,
        ),
        Backend(
            "reference",
            "StableHLO's own interpreter: exact and slow",
            f"{__name__}.reference:compile",
            is_shareable=traits.always_shareable,
        ),
        XLA,
        Backend(
            "iree",
            "IREE, from the 'iree' extra; also iree:vmvx, iree:vulkan, iree:cuda and iree:hip",
            f"{__name__}.iree:compile",
            f"{__name__}.iree:devices",
            is_shareable=traits.iree_is_shareable,
            packages=("iree-base-compiler", "iree-base-runtime"),
            passes=f"{__name__}.iree:passes",
            reproducer=f"{__name__}.reproducers:iree",
            in_python=_IN_PYTHON,
        ),
        Backend(
            "litert",
            "LiteRT, from the 'litert' extra; litert:builtin without XNNPACK",
            f"{__name__}.litert:compile",
            is_shareable=traits.always_shareable,
            packages=("litert-converter", "ai-edge-litert"),
            open=f"{__name__}.litert:open",
            in_python=_IN_PYTHON,
        ),
        Backend(
            "pjrt",
            "Any PJRT plugin, as in pjrt:PATH to its shared library",
            f"{__name__}.pjrt:compile",
            f"{__name__}.pjrt:devices",
            custom_calls=("Sharding",),
            passes=f"{__name__}.pjrt:passes",
            open=f"{__name__}.pjrt:open",
        ),
        Backend(
            "command",
            "Any program, as in 'command:CMD {module} {inputs} {outputs}'",
            f"{__name__}.command:compile",
            f"{__name__}.command:devices",
            f"{__name__}.command:last_phase",
            custom_calls=("*",),
            compiles_in_run=True,
        ),
    ]

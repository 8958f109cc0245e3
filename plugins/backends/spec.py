"""The evaluator: StableHLO's spec in numpy. The variant `wide` computes in wider floats, and rounds once."""

import math
from collections.abc import Sequence

import numpy as np

from stablehlo_translate import Compilation, DeviceExecutable, Executable, TranslateError
from stablehlo_translate.evaluator.definitions import declared
from stablehlo_translate.evaluator.evaluation import OWN_TYPES, WIDE
from stablehlo_translate.evaluator.numbers import convert
from stablehlo_translate.execution.backends import ChosenBackend, UnusableBackendError
from stablehlo_translate.execution.boundary import result_types
from stablehlo_translate.execution.devices import devices_with_own_values
from stablehlo_translate.execution.spec import UNOPTIMIZED, evaluator_for
from stablehlo_translate.ir import devices_needed
from stablehlo_translate.tensors.dtypes import Arrays

from . import XLA

_MOST_DEVICES = 256


def devices(variant: str) -> int:
    if variant not in ("", "wide"):
        raise TranslateError(f"the spec backend has no variant '{variant}'; there is 'wide'")
    return _MOST_DEVICES


def compile(compilation: Compilation) -> Executable:
    if compilation.options:
        raise UnusableBackendError("the spec backend takes no --backend-option")
    devices(compilation.variant)
    mode, dtypes = (
        WIDE if compilation.variant else OWN_TYPES,
        list(map(declared, result_types(compilation.module))),
    )
    is_per_device = devices_needed(compilation.module) == 1 or devices_with_own_values(compilation.module)
    evaluator = evaluator_for(
        compilation.module, ChosenBackend(XLA, "", UNOPTIMIZED.by_key), compilation.report
    )

    def on_each_device(arguments: Sequence[Arrays]) -> list[Arrays]:
        with np.errstate(all="ignore"):
            return [
                list(map(convert, results, dtypes))
                for results in evaluator.run_on_each_device(arguments, mode)
            ]

    count = math.prod(evaluator.grid)
    return DeviceExecutable(
        lambda arrays: on_each_device([arrays] * count)[0], None, on_each_device if is_per_device else None
    )

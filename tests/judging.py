"""Asks the judge directly."""

from stablehlo_translate import (
    Registry,
    load,
)
from stablehlo_translate.checking.judge import criteria_for, judge
from stablehlo_translate.checking.truth.oracle import Oracle
from stablehlo_translate.core.shared_options import ToleranceOptions
from stablehlo_translate.execution.backends import find_backend
from stablehlo_translate.execution.spec import Reference
from stablehlo_translate.ir import working_on

REGISTRY = Registry()


def verdict(text, inputs, found, **flags):
    """The judge's word on some results, with no backend."""
    module = load(text, registry=REGISTRY).module
    with working_on(module):
        oracle = Oracle(module, Reference(find_backend(REGISTRY, "spec")), "key", ulps=flags.get("ulps"))
        return judge(found, criteria_for(oracle, inputs), ToleranceOptions(**flags)).verdict

"""Keeps older public names working from the modules that released them. Nothing of ours uses them."""

from collections.abc import Callable
from importlib import import_module

_PACKAGE = __name__.rpartition(".")[0]
_MOVED = {
    "analysis": {
        "compat.splitter": "Splitter",
        "matching.attribute_text": "attribute_text simplify unquote",
        "matching.changes": "Change Comparison=ProgramDiff is_stored_apart",
        "matching.matcher": "match_nodes",
        "matching.neighbourhood": "find_nodes in_scope nearby_scopes neighbourhood",
        "matching.outline": "Outline",
        "matching.spelling": "data_blocks",
        "program.cost.counter": "Cost CostCounter",
        "program.dataflow": "Dataflow DataflowReader Node Place Scope",
        "program.scopes.groups": "assign_scopes",
        "program.scopes.layers": "Layer grouped layers_of paths_by_weights paths_of",
        "program.scopes.names": "common_prefix holds_scope name_stack split_path",
        "program.selection": "NotFoundError selects",
    },
    "execution": {
        "checking.bundles.bundle_set": "BundleSet",
        "checking.bundles.samples": "Sample",
        "checking.bundles.stored": "Stored gather_bundles stored_in",
        "checking.expected": "read_expected top_choices who_is_at_fault",
        "checking.inputs.arguments": "inputs_for",
        "checking.inputs.probes": "Probes can_be_probed rescaled",
        "checking.truth.oracle": "Expectation Oracle",
        "compat.checks": "Gauged by_tolerances gauge"
        " Store=ValueStore TrialData=ExpectingData TrialRunner=JudgingRunner Verdict=NineFieldVerdict",
        "execution.backends": "reference_backend",
        "execution.boundary": "argument_types drop_debug_callbacks result_types wrap_main",
        "execution.capabilities": "unsupported_by_reference why_not_alone",
        "execution.ordering": "just_in_time",
        "execution.runner": "Leaves Runner group_leaves",
        "execution.stepper": "branch_taken",
        "execution.timing": "Timing",
        "execution.trials": "Trial",
        "program.pieces": "Piece Placement place_occurrences",
        "program.selection": "is_in_scope",
    },
    "lowering": {
        "compat.flat_program": "Cut FlatProgram",
        "ir": "trip_count",
        "program.pieces": "Origin",
        "program.unrolling": "inline_branch unroll",
    },
    "tensors": {"checking.inputs.model_inputs": "generate_inputs lazy_inputs"},
}
"""For each released module: where its names are now. `OLD=NEW` is one that has another name there."""


def older_names(module: str) -> tuple[list[str], Callable[[str], object]]:
    """The names that have left a released module, and a `__getattr__` that imports each when it is used."""
    homes = {
        word.partition("=")[0]: (f"{_PACKAGE}.{home}", word.rpartition("=")[2])
        for home, words in _MOVED[module.rpartition(".")[2]].items()
        for word in words.split()
    }

    def find(name: str) -> object:
        if name not in homes:
            raise AttributeError(f"module {module!r} has no attribute {name!r}")
        return getattr(import_module(homes[name][0]), homes[name][1])

    return list(homes), find

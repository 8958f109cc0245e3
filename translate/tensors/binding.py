"""Decides which tensor fills which of a program's arguments or missing constants."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import dropwhile

from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError
from .conversion import Conversion, as_type, fits
from .lazy import LazyTensor
from .names import listed, name_parts, nearest_names

_CONTAINERS = {"args", "batch_stats", "buffers", "kwargs", "params", "self", "state", "states", "variables"}
"""Words that start a name and are never a layer's, so that any tensor may lack them."""


@dataclass(frozen=True, eq=False)
class Parameter:
    """A tensor that a program needs from outside."""

    type: ir.Type
    label: str
    """What a message calls it."""
    names: tuple[str, ...]
    """The names by which a tensor in a file may be bound to it."""
    is_unused: bool = False
    """Whether the program never reads it."""
    _number: int | None = None
    """The N of the key `argN` that names it. None for a constant, or what other ops of a model computed."""


def bind_by_name(
    parameters: Sequence[Parameter], tensors: Sequence[LazyTensor]
) -> dict[Parameter, LazyTensor]:
    """Give each parameter the tensor whose name matches its own.

    A tensor's name may lack the first parts of a parameter's, such as `params`. The closest pair wins.
    """
    endings: dict[tuple[str, ...], list[tuple[int, Parameter]]] = defaultdict(list)
    plain = set()
    for parameter in parameters:
        for parts in dict.fromkeys(map(name_parts, parameter.names)):
            plain.add(tuple(dropwhile(_CONTAINERS.__contains__, parts)))
            for skipped in range(len(parts)):
                endings[parts[skipped:]].append((skipped, parameter))
    closest: dict[LazyTensor, tuple[int, list[Parameter]]] = {}
    for tensor in tensors:
        if found := endings.get(name_parts(tensor.name)):
            fewest = min(skipped for skipped, _ in found)
            closest[tensor] = (
                fewest,
                list(dict.fromkeys(match for skipped, match in found if skipped == fewest)),
            )
    strays = _strays({tensor: skipped for tensor, (skipped, _) in closest.items()})
    strays -= {tensor for tensor in strays if name_parts(tensor.name) in plain}

    bound: dict[Parameter, LazyTensor] = {}
    for tensor, (skipped, matches) in sorted(closest.items(), key=lambda item: item[1][0]):
        free = [match for match in matches if match not in bound or closest[bound[match]][0] == skipped]
        if tensor in strays or not free:
            continue
        if len(free) > 1:
            labels = listed([match.label for match in free])
            hint = "give it its full name, in the file or with --weight-names"
            raise TranslateError(f"the name {tensor.label} is ambiguous: it fits {labels}", hint=hint)
        if free[0] in bound:
            raise given_twice(free[0], bound[free[0]], tensor)
        bound[free[0]] = tensor
    return bound


def _strays(lacking: Mapping[LazyTensor, int]) -> set[LazyTensor]:
    """The tensors whose names lack more parts than most do, as `norm.weight` for a layer's would.

    A file of its own may lack one part, such as `params`, whatever the other files do.
    """
    votes: dict[str, Counter[int]] = defaultdict(Counter)
    for tensor, count in lacking.items():
        # A bare name, such as `mask`, does not tell how the file writes the longer ones.
        if count or len(name_parts(tensor.name)) > 1:
            votes[tensor.file][count] += 1

    def usual(counts: Counter[int]) -> int:
        return max(counts, key=lambda count: (counts[count], -count), default=0)

    overall = usual(sum(votes.values(), Counter()))
    most = {file: max(overall, min(usual(counts), 1)) for file, counts in votes.items()}
    return {tensor for tensor, count in lacking.items() if count > most.get(tensor.file, 0)}


def given_twice(parameter: Parameter, first: LazyTensor, second: LazyTensor) -> TranslateError:
    return TranslateError(f"{parameter.label} is ambiguous: both {first.label} and {second.label} name it")


def as_parameters(
    bound: Mapping[Parameter, LazyTensor], tensors: Sequence[LazyTensor], conversion: Conversion
) -> dict[Parameter, LazyTensor]:
    """Each bound tensor in its parameter's type. For a wrong shape, the hint names others of `tensors`."""
    typed = {}
    for parameter, tensor in bound.items():
        hint = ""
        if parameter.names and not fits(tensor.shape, parameter.type):
            fitting = (other.name for other in tensors if other.name and fits(other.shape, parameter.type))
            near = nearest_names(parameter.names[0], fitting)
            hint = near and f"the nearest names that have the right shape are {near}"
        typed[parameter] = as_type(tensor, parameter.type, parameter.label, conversion, hint)
    return typed

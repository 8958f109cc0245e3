"""Decides which tensor fills which of a program's arguments or missing constants."""

from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from jaxlib.mlir import ir

from ..core.diagnostics import TranslateError
from .conversion import Conversion, as_type, fits
from .lazy import LazyTensor
from .names import listed, name_parts, nearest_names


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


def bind_by_name(
    parameters: Sequence[Parameter], tensors: Sequence[LazyTensor]
) -> dict[Parameter, LazyTensor]:
    """Give each parameter the tensor whose name matches its own.

    A tensor's name may lack the first parts of a parameter's, such as `params`. The closest pair wins.
    """
    endings: dict[tuple[str, ...], list[tuple[int, Parameter]]] = defaultdict(list)
    for parameter in parameters:
        for parts in dict.fromkeys(map(name_parts, parameter.names)):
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
    # A checkpoint's names all lack the same start. So a stray `norm.weight` is not taken for a layer's.
    usual = Counter(skipped for skipped, _ in closest.values() if skipped)
    most_skipped = max(usual, key=lambda skipped: (usual[skipped], -skipped), default=0)

    bound: dict[Parameter, LazyTensor] = {}
    for tensor, (skipped, matches) in sorted(closest.items(), key=lambda item: item[1][0]):
        free = [match for match in matches if match not in bound or closest[bound[match]][0] == skipped]
        if skipped > most_skipped or not free:
            continue
        if len(free) > 1:
            labels = listed([match.label for match in free])
            hint = "give it its full name, in the file or with --weight-names"
            raise TranslateError(f"the name {tensor.label} is ambiguous: it fits {labels}", hint=hint)
        if free[0] in bound:
            raise given_twice(free[0], bound[free[0]], tensor)
        bound[free[0]] = tensor
    return bound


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

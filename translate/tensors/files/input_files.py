"""Shares the tensors of `--inputs` out among a program's arguments: by name, by number, or in order."""

from collections.abc import Sequence

from ...core.diagnostics import TranslateError
from ..binding import Parameter, bind_by_name, given_twice
from ..conversion import TensorMismatchError, fits
from ..lazy import LazyTensor
from ..names import key_number
from .storage import wrong_count


def bind_inputs(
    parameters: Sequence[Parameter], files: Sequence[Sequence[LazyTensor]], bound: dict[Parameter, LazyTensor]
) -> list[LazyTensor]:
    """Add the files' tensors to `bound`, which has the weights. Returns those whose names fit no argument."""
    named = [tensor for file in files for tensor in file if tensor.name and key_number(tensor.name) is None]
    _add(bound, bind_by_name(parameters, named))
    if all(parameter._number == index for index, parameter in enumerate(parameters)):
        return _bind_the_rest(parameters, files, bound)
    return _bind_renumbered(parameters, files, bound)


def _bind_renumbered(
    parameters: Sequence[Parameter], files: Sequence[Sequence[LazyTensor]], bound: dict[Parameter, LazyTensor]
) -> list[LazyTensor]:
    """For a program whose arguments have moved: `argN` may count its own, or those of the original."""
    keyed = _numbered([tensor for file in files for tensor in file], "arg")
    free = {parameter._number: parameter for parameter in parameters if parameter not in bound}
    original = {free[number]: tensor for number, tensor in keyed if number in free}
    if not original or not _all_fit(original):
        return _bind_the_rest(parameters, files, bound)
    own = dict(bound)
    try:
        extra = _bind_the_rest(parameters, files, own)
    except TranslateError:
        extra = None
    if extra is not None and _all_fit({key: tensor for key, tensor in own.items() if key not in bound}):
        if moved := next((key for key, tensor in original.items() if own.get(key) is not tensor), None):
            message = (
                f"{original[moved].label} is ambiguous: it may count this program's arguments, "
                f"or those of the original, in which it was {moved.label}"
            )
            hint = (
                "--weights takes the original's numbers; the keys arr_0, arr_1, ... fill arguments in order"
            )
            raise TranslateError(message, hint=hint)
        bound |= own
        return extra
    bound |= original
    taken = {tensor for _, tensor in keyed}
    rest = [[tensor for tensor in file if tensor not in taken] for file in files]
    return _bind_the_rest(parameters, rest, bound) + [
        tensor for number, tensor in keyed if number not in free
    ]


def _all_fit(bound: dict[Parameter, LazyTensor]) -> bool:
    return all(fits(tensor.shape, parameter.type) for parameter, tensor in bound.items())


def _bind_the_rest(
    parameters: Sequence[Parameter], files: Sequence[Sequence[LazyTensor]], bound: dict[Parameter, LazyTensor]
) -> list[LazyTensor]:
    """Bind the tensors whose names fit no argument: by their numbers, or in order."""
    named = [tensor for file in files for tensor in file if tensor.name and key_number(tensor.name) is None]
    if not _numbers_give_an_order(parameters, files, bound):
        for number, tensor in _numbered([tensor for file in files for tensor in file], "arg"):
            if number >= len(parameters):
                message = f"there is no argument for {tensor.label}: the program takes {len(parameters)}"
                raise TensorMismatchError(message)
            _add(bound, {parameters[number]: tensor})

    taken, in_order, extra = set(bound.values()), [], []
    for file in files:
        rest = [tensor for tensor in file if tensor not in taken]
        in_order += [tensor for _, tensor in _numbered(rest)]
        others = [tensor for tensor in rest if key_number(tensor.name) is None]
        # One array in a file has a place in the order, whatever its key.
        if len(file) == 1:
            in_order += others
        else:
            extra += others
    free = [parameter for parameter in parameters if parameter not in bound]
    if bound and all(parameter.is_unused for parameter in free):
        extra += [tensor for tensor in in_order if tensor in named]
        in_order = [tensor for tensor in in_order if tensor not in named]
    bound |= bind_in_order(free, in_order)
    # The arguments that JAX dropped have lost their names, so any key may be theirs.
    nameless = [parameter for parameter in free if parameter.is_unused and not parameter.names]
    return [
        tensor for tensor in extra if not any(fits(tensor.shape, parameter.type) for parameter in nameless)
    ]


def bind_in_order(
    parameters: Sequence[Parameter], tensors: Sequence[LazyTensor]
) -> dict[Parameter, LazyTensor]:
    """Give the parameters their tensors by position.

    The arguments that nothing uses are all given or all left out. Too few tensors fill the first.
    """
    if len(tensors) > len(parameters):
        message = wrong_count(len(tensors), [parameter.type for parameter in parameters], "argument")
        hint = "jax.jit drops unused arguments unless keep_unused=True; --inspect shows those that are left"
        raise TensorMismatchError(message, hint=hint)
    used = [parameter for parameter in parameters if not parameter.is_unused]
    return dict(zip(used if len(tensors) == len(used) else parameters, tensors, strict=False))


def _numbers_give_an_order(
    parameters: Sequence[Parameter], files: Sequence[Sequence[LazyTensor]], bound: dict[Parameter, LazyTensor]
) -> bool:
    """Whether keys such as `arg0` only count a file's own arrays, and are not the arguments' numbers."""
    by_file = [[number for number, _ in _numbered(file, "arg")] for file in files]
    if any(numbers != list(range(len(numbers))) for numbers in by_file):
        return False
    numbers = [number for numbers in by_file for number in numbers]
    needed = sum(parameter not in bound and not parameter.is_unused for parameter in parameters)
    return (
        len(numbers) in (needed, 0)
        or len(set(numbers)) < len(numbers)
        or any(number >= len(parameters) or parameters[number] in bound for number in numbers)
    )


def _numbered(tensors: Sequence[LazyTensor], prefix: str = "") -> list[tuple[int, LazyTensor]]:
    numbers = ((key_number(tensor.name), tensor) for tensor in tensors if tensor.name.startswith(prefix))
    return sorted(
        ((number, tensor) for number, tensor in numbers if number is not None), key=lambda pair: pair[0]
    )


def _add(bound: dict[Parameter, LazyTensor], more: dict[Parameter, LazyTensor]) -> None:
    for parameter, tensor in more.items():
        if parameter in bound:
            raise given_twice(parameter, bound[parameter], tensor)
        bound[parameter] = tensor

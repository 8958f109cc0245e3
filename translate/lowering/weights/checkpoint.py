"""`--weights`: the run's checkpoint, and which of its tensors a program has taken."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from weakref import WeakKeyDictionary

from jaxlib.mlir import ir

from ...core.call import Call
from ...core.diagnostics import Diagnostic, TranslateError
from ...core.options import Options
from ...core.shared_options import WeightOptions
from ...core.source import Program
from ...ir import argument_names, body_of, is_used, leaf_types
from ...ir.arguments import argument_numbers
from ...tensors import LazyTensor, Parameter, open_tensors
from ...tensors.binding import as_parameters, bind_by_name
from ...tensors.names import listed, nearest_names, read_renamings

_opened: WeakKeyDictionary[Options, "Checkpoint"] = WeakKeyDictionary()


def parameters_of(function: ir.Operation) -> list[Parameter]:
    """A `Parameter` for each tensor that a function takes, with tuples taken apart."""
    parameters: list[Parameter] = []
    described = zip(
        body_of(function).arguments, argument_names(function), argument_numbers(function), strict=True
    )
    for argument, name, first in described:
        leaves = leaf_types(argument.type)
        for position, leaf in enumerate(leaves):
            own = f"{name}[{position}]" if name and len(leaves) > 1 else name
            label = f"argument {len(parameters)}" + (f" ('{own}')" if own else "")
            number = None if first is None else first + position
            parameters.append(Parameter(leaf, label, (own,) if own else (), not is_used(argument), number))
    return parameters


def checkpoint_of(call: Call) -> "Checkpoint":
    """The checkpoint that `--weights` names. It is opened once, for all the stages of a chain."""
    if call.options not in _opened:
        _opened[call.options] = Checkpoint(call)
    return _opened[call.options]


class Checkpoint:
    def __init__(self, call: Call) -> None:
        options = call.options(WeightOptions)
        self.tensors = [tensor for file in options.weights for tensor in open_tensors(file)]
        if options.weight_names:
            self._rename(call)
        self._conversion = options.conversion
        self._spent: dict[str, set[LazyTensor]] = defaultdict(set)
        """By program: the tensors that have become constants, and so must not fill anything else later."""
        self._surveyed: set[str] = set()

    def unspent(self, program: Program) -> list[LazyTensor]:
        return [tensor for tensor in self.tensors if tensor not in self._spent[program.label]]

    def bind(
        self, program: Program, arguments: Sequence[Parameter], constants: Sequence[Parameter] = ()
    ) -> dict[Parameter, LazyTensor]:
        """The checkpoint's tensors that these arguments and constants take, in their stored types."""
        numbered = {
            replace(own, names=own.names if own._number is None else (*own.names, f"arg{own._number}")): own
            for own in arguments
        }
        bound = bind_by_name([*numbered, *constants], self.unspent(program))
        return {numbered.get(parameter, parameter): tensor for parameter, tensor in bound.items()}

    def spend(self, program: Program, bound: dict[Parameter, LazyTensor]) -> dict[Parameter, LazyTensor]:
        """Mark tensors as used up by constants, and return each in its parameter's type."""
        self._spent[program.label].update(bound.values())
        return as_parameters(bound, self.tensors, self._conversion)

    def skip_survey(self, program: Program) -> None:
        self._surveyed.add(program.label)

    def survey(
        self,
        call: Call,
        program: Program,
        parameters: Sequence[Parameter],
        bound: dict[Parameter, LazyTensor],
    ) -> None:
        """Say, once for a program, which tensors fill nothing. If that is all of them, it is an error."""
        if program.label in self._surveyed:
            return
        self._surveyed.add(program.label)
        if not bound:
            raise self._mismatch([parameter.names[0] for parameter in parameters if parameter.names])
        taken = set(bound.values())
        if extra := [tensor.name or tensor.file for tensor in self.tensors if tensor not in taken]:
            call.report(f"{len(extra):,} tensor(s) of --weights are not used: {listed(extra)}")

    def _mismatch(self, names: list[str]) -> TranslateError:
        message = "no tensor of --weights names an argument or a missing constant"
        if not names:
            hint = "the program has no names: write it with --keep-argument-names, or use arg0, arg1, ..."
            return TranslateError(message, hint=hint)
        theirs = [tensor.name for tensor in self.tensors]
        near = nearest_names(names[0], theirs) or listed([f"'{name}'" for name in theirs])
        message += f"; the program has '{names[0]}', and the nearest names there are {near}"
        return TranslateError(
            message, hint="--weight-names=FILE maps names, with lines such as 'module.* -> *'"
        )

    def _rename(self, call: Call) -> None:
        """Apply `--weight-names`.

        A tensor that several rules match gets each new name, which ties weights.
        """
        path = call.options(WeightOptions).weight_names
        assert path is not None
        new_names: dict[LazyTensor, list[str]] = defaultdict(list)
        for rule in read_renamings(path):
            matched = {
                tensor: name for tensor in self.tensors if (name := rule.apply(tensor.name)) is not None
            }
            if not matched:
                call.report(
                    Diagnostic("this matches no tensor of --weights", "warning", str(path), rule.line, 1)
                )
            for tensor, name in matched.items():
                new_names[tensor].append(name)
        self.tensors = [
            replace(tensor, name=name)
            for tensor in self.tensors
            for name in dict.fromkeys(new_names[tensor] or [tensor.name])
        ]

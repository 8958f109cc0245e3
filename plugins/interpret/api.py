"""What other plugins may use of this one."""

from .arguments import inputs_for
from .generating import generate_inputs
from .stepping import branch_taken, group_leaves
from .tensor_files import load_tensors, save_tensors, tensors_as_bytes

__all__ = [
    "branch_taken",
    "generate_inputs",
    "group_leaves",
    "inputs_for",
    "load_tensors",
    "save_tensors",
    "tensors_as_bytes",
]

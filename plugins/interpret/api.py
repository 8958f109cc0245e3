"""What other built-in plugins use of this one. It has no `__all__`: it is not public."""

from .arguments import inputs_for as inputs_for
from .callbacks import drop_debug_callbacks as drop_debug_callbacks
from .generating import generate_inputs as generate_inputs
from .stepping import branch_taken as branch_taken
from .stepping import group_leaves as group_leaves
from .tensor_files import load_tensors as load_tensors
from .tensor_files import save_tensors as save_tensors

"""A plugin that teaches `--canonicalize` about TTIR, a dialect that jaxlib does not have.

TTIR's ops are in destination-passing style: the last operand is the buffer for the result.

    %out = tensor.empty() : tensor<2x3xf32>
    %y = "ttir.relu"(%x, %out) : (tensor<2x3xf32>, tensor<2x3xf32>) -> tensor<2x3xf32>
"""

from typing import TYPE_CHECKING

from stablehlo_translate import Dialect, hookimpl
from stablehlo_translate.plugins.canonicalize import Folder, Pattern, Trait

# A plugin is imported at every start of the command, so the engine is imported only where it is used.
if TYPE_CHECKING:
    from stablehlo_translate.ir import Value
    from stablehlo_translate.plugins.canonicalize.api import Match


def identity_permute(match: "Match") -> "Value | None":
    permutation = list(match.op.attributes["permutation"])
    return match.operands[0] if permutation == sorted(permutation) else None


def merge_permutes(match: "Match") -> "Value | None":
    from jaxlib.mlir import ir

    inner = match.producer(0, "ttir.permute")
    if inner is None:
        return None
    first, second = (list(op.attributes["permutation"]) for op in (inner, match.op))
    # Changing the op in place keeps its buffer, its location and its other attributes.
    match.op.attributes["permutation"] = ir.DenseI64ArrayAttr.get([first[each] for each in second])
    match.op.operands[0] = inner.operands[0]
    return match.op.result


@hookimpl
def register_dialects() -> list[Dialect]:
    return [Dialect("ttir")]


@hookimpl
def register_rewrites() -> list[Trait | Folder | Pattern]:
    return [
        Trait("ttir.relu", "idempotent", destination=True),
        Trait("ttir.neg", "involution", destination=True),
        Trait("ttir.maximum", "binary-idempotent", destination=True),
        Trait("ttir.multiply", "commutative", destination=True),
        Trait("ttir.multiply", "identity", "one", destination=True),
        Trait("ttir.constant", "constant"),
        Trait("ttir.permute", "pure"),
        Folder("ttir.identity-permute", "ttir.permute", identity_permute),
        Pattern("ttir.merge-permutes", "ttir.permute", merge_permutes),
    ]

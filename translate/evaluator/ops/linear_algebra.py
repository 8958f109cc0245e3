"""Factorizations, transforms and normalizations. They are computed in wider floats, and rounded once."""

import math
from typing import NamedTuple, Self

import numpy as np
from jaxlib.mlir import ir

from ..definitions import defines
from ..evaluation import Op
from ..numbers import Array


@defines("cholesky", "function")
def cholesky(op: Op, a: Array) -> Array:
    """The spec leaves open the other triangle (zeros here), and a matrix that has no such factor (NaNs)."""
    a = a if op.flag("lower") else a.conj().swapaxes(-1, -2)
    factor = np.zeros(a.shape, a.dtype)
    for column in range(a.shape[-1]):
        known = factor[..., column:, :column] @ factor[..., column, :column, None].conj()
        rest = a[..., column:, column] - known[..., 0]
        factor[..., column:, column] = rest / (diagonal := np.sqrt(rest[..., :1].real))
        factor[..., column, column] = diagonal[..., 0]
    factor = np.where(np.isnan(factor).any((-1, -2), keepdims=True), np.nan, factor)
    return factor if op.flag("lower") else factor.conj().swapaxes(-1, -2)


@defines("triangular_solve", "function")
def triangular_solve(op: Op, a: Array, b: Array) -> Array:
    a = a.conj() if op.choice("transpose_a") == "ADJOINT" else a
    # x * a = b is solved as transpose(a) * transpose(x) = transpose(b).
    is_transposed = (op.choice("transpose_a") != "NO_TRANSPOSE") == op.flag("left_side")
    a = a.swapaxes(-1, -2) if is_transposed else a
    x, size = np.array(b if op.flag("left_side") else b.swapaxes(-1, -2)), a.shape[-1]
    is_lower = op.flag("lower") != is_transposed
    for row in range(size) if is_lower else reversed(range(size)):
        known = slice(0, row) if is_lower else slice(row + 1, size)
        x[..., row, :] -= (a[..., row, None, known] @ x[..., known, :])[..., 0, :]
        if not op.flag("unit_diagonal"):
            x[..., row, :] /= a[..., row, row, None]
    return x if op.flag("left_side") else x.swapaxes(-1, -2)


@defines("fft", "function")
def fft(op: Op, operand: Array) -> Array:
    lengths = op.integers("fft_length")
    if not operand.size:
        return np.zeros(op.shape)
    transform = getattr(np.fft, f"{op.choice('fft_type').lower()}n")
    return np.asarray(transform(operand, lengths, range(-len(lengths), 0)))


class _Features(NamedTuple):
    """What the batch normalizations share: the axes other than that of the features."""

    others: tuple[int, ...]
    epsilon: float

    @classmethod
    def of(cls, op: Op, operand: Array) -> Self:
        others = tuple(axis for axis in range(operand.ndim) if axis != op.integer("feature_index"))
        return cls(others, ir.FloatAttr(op.operation.attributes["epsilon"]).value)

    def spread(self, vector: Array) -> Array:
        return np.expand_dims(vector, self.others)

    def mean(self, operand: Array) -> Array:
        return np.asarray(operand.sum(self.others) / math.prod(operand.shape[axis] for axis in self.others))

    def normalized(self, operand: Array, mean: Array, variance: Array) -> Array:
        return np.asarray((operand - self.spread(mean)) / np.sqrt(self.spread(variance) + self.epsilon))


@defines("batch_norm_inference", "function")
def batch_norm_inference(
    op: Op, operand: Array, scale: Array, offset: Array, mean: Array, variance: Array
) -> Array:
    features = _Features.of(op, operand)
    return np.asarray(
        features.spread(scale) * features.normalized(operand, mean, variance) + features.spread(offset)
    )


@defines("batch_norm_training", "function")
def batch_norm_training(op: Op, operand: Array, scale: Array, offset: Array) -> list[Array]:
    features = _Features.of(op, operand)
    mean = features.mean(operand)
    variance = features.mean(np.square(operand - features.spread(mean)))
    return [batch_norm_inference(op, operand, scale, offset, mean, variance), mean, variance]


@defines("batch_norm_grad", "function")
def batch_norm_grad(
    op: Op, operand: Array, scale: Array, mean: Array, variance: Array, grad_output: Array
) -> list[Array]:
    features = _Features.of(op, operand)
    normalized = features.normalized(operand, mean, variance)
    explained = features.spread(features.mean(grad_output)) + normalized * features.spread(
        features.mean(grad_output * normalized)
    )
    grad_operand = features.spread(scale / np.sqrt(variance + features.epsilon)) * (grad_output - explained)
    return [grad_operand, (grad_output * normalized).sum(features.others), grad_output.sum(features.others)]

"""JAX writes each library's calls. numpy says what their results must be."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.lax import linalg

from faults import backend_that
from stablehlo_translate import Backend, Registry, check_model, check_ops, run_program, translate
from stablehlo_translate.execution import find_backend
from stablehlo_translate.schemas import report_pb2
from support import assert_close, main, run_on_xla

PLATFORMS = ["cpu", "cuda", "tpu"]
SHAPES = [(1, 1), (2, 5, 5), (6, 3), (3, 4)]


def matrix(shape, dtype=np.float32, rank=None):
    random = np.random.default_rng(sum(shape))

    def draw(*sizes):
        real, imaginary = random.standard_normal((2, *shape[:-2], *sizes))
        return real + 1j * imaginary if np.dtype(dtype).kind == "c" else real

    return (draw(*shape[-2:]) if rank is None else draw(shape[-2], rank) @ draw(rank, shape[-1])).astype(
        dtype
    )


def adjoint(a):
    return a.conj().swapaxes(-1, -2)


def exported(function, platform, *arrays):
    return jax.jit(function).trace(*arrays).lower(lowering_platforms=(platform,)).as_text()


def in_plain_ops(function, platform, *arrays):
    text = exported(function, platform, *arrays)
    assert "custom_call" in text
    plain = translate(text, "legalize", lower_custom_calls=True).text
    assert "custom_call" not in plain
    return run_program(plain, list(arrays), engine="spec")


def assert_orthonormal(q):
    assert_close(
        [adjoint(q) @ q], [np.broadcast_to(np.eye(q.shape[-1]), (*q.shape[:-2], *q.shape[-1:] * 2))], 1e-5
    )


def every(shapes):
    """Each platform in f32, and each shape in both types."""
    cases = [(platform, shapes[1], np.float32) for platform in PLATFORMS[1:]]
    cases += [("cpu", shape, dtype) for shape in shapes for dtype in (np.float32, np.complex64)]
    return pytest.mark.parametrize(("platform", "shape", "dtype"), cases, ids=str)


@every([(1, 1), (2, 5, 5)])
def test_cholesky(platform, shape, dtype):
    if platform != "tpu":  # There it is an op.
        a = matrix(shape, dtype) @ adjoint(matrix(shape, dtype)) + np.eye(shape[-1], dtype=dtype)
        assert_close(in_plain_ops(jnp.linalg.cholesky, platform, a), [np.linalg.cholesky(a)], 1e-5)
        assert np.isnan(in_plain_ops(jnp.linalg.cholesky, platform, -a)[0][..., 0]).all()


@every(SHAPES)
def test_lu_has_lapacks_pivots(platform, shape, dtype):
    a = matrix(shape, dtype)
    assert_close(in_plain_ops(linalg.lu, platform, a), linalg.lu(a), 1e-5)


def test_a_singular_matrix_has_an_lu_and_a_determinant_of_zero():
    a = np.diag(np.float32([1, 0, 2, 3]))
    assert in_plain_ops(jnp.linalg.det, "cpu", a)[0] == 0


@every(SHAPES)
def test_qr_has_lapacks_signs(platform, shape, dtype):
    a = matrix(shape, dtype)
    found = in_plain_ops(partial(jnp.linalg.qr, mode="complete"), platform, a)
    assert_close(found, np.linalg.qr(a, "complete"), 1e-5)


@pytest.mark.parametrize("lower", [True, False])
@every([(1, 1), (2, 5, 5), (8, 8)])
def test_eigh_reads_one_triangle(platform, shape, dtype, lower):
    a, method = matrix(shape, dtype), linalg.EighImplementation.JACOBI if platform == "tpu" else None
    eigh = partial(linalg.eigh, lower=lower, symmetrize_input=False, implementation=method)
    vectors, values = in_plain_ops(eigh, platform, a)
    true_values, true_vectors = np.linalg.eigh(a.astype(np.complex128), "L" if lower else "U")
    assert_close(
        [values, abs(adjoint(true_vectors) @ vectors)], [true_values, abs(adjoint(vectors) @ vectors)], 2e-5
    )
    assert_orthonormal(vectors)


@pytest.mark.parametrize(
    "a", [np.zeros((3, 3)), np.eye(4), np.ones((5, 5)), np.ones((2, 2)) * 1e30, np.ones((2, 2)) * 1e-30]
)
def test_eigh_of_equal_and_extreme_eigenvalues(a):
    scale, (values, vectors) = a.max() or 1, in_plain_ops(jnp.linalg.eigh, "cpu", a.astype(np.float32))
    assert_close(
        [values / scale, vectors * (values / scale) @ vectors.T],
        [np.linalg.eigvalsh(a) / scale, a / scale],
        1e-5,
    )
    assert_orthonormal(vectors)


@pytest.mark.parametrize("is_full", [True, False])
@pytest.mark.parametrize(
    ("platform", "method", "a"),
    [
        *(
            ("cpu", "DEFAULT", matrix(shape, dtype))
            for shape in SHAPES
            for dtype in (np.float32, np.complex64)
        ),
        ("cpu", "QR", matrix((6, 5), rank=2)),
        ("cpu", "QR", np.zeros((3, 2), np.float32)),
        *(("cuda", method, matrix((3, 4), np.complex64)) for method in ("QR", "JACOBI", "POLAR")),
    ],
)
def test_svd(platform, method, a, is_full):
    svd = partial(linalg.svd, full_matrices=is_full, algorithm=linalg.SvdAlgorithm[method])
    (u, values, vh), count = in_plain_ops(svd, platform, a), min(a.shape[-2:])
    product = u[..., :count] * values[..., None, :] @ vh[..., :count, :]
    assert_close([values, product], [np.linalg.svd(a, compute_uv=False), a], 1e-5)
    assert_orthonormal(u)
    assert_orthonormal(adjoint(vh))


@pytest.mark.parametrize("platform", PLATFORMS[:2])
def test_singular_values_alone(platform):
    a = matrix((4, 7))
    assert_close(in_plain_ops(jnp.linalg.svdvals, platform, a), [np.linalg.svdvals(a)], 1e-5)


@pytest.mark.parametrize("platform", PLATFORMS)
def test_solve(platform):
    a, b = matrix((4, 4), np.complex64), matrix((4, 2), np.complex64)
    assert_close(in_plain_ops(jnp.linalg.solve, platform, a, b), [np.linalg.solve(a, b)], 1e-4)


def test_exlas_factors_multiply_to_the_matrix():
    a = matrix((3, 3))
    square, bytes_ = "tensor<3x3xf32>", "tensor<3x3xui8>"
    body = f"""%q:2 = stablehlo.custom_call @qr_cpu_custom_call_f32(%x) : ({square}) -> ({square}, {square})
  %l:3 = stablehlo.custom_call @lu_cpu_custom_call_f32(%x) : ({square}) -> ({bytes_}, {square}, {square})
  return %q#0, %q#1, %l#0, %l#1, %l#2 : {square}, {square}, {bytes_}, {square}, {square}"""
    program = main(body, f"%x: {square}", f"{square}, {square}, {bytes_}, {square}, {square}")
    q, r, p, lower, upper = run_on_xla(translate(program, "legalize", lower_custom_calls=True).text, a)
    assert_close([q @ np.triu(r), p @ np.tril(lower) @ np.triu(upper)], [a, a], 1e-5)


def everything(a):
    square = a.T @ a + jnp.eye(a.shape[1], dtype=a.dtype)
    return (
        jnp.linalg.eigh(square),
        jnp.linalg.svd(a),
        jnp.linalg.qr(a),
        linalg.lu(a),
        jnp.linalg.cholesky(square),
    )


@pytest.mark.slow
@pytest.mark.parametrize("check", [check_ops, check_model])
def test_lapack_passes(check):
    a = matrix((6, 4))
    checked = check(
        exported(everything, "cpu", a),
        [a],
        backend="xla",
        **({"op": "custom_call"} if check is check_ops else {}),
    )
    entries = [*checked.report.results, *checked.report.steps] + [checked.report.whole] * (
        check is check_model
    )
    assert {entry.status for entry in entries} == {report_pb2.PASSED}, checked.summary


def with_own_kernels(spoil):
    """LAPACK, with each set of results spoiled."""

    def compile(compilation):
        run = find_backend(Registry(), "xla").compile(compilation.module)
        return lambda arrays: spoil([np.array(result) for result in run(arrays)])

    return Backend("spoiled", "", compile, custom_calls=["lapack_*"])


def flip_all(results):
    return [-result if result.ndim == 2 else result for result in results]


def flip_one(results):
    return (
        [flip_all(results)[0], *results[1:]]
        if results[0].ndim == 2
        else [*results[:1], -results[1], *results[2:]]
    )


def swap_columns(results):
    return [result[:, ::-1] if result.ndim == 2 else result for result in results]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "spoil", "is_right"),
    [
        (jnp.linalg.eigh, flip_all, True),
        (jnp.linalg.eigh, swap_columns, False),
        (jnp.linalg.svd, flip_all, True),
        (jnp.linalg.svd, flip_one, False),
        (jnp.linalg.cholesky, flip_all, False),
        (linalg.lu, flip_all, False),
    ],
)
def test_a_factorization_is_judged_by_what_defines_it(function, spoil, is_right):
    a = matrix((4, 4)) @ matrix((4, 4)).T + np.eye(4, dtype=np.float32)
    checked = check_ops(exported(function, "cpu", a), [a], backend=with_own_kernels(spoil), op="custom_call")
    assert [own.status for own in checked.report.results] == [
        report_pb2.PASSED if is_right else report_pb2.MISMATCH
    ]


@pytest.mark.slow
def test_a_factorization_does_not_excuse_the_ops_beside_it():
    a = matrix((4, 4))
    backend = backend_that(lambda text, _, result: result * 2 if "stablehlo.tanh" in text else result)
    checked = check_model(
        exported(lambda a: jnp.tanh(jnp.linalg.eigvalsh(a)), "cpu", a), [a], backend=backend
    )
    assert [op.op_name for op in checked.report.culprit_ops] == ["stablehlo.tanh"]


@pytest.mark.parametrize("engine", ["spec", "spec:wide"])
@pytest.mark.parametrize("dtype", [np.float32, np.complex64])
def test_the_evaluator_has_the_signs_that_jax_has_on_a_cpu(engine, dtype):
    def both(a):
        return (
            *jnp.linalg.eigh(a[:, :4]),
            *jnp.linalg.svd(a),
            *jnp.linalg.svd(adjoint(a), full_matrices=False),
        )

    a = matrix((2, 6, 4), dtype)
    assert_close(run_program(exported(both, "cpu", a), [a], engine=engine), both(a), 1e-4)


@pytest.mark.slow
def test_a_model_follows_the_backends_own_signs():
    a = matrix((6, 4))
    checked = check_model(exported(everything, "cpu", a), [a], backend="reference")
    assert {own.status for own in (*checked.report.steps, checked.report.whole)} == {report_pb2.PASSED}

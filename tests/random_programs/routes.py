"""Takes a program along each route through `translate`, and compares what comes out with JAX's results."""

import functools

import jax.numpy as jnp
import numpy as np

from stablehlo_translate import Registry, TranslateError, translate
from stablehlo_translate.tensors import save_tensors

from .drawing import Agreement, is_complex, is_inexact

_registry = functools.cache(Registry)


def _translated(source, *names, **options):
    return translate(source, *names, registry=_registry(), **options)


ROUTES = {
    "reference": ("reference", lambda program: program.text),
    "spec": ("spec", lambda program: program.text),
    "xla": ("xla", lambda program: program.text),
    "canonicalize": ("auto", lambda program: _translated(program.text, "canonicalize").data),
    "inline": ("auto", lambda program: _translated(program.text, "legalize", inline=True).data),
    "oldest target": ("auto", lambda program: _translated(program.text, "serialize", target="oldest").data),
    "HLO text": (
        "auto",
        lambda program: _translated(program.text, "mlir-to-hlo", print_large_constants=True).data,
    ),
    "HLO proto": (
        "auto",
        lambda program: _translated(program.text, "mlir-to-hlo", emit_binary_proto=True).data,
    ),
    "optimized HLO": ("auto", lambda program: program.optimized_hlo),
}
"""For each, the engine and what it is given."""


def findings(program, folder):
    """What went wrong on each route where something did."""
    save_tensors(folder / "inputs.npz", "arg", program.inputs)
    found = {}
    for route, (engine, source_of) in ROUTES.items():
        try:
            files = {"inputs": folder / "inputs.npz", "outputs": folder / "outputs.npz"}
            _translated(source_of(program), "interpret", engine=engine, **files)
        except TranslateError as error:
            # An older reference engine has no FFT, and says so.
            if not (engine == "reference" and "cannot run 'stablehlo.fft'" in str(error)):
                found[route] = f"refused: {error}"
            continue
        with np.load(folder / "outputs.npz") as stored:
            for index, (expected, agreement) in enumerate(program.expected):
                actual = stored[f"result{index}"].view(expected.dtype)
                if not agrees(actual, expected, agreement):
                    found[route] = f"result {index} is {actual.tolist()}, but JAX gives {expected.tolist()}"
    return found


def agrees(actual, expected, agreement):
    if actual.shape != expected.shape or not is_inexact(expected.dtype):
        return np.array_equal(actual, expected)
    epsilon = float(jnp.finfo(expected.dtype).eps)
    wide = np.complex128 if is_complex(expected.dtype) else np.float64
    actual, expected = actual.astype(wide), expected.astype(wide)
    if agreement == Agreement.ROUNDED:
        tolerance = epsilon * (4 if epsilon > 1e-4 else 64)
        # An FFT's error is relative to its largest element.
        scale = np.abs(expected[np.isfinite(expected)]).max(initial=1)
        return np.allclose(actual, expected, rtol=tolerance, atol=tolerance * min(scale, 8), equal_nan=True)
    if not np.array_equal(actual, expected, equal_nan=True):
        return False
    if agreement == Agreement.EQUAL:
        return True
    parts = ((actual.real, expected.real), (actual.imag, expected.imag))
    return all(
        np.array_equal(np.signbit(found[wanted == 0]), np.signbit(wanted[wanted == 0]))
        for found, wanted in parts
    )

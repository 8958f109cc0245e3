"""What IREE and LiteRT share when their runners are called in this process."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from jaxlib.mlir import ir

from stablehlo_translate import DeviceExecutable, TranslateError
from stablehlo_translate.execution import UnusableBackendError, adapting
from stablehlo_translate.lowering import make_runnable
from stablehlo_translate.lowering.shardings.annotations import drop_any_shardings
from stablehlo_translate.tensors.dtypes import Arrays


@contextmanager
def in_the_backend() -> Iterator[None]:
    """Pass a runner's errors on in the backend's own words."""
    try:
        yield
    except ConnectionError as error:
        raise UnusableBackendError(str(error)) from None
    except (RuntimeError, ValueError) as error:
        raise TranslateError(str(error)) from None


def make_plain(module: ir.Module, name: str) -> None:
    """For a backend without Shardy, whose marks JAX leaves even on programs for one device."""
    with adapting(f"preparing the program for {name}"):
        make_runnable(module)
        drop_any_shardings(module)


def executable_of(
    compiled: Any, dtypes: list[Any], name: str, *, stays_on_device: bool = True
) -> DeviceExecutable:
    def load(arrays: Arrays) -> Callable[[], Any]:
        with adapting(f"handing the arguments to {name}"):
            run: Callable[[], Any] = compiled.load(arrays)
            return run

    def execute(arrays: Arrays) -> Arrays:
        run = load(arrays)
        with in_the_backend():
            results = run()
        with adapting(f"reading {name}'s results"):
            return list(compiled.fetch(results, dtypes))

    return DeviceExecutable(
        execute, load if stays_on_device else None, None, compiled.memory, compiled.optimized
    )

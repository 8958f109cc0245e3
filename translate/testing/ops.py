"""Makes a pytest test of each distinct op of a model."""

import fcntl
import hashlib
import os
import tempfile
import warnings
from collections.abc import Callable, Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ..api import Loadable, translate
from ..api.arguments import BackendLike, as_files
from ..api.checks import run_check
from ..core.options import flags_of
from ..core.registry import Registry
from ..core.report_options import SuiteOptions
from ..core.shared_options import InputOptions, OpFilters
from ..run.plan import Plan

if TYPE_CHECKING:
    import pytest

    from stablehlo_translate.schemas import bundle_pb2, report_pb2

_OF_SUITE = {"op", "location", "thorough"}


def op_tests(
    programs: "Loadable | list[Loadable] | None" = None,
    /,
    *,
    backend: BackendLike | None = None,
    xfail: Collection[str] = (),
    registry: Registry | None = None,
    **options: Any,
) -> Callable[..., None]:
    """A pytest test for each distinct op. Assign it to a name such as `test_op`. Keywords are `check_ops`'s.

    Each test is named after its bundle, as in `test_op[gather-1f3c5a7e90]`. `xfail` lists the ids or op
    names, with `*` as a wildcard, that are known to fail. The first test that runs checks all the selected
    ops in one go, also under xdist, and the others read its report. A polymorphic model needs `shapes`.

    With no programs, the tests are the cases of the conformance suite, and the keywords are its flags.
    """
    import pytest

    from stablehlo_translate.schemas.report import read_report

    from ..reports import is_named, targets_of

    patterns = [xfail] if isinstance(xfail, str) else xfail
    known = pytest.mark.xfail(reason="listed in xfail", raises=AssertionError, strict=True)
    cases = [
        pytest.param(
            bundle.id,
            id="-".join([bundle.id, *targets_of(bundle)]),
            marks=[known] if any(is_named(bundle, pattern) for pattern in patterns) else [],
        )
        for bundle in _bundles(programs, registry or Registry(), options)
    ]

    @cache
    def results(folder: Path, ids: tuple[str, ...]) -> dict[str, "report_pb2.Result"]:
        with folder.with_suffix(".lock").open("w") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX)
            if not folder.with_suffix(".done").exists():
                kind, given = ("conformance", []) if programs is None else ("check-ops", programs)
                tensors = {name: options.get(name) for name in ("inputs", "weights")}
                flags = {name: value for name, value in options.items() if name not in tensors}
                run_check(kind, given, tensors, backend, folder, registry, flags | {"id": ids})
                folder.with_suffix(".done").touch()
        return {result.id: result for result in read_report(folder).results}

    @pytest.mark.parametrize("bundle_id", cases)
    def test(
        bundle_id: str, request: "pytest.FixtureRequest", tmp_path_factory: "pytest.TempPathFactory"
    ) -> None:
        __tracebackhide__ = True
        name = request.node.nodeid.rpartition("[")[0]
        items: list[Any] = [item for item in request.session.items if item.nodeid.startswith(f"{name}[")]
        base = tmp_path_factory.getbasetemp()
        shared = base.parent if "PYTEST_XDIST_WORKER" in os.environ else base
        folder = shared / f"report-{hashlib.sha256(name.encode()).hexdigest()[:8]}"
        ids = tuple(item.callspec.params["bundle_id"] for item in items)
        _judge(results(folder, ids)[bundle_id], folder)

    return test


def _bundles(
    programs: "Loadable | list[Loadable] | None", registry: Registry, options: dict[str, Any]
) -> list["bundle_pb2.Bundle"]:
    """List the programs' bundles without running the model, so that collecting the tests is quick."""
    from stablehlo_translate.schemas.bundle_set import is_bundle_set, read_bundles

    if programs is None:
        from ..checking.bundles.conformance import suite_entries

        chosen = Plan(
            registry, ["conformance"], {name: options[name] for name in _OF_SUITE & options.keys()}
        ).options
        return suite_entries(registry, chosen(OpFilters), thorough=chosen(SuiteOptions).thorough)
    if isinstance(programs, str | os.PathLike) and os.path.isdir(programs) and is_bundle_set(Path(programs)):
        return list(read_bundles(Path(programs)))
    of_readers = (group for reader in registry.readers for group in reader.options)
    groups = [*registry.translation("split").options, *of_readers]
    taken = {flag.keyword for group in groups if group is not InputOptions for flag in flags_of(group)}
    with tempfile.TemporaryDirectory() as scratch:
        folder, own = Path(scratch, "bundles"), {key: options[key] for key in taken & options.keys()}
        own |= as_files(Path(scratch), weights=own.pop("weights", None))
        admits = options.get("allow_unregistered_dialect", False)
        translate(
            programs, "split", output=folder, registry=registry, allow_unregistered_dialect=admits, **own
        )
        return list(read_bundles(folder))


def _judge(result: "report_pb2.Result", folder: Path) -> None:
    import pytest

    from stablehlo_translate.schemas import report_pb2
    from stablehlo_translate.schemas.report import PAGE

    __tracebackhide__ = True
    if result.status == report_pb2.SKIPPED:
        pytest.skip(result.message)
    if result.status != report_pb2.PASSED:
        lines = [f"{report_pb2.Status.Name(result.status)}: {result.message}", result.stderr]
        lines += [f"reproducer: {folder / result.id}", f"report: {folder / PAGE}"]
        raise AssertionError("\n".join(filter(None, lines)))
    if result.weakness:
        warnings.warn(f"{result.id} passed, but that proves little: {result.weakness}", stacklevel=2)

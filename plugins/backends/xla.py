"""XLA through PJRT. Every device is given the whole of each argument, and holds the whole of each result."""

import os
import re
import tempfile
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cache, partial
from pathlib import Path
from typing import Any

import numpy as np
from jaxlib.mlir import ir
from numpy.typing import NDArray

from stablehlo_translate import (
    Compilation,
    DeviceExecutable,
    Executable,
    Source,
    TranslateError,
    check_size,
    without_stack,
)
from stablehlo_translate.execution import UnusableBackendError, adapting
from stablehlo_translate.execution.spec import UNOPTIMIZED
from stablehlo_translate.ir import (
    byte_size,
    device_grid,
    devices_needed,
    entries_of,
    entry_function,
    error_at,
    is_partitioned,
    is_python_callback,
    shape_of,
    signature_of,
    string_attribute,
    to_bytecode,
    walk,
)
from stablehlo_translate.lowering import (
    SAY_WHAT_IT_MEANS,
    constrain_shardings,
    drop_shardings,
    inline_blobs,
    lower_quantized,
    lower_to_stablehlo,
    make_runnable,
    partitions_to_replicas,
    require_static,
    target_of,
)
from stablehlo_translate.lowering.shardings.annotations import shardings_to_constraints
from stablehlo_translate.lowering.shardings.ragged import ragged_groups
from stablehlo_translate.tensors.dtypes import Arrays

from .runners import on_xla
from .xla_bounds import Bounds

_TARGET = "target_config"
_TOPOLOGY = "1x1x8"
_described: dict[str, list[Any]] = {}
_MOST_HOST_DEVICES = 256
_NEEDS_A_HOST = {f"stablehlo.{name}" for name in ("infeed", "outfeed", "send", "recv")} | {
    "interpreter.run_parallel"
}
_NATIVE = {"builtin", "func", "stablehlo", "chlo", "sdy"}
# These passes use reciprocals and fuse multiply-adds. At a tie, a quantized result is then a whole step off.
_CHANGING_LAST_BITS = "algsimp,fusion"
_ALWAYS_NEEDED = re.compile(
    r"pipeline-start|layout.assignment|copy.insertion|partitioning|shardy|fusion.wrapper"
)


def open(platform: str, options: Mapping[str, str]) -> dict[str, str]:
    if platform in ("", "cpu") and _TARGET not in options:
        return {}
    # Or JAX would take most of a GPU's memory, and leave none for a second backend.
    os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")
    if _TARGET in options:
        _described[platform] = _described_devices(platform, options[_TARGET])
    device = _devices(platform, 1)[0]
    return {
        "device": device.device_kind,
        "platform version": " ".join(device.client.platform_version.split()),
    }


def devices(platform: str) -> int:
    found = _devices(platform or "cpu", 1)
    return _MOST_HOST_DEVICES if platform in ("", "cpu") else len(found)


def compile(compilation: Compilation) -> Executable:
    if _TARGET in compilation.options and not compilation.compile_only:
        raise UnusableBackendError(
            f"a device that is only described by {_TARGET} runs nothing; add --compile-only"
        )
    return compile_on(compilation, partial(_devices, compilation.variant or "cpu"), "XLA")


def settings_for_runner(compilation: Compilation) -> dict[str, Any]:
    """Also makes the module fit for XLA in another Python."""
    with adapting("preparing the program for XLA"):
        _lower(compilation.module)
        require_static(compilation.module)
    _prepare(compilation.module, compilation.variant)
    return {"platform": compilation.variant or "cpu", "options": compiler_options(compilation)}


def compile_on(compilation: Compilation, devices_for: Callable[[int], list[Any]], name: str) -> Executable:
    """`devices_for` gives the devices of a client, at least as many as it is asked for if it can."""
    module = compilation.module
    with adapting("preparing the program for XLA"):
        if compilation.variant in ("", "cpu") and any(map(ragged_groups, walk(module.operation))):
            compilation.report(
                "XLA:CPU has no ragged_all_to_all, so the program ran as plain ops on one device"
            )
            make_runnable(module)
            drop_shardings(module)
        was_quantized = _lower(module)
    require_static(module, allow_bounds=True)
    bounds = Bounds(module)
    ops = _prepare(module, compilation.variant)
    count = devices_needed(module)
    chosen = devices_for(count)[:count]
    if len(chosen) < count:
        raise TranslateError(f"the program needs {count} devices, but {name} has {len(chosen)} here")
    jax = _jax()
    options = _options(module, ops, chosen)
    if was_quantized and chosen[0].platform == "cpu":
        options.executable_build_options.debug_options.xla_disable_hlo_passes = _CHANGING_LAST_BITS
    options.env_option_overrides = list(compiler_options(compilation).items())
    try:
        if _TARGET in compilation.options:
            from jaxlib.xla_client import DeviceList

            loaded = chosen[0].client.compile(module, DeviceList(tuple(chosen)), options)
        else:
            loaded = chosen[0].client.compile_and_load(to_bytecode(module), chosen, options)
    except jax.errors.JaxRuntimeError as error:
        raise _located(error, ops, name) from None
    everywhere = jax.NamedSharding(jax.sharding.Mesh(np.array(chosen), ("all",)), jax.P())

    def placed(*copies: NDArray[Any]) -> Any:
        shards = jax.device_put(list(copies), chosen)
        return (
            shards[0]
            if count == 1
            else jax.make_array_from_single_device_arrays(copies[0].shape, everywhere, shards)
        )

    def load(arguments: Sequence[Arrays]) -> Callable[[], Any]:
        with adapting(f"handing the arguments to {name}"), jax.enable_x64(True):
            given = jax.block_until_ready(
                [placed(*copies) for copies in zip(*map(bounds.padded, arguments), strict=True)]
            )

        def run() -> Any:
            results = loaded.execute_sharded(given).disassemble_into_single_device_arrays()
            for shards in results:
                for shard in shards:
                    shard.block_until_ready()
            return results

        return run

    def execute(arguments: Sequence[Arrays], devices: int = count) -> list[Arrays]:
        try:
            with jax.enable_x64(True):
                results = load(arguments)()
                return [
                    bounds.trimmed([np.asarray(shards[device]) for shards in results])
                    for device in range(devices)
                ]
        except jax.errors.JaxRuntimeError as error:
            raise TranslateError(f"{name} failed to run the program: {without_stack(str(error))}") from None

    return DeviceExecutable(
        lambda arrays: execute([arrays] * count, 1)[0],
        lambda arrays: load([arrays] * count),
        execute if count > 1 else None,
        partial(on_xla.memory_of, loaded),
        partial(on_xla.optimized_text, loaded),
    )


def compiler_options(compilation: Compilation) -> dict[str, str | bool]:
    booleans = {"true": True, "false": False}
    return {
        key.lstrip("-"): booleans.get(text.lower(), text)
        for key, text in compilation.options.items()
        if key != _TARGET
    }


def passes(compilation: Compilation) -> dict[str, dict[str, str]]:
    return passes_of(compile, compilation)


def usual_passes(compilation: Compilation) -> dict[str, dict[str, str]]:
    """For another release of XLA: those that our own second source does without."""
    return _switches(UNOPTIMIZED.by_key["xla_disable_hlo_passes"].split(","), compilation)


def passes_of(
    compile: Callable[[Compilation], object], compilation: Compilation
) -> dict[str, dict[str, str]]:
    """The passes that change a module. XLA dumps a file after each; a plugin that is not XLA dumps none."""
    with tempfile.TemporaryDirectory() as folder:
        options = {**compilation.options, "xla_dump_to": folder, "xla_dump_hlo_pass_re": ".*"}
        with suppress(TranslateError):  # The passes up to a failure are the suspects.
            compile(replace(compilation, options=options))
        dumps = (re.search(r"\.\d{4}\..*?\.after_(.+)\.before_", name) for name in sorted(os.listdir(folder)))
        names = dict.fromkeys(dump[1] for dump in dumps if dump and not _ALWAYS_NEEDED.search(dump[1]))
    return _switches(names, compilation) if names else {}


def _switches(names: Iterable[str], compilation: Compilation) -> dict[str, dict[str, str]]:
    off = compiler_options(compilation).get("xla_disable_hlo_passes")
    found = {name: {"xla_disable_hlo_passes": f"{off},{name}" if off else name} for name in names}
    return found | {"LLVM's optimizations": {"xla_backend_optimization_level": "0"}}


def _lower(module: ir.Module) -> bool:
    """Rewrite a module so that XLA takes it. Returns whether the program was quantized."""
    make_runnable(module)
    constrain_shardings(module)
    partitions_to_replicas(module)
    ops = walk(module.operation)
    inline_blobs(ops)
    if any(op.name.partition(".")[0] not in _NATIVE or "mhlo." in target_of(op) for op in ops):
        lower_to_stablehlo(module)
    return lower_quantized(module)


def _prepare(module: ir.Module, platform: str) -> list[ir.Operation]:
    ops = walk(module.operation)
    for op in ops:
        # Host transfers would wait for ever, and callbacks would call through a stale pointer.
        if op.name in _NEEDS_A_HOST:
            raise error_at(op, f"XLA cannot run '{op.name}' here: nothing is at the other end")
        if is_python_callback(op):
            raise error_at(
                op, "this calls back into the Python process that traced the program, which is gone"
            )
        if target_of(op) == "ApproxTopK" and platform != "tpu" and "mhlo.backend_config" in op.attributes:
            # Only a TPU has the kernel. JAX asks for XLA's exact one on any other platform.
            settings = entries_of(op.attributes["mhlo.backend_config"]) | {
                "is_fallback": ir.BoolAttr.get(True)
            }
            op.attributes["mhlo.backend_config"] = ir.DictAttr.get(settings)
    if any(target_of(op).startswith("lapack_") for op in ops):
        on_xla.load_lapack()
    # Shardings, layouts and donations at the boundary would change what the caller must pass.
    main = entry_function(module)
    if "mhlo.input_output_alias" in module.operation.attributes:
        del module.operation.attributes["mhlo.input_output_alias"]
    if devices_needed(module) > 1 and not is_partitioned(module):
        shardings_to_constraints(main)
    for name in ("arg_attrs", "res_attrs"):
        if name in main.attributes:
            del main.attributes[name]
    signature = signature_of(main)
    if devices_needed(module) > 1:
        # Left open, they would be sharded after their neighbours.
        mesh = next((op for op in ops if op.name == "sdy.mesh"), None)
        main.attributes["arg_attrs"] = _replicated(signature.inputs, mesh)
        main.attributes["res_attrs"] = _replicated(signature.results, mesh)
    check_size(sum(map(byte_size, (*signature.inputs, *signature.results))), "the data of the program")
    return ops


def _replicated(types: list[ir.Type], mesh: ir.Operation | None) -> ir.ArrayAttr:
    if mesh is None:
        return ir.ArrayAttr.get(
            [ir.DictAttr.get({"mhlo.sharding": ir.StringAttr.get("{replicated}")})] * len(types)
        )
    name = ir.FlatSymbolRefAttr.get(string_attribute(mesh, "sym_name"))
    shardings = (f"#sdy.sharding<{name}, [{', '.join(['{}'] * len(shape_of(type_)))}]>" for type_ in types)
    return ir.ArrayAttr.get(
        [ir.DictAttr.get({"sdy.sharding": ir.Attribute.parse(sharding)}) for sharding in shardings]
    )


def _options(module: ir.Module, ops: list[ir.Operation], chosen: list[Any]) -> Any:
    from jaxlib import xla_client

    replicas = device_grid(module).replicas
    options = xla_client.CompileOptions()
    options.num_replicas, options.num_partitions = replicas, len(chosen) // replicas
    ids = np.array([device.id for device in chosen]).reshape(replicas, -1)
    options.device_assignment = xla_client.DeviceAssignment.create(ids)
    options.executable_build_options.use_spmd_partitioning = options.num_partitions > 1
    options.executable_build_options.use_shardy_partitioner = any(op.name.startswith("sdy.") for op in ops)
    return options


def _located(error: Exception, ops: list[ir.Operation], name: str) -> TranslateError:
    message = f"{name} cannot compile the program: " + str(error).strip().partition("\n")[0][:600]
    words = set(re.split(r"[\s'\"]+", str(error)))
    named = (op for op in ops if string_attribute(op, "call_target_name") in words - {""})
    culprit = next(named, None)
    return error_at(culprit, message, hint=SAY_WHAT_IT_MEANS) if culprit else TranslateError(message)


@cache
def _jax() -> Any:
    import jax

    return jax


@cache
def _described_devices(platform: str, path: str) -> list[Any]:
    """Devices to compile for that are not there. The file is XLA's GpuTargetConfigProto, as text."""
    try:
        description = Source(path, Path(path)).text()
    except OSError as error:
        raise TranslateError(f"cannot open '{path}': {error.strerror}") from None
    os.environ.setdefault("JAX_SKIP_CUDA_CONSTRAINTS_CHECK", "1")
    _jax().config.update("jax_platforms", "cpu")
    from jax.experimental.topologies import get_topology_desc

    try:
        return list(
            get_topology_desc("described", platform, target_config=description, topology=_TOPOLOGY).devices
        )
    except (RuntimeError, NotImplementedError) as error:
        hint = "it needs JAX's plugin for that platform, and a GpuTargetConfigProto as text"
        raise TranslateError(
            f"cannot describe a device of '{platform}' by '{path}': {error}", hint=hint
        ) from None


def _devices(platform: str, count: int) -> list[Any]:
    return _described.get(platform) or _real_devices(platform, count)


@cache
def _real_devices(platform: str, count: int) -> list[Any]:
    jax = _jax()
    if platform == "cpu":
        from jaxlib import xla_client

        # A client of our own: JAX's has a fixed number of devices, and may be the caller's too.
        client: Any = xla_client.make_cpu_client(num_devices=min(count, _MOST_HOST_DEVICES))
        return list(client.devices())
    try:
        return list(jax.devices(platform))
    except RuntimeError as error:
        raise TranslateError(f"JAX cannot see the platform '{platform}': {error}") from None

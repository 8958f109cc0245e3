"""Scripts that run a reduced program with a backend's own tools, for its maintainers."""

from stablehlo_translate import Compilation
from stablehlo_translate.execution.boundary import argument_types, result_types
from stablehlo_translate.ir import dtype_of

from . import iree as iree_backend
from . import xla as xla_backend

_SCRIPT = """\
import ml_dtypes  # It teaches numpy the narrow types.
import numpy as np
{imports}


def load(file, dtypes):
    return [array.view(dtype) for array, dtype in zip(np.load(file).values(), dtypes)]


text = open("module.mlir").read()
{compile}
inputs = load("inputs.npz", {arguments})
{run}
for found, expected in zip(results, load("outputs.npz", {results})):
    print("expected", expected, "found", np.asarray(found), sep="\\n")
"""


def xla(compilation: Compilation) -> str:
    compile_ = f"""\
jax.config.update("jax_enable_x64", True)
device = jax.devices({compilation.variant or "cpu"!r})[0]
options = jax.extend.backend.get_compile_options(1, 1)
options.env_option_overrides = {list(xla_backend.compiler_options(compilation).items())!r}
executable = device.client.compile_and_load(text, [device], options)"""
    run = "results = executable.execute([jax.device_put(array, device) for array in inputs])"
    return _script(compilation, "import jax\nimport jax.extend.backend", compile_, run)


def iree(compilation: Compilation) -> str:
    compile_ = f"""\
flags = {iree_backend.compiler_flags(compilation)!r}
binary = iree.compiler.compile_str(text, input_type="stablehlo", extra_args=flags)
driver = {iree_backend.device_of(compilation)!r}
module = iree.runtime.load_vm_flatbuffer(binary, driver=driver)"""
    run = "results = module.main(*inputs)\nresults = results if isinstance(results, tuple) else [results]"
    return _script(compilation, "import iree.compiler\nimport iree.runtime", compile_, run)


def _script(compilation: Compilation, imports: str, compile_: str, run: str) -> str:
    if compilation.compile_only:
        return f'{imports}\n\ntext = open("module.mlir").read()\n{compile_}\n'
    arguments, results = (
        [dtype_of(type_).name for type_ in types(compilation.module)]
        for types in (argument_types, result_types)
    )
    return _SCRIPT.format(imports=imports, compile=compile_, run=run, arguments=arguments, results=results)

"""The baseline: compile a program with JAX alone, and run it on random inputs. Usage: INPUT OUTPUT."""

import re
import sys

import jax
import numpy as np
from jax.extend import backend

with open(sys.argv[1]) as source:
    text = source.read()
signature = re.search(r"@main\((.*)\) ->", text)[1]
shapes = [
    [int(size) for size in each.split("x")[:-1]] for each in re.findall(r"%arg\d+: tensor<(\w+)>", signature)
]
random = np.random.default_rng(0)
device = jax.devices("cpu")[0]
inputs = [jax.device_put(random.standard_normal(shape, np.float32), device) for shape in shapes]
executable = device.client.compile_and_load(text, [device], backend.get_compile_options(1, 1))
np.savez(sys.argv[2], *map(np.asarray, executable.execute(inputs)))

import os
import re
import signal
import subprocess

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from stablehlo_translate import TranslateError, check_model, translate
from stablehlo_translate.api.arguments import named_backend
from stablehlo_translate.checking.models.ddmin import minimize
from support import COMMAND, NEGATE, arrays, assert_close, cli, run_on_xla, wait_until

LONG = ["negate", "sine"] * 100 + ["tanh"] + ["negate", "sine"] * 99 + ["cosine"] + ["negate"] * 100


def ops_of(folder):
    return re.findall(r"= stablehlo\.(\w+)", (folder / "module.mlir").read_text())


@pytest.mark.slow
def test_a_fault_that_needs_two_of_500_ops(faulty, chain, tmp_path):
    model, folder = chain(LONG), tmp_path / "small"
    assert (
        cli("--check-ops", model, "--backend=faulty", "-o", tmp_path / "r", env=faulty("pair")).returncode
        == 0
    )
    assert cli("--reduce", model, "--backend=faulty", "-o", folder, env=faulty("pair")).returncode == 0
    assert (len(LONG), ops_of(folder)) == (500, ["tanh", "cosine"])
    assert_close(
        run_on_xla((folder / "module.mlir").read_text(), *arrays(folder / "inputs.npz")),
        arrays(folder / "outputs.npz"),
    )


@pytest.mark.slow
def test_a_crash_in_the_compiler_needs_no_data(faulty, chain, tmp_path):
    cli(
        "--reduce",
        chain(["sine", "negate", "ceil", "tanh"]),
        "--backend=faulty",
        "-o",
        tmp_path / "s",
        env=faulty("ceil sine"),
    )
    assert (ops_of(tmp_path / "s"), sorted(os.listdir(tmp_path / "s"))) == (
        ["ceil"],
        ["issue.md", "module.mlir"],
    )


@pytest.mark.slow
def test_a_model_that_does_not_fail(negate, tmp_path):
    done = cli("--reduce", negate, "--backend=reference", "-o", tmp_path / "s")
    assert (done.returncode, "does not fail" in done.err, (tmp_path / "s").exists()) == (1, True, False)


@pytest.mark.slow
def test_the_best_so_far_survives_an_interrupt(faulty, chain, tmp_path):
    model = chain(["sine"] + ["negate"] * 255)
    # Without names, no layer is the sine alone, and so it takes several steps.
    model.write_text(re.sub(r" loc\(.*\)", "", model.read_text()))
    words = ["--reduce", model, "--backend=faulty", "-o", tmp_path / "s"]
    process = subprocess.Popen([*COMMAND, *words], env=faulty("sine stall"))
    wait_until(lambda: (tmp_path / "calls").exists() and len((tmp_path / "calls").read_text().split()) > 5)
    process.send_signal(signal.SIGTERM)
    process.wait(60)
    assert "sine" in ops_of(tmp_path / "s")
    assert len(ops_of(tmp_path / "s")) <= 128


@given(st.sets(st.integers(0, 99), min_size=1, max_size=5))
def test_delta_debugging_finds_exactly_the_culprits(culprits):
    *_, best = minimize(100, lambda kept: culprits <= set(kept))
    assert set(best) == culprits


@pytest.mark.slow
def test_the_folder_fails_again_on_its_own_data(tmp_path):
    def wrong_for_huge_values(compilation):
        return lambda arrays: [-np.minimum(arrays[0], 1e6)]

    with pytest.raises(TranslateError, match="does not fail"):
        translate(NEGATE, "reduce", output=tmp_path / "small")
    name, registry = named_backend(wrong_for_huge_values, None)
    huge = "[dense<[1.0, 1.0e9]> : tensor<2xf32>]"
    printed = translate(
        NEGATE, "reduce", backend=name, args=huge, registry=registry, output=tmp_path / "small"
    ).printed
    assert f"check_model('{tmp_path}/small', backend=backend, by='model'" in printed
    assert check_model(NEGATE, backend=wrong_for_huge_values)
    assert not check_model(tmp_path / "small", backend=wrong_for_huge_values)

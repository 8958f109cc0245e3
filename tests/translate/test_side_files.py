"""A run's files appear together or not at all, and the files that it reads stay the same."""

import errno
import os
import subprocess

import numpy as np
import pytest
from safetensors.numpy import save_file

from stablehlo_translate import (
    Backend,
    FromProgram,
    Transform,
    TranslateError,
    check_model,
    hookimpl,
    load,
    translate,
    write_file,
)
from stablehlo_translate.tensors import open_tensors
from stablehlo_translate.testing import registry_with
from support import COMMAND, NEGATE, cli, main

WEIGHTED = main(
    f"%w = stablehlo.constant dense<{list(range(20))}> : tensor<20xi32>\n  %r = stablehlo.add %x, %w : tensor<20xi32>",
    "%x: tensor<20xi32>",
    "tensor<20xi32>",
)


def with_stages(**functions):
    class Plugin:
        @hookimpl
        def register_translations(self):
            return [
                (FromProgram if name == "last" else Transform)(name, name, function, ["stablehlo", "func"])
                for name, function in functions.items()
            ]

    return registry_with(Plugin())


def fail(call):
    raise TranslateError("no")


@pytest.mark.parametrize("old", [None, b"old"])
@pytest.mark.parametrize(
    "later", [fail, lambda call: call.report("no", "error") or ""], ids=["raised", "told"]
)
@pytest.mark.parametrize("output", [None, "out"])
def test_extracted_weights_wait_for_the_whole_run(tmp_path, later, old, output):
    path = tmp_path / "w.safetensors"
    if old:
        path.write_bytes(old)
    with pytest.raises(TranslateError, match="no"):
        translate(
            WEIGHTED,
            f"extract-weights={path}",
            "last",
            output=output and tmp_path / output,
            registry=with_stages(last=later),
        )
    assert [own.read_bytes() for own in tmp_path.iterdir()] == ([old] if old else [])


def test_a_crash_leaves_the_old_weights(tmp_path, install):
    environment = install("""
        import os
        @hookimpl
        def register_translations():
            return [Transform("die", "die", lambda call: os.abort(), ["stablehlo", "func"])]
    """)
    (path := tmp_path / "w.safetensors").write_bytes(b"old")
    done = cli(f"--extract-weights={path}", "--die", stdin=WEIGHTED, env=environment)
    assert "crashed" in done.err
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [b"old"]


def test_a_later_stage_can_still_take_the_new_weights(tmp_path):
    path = tmp_path / "w.safetensors"
    bound = translate(WEIGHTED, f"extract-weights={path}", "bind-weights", weights=path)
    assert "17, 18, 19]" in bound.text
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("old", [None, b"old"])
@pytest.mark.parametrize("run", [translate, load])
def test_a_plugins_side_file_can_be_read_back_and_is_taken_back(tmp_path, old, run):
    path = tmp_path / "side"

    def write(call):
        for text in (b"first", b"new"):
            write_file(path, text)
            assert path.read_bytes() == text

    if old:
        path.write_bytes(old)
    registry = with_stages(write=write, fail=fail)
    with pytest.raises(TranslateError, match="no"):
        run(NEGATE, "write", "fail", registry=registry)
    assert [own.read_bytes() for own in tmp_path.iterdir()] == ([old] if old else [])
    run(NEGATE, "write", registry=registry)
    assert [own.read_bytes() for own in tmp_path.iterdir()] == [b"new"]


def test_results_are_stored_even_if_they_are_not_the_expected_ones(tmp_path, negate):
    np.savez(tmp_path / "x.npz", np.float32([1, 2]))
    flags = [
        f"--{name}={tmp_path}/{file}.npz"
        for name, file in (("inputs", "x"), ("expected", "x"), ("outputs", "y"))
    ]
    assert cli("--interpret", *flags, negate).returncode == 1
    assert np.load(tmp_path / "y.npz")["result0"].tolist() == [-1, -2]


def test_standard_input_is_protected_as_a_named_input_is(negate):
    with negate.open() as stream:
        done = subprocess.run(
            [*COMMAND, "--inspect", "-o", negate], stdin=stream, capture_output=True, text=True
        )
    assert (done.returncode, negate.read_text()) == (2, NEGATE)
    assert "would destroy the input" in done.stderr


def _save(path, value):
    array = np.full(20_000, value, "f4")
    save_file({"arg0": array}, path) if path.suffix == ".safetensors" else np.save(path, array)


@pytest.mark.parametrize("name", ["w.safetensors", "w.npy"])
@pytest.mark.parametrize("in_place", [False, True])
def test_a_file_of_the_same_size_and_time_is_noticed(tmp_path, name, in_place):
    path, other = tmp_path / name, tmp_path / f"other-{name}"
    _save(path, 1)
    _save(other, 2)
    (tensor,), status = open_tensors(path), path.stat()
    assert tensor.read()[-1] == 1
    while path.stat().st_ctime_ns == status.st_ctime_ns and path.stat().st_ino == status.st_ino:
        path.write_bytes(other.read_bytes()) if in_place else other.replace(path)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    with pytest.raises(OSError, match="was changed or replaced"):
        tensor.read()


def _checked_on(compile_, **options):
    class Plugin:
        @hookimpl
        def register_backends(self):
            return [Backend("acme", "acme", compile_)]

    type_ = "tensor<20000xf32>"
    body = f"%y = stablehlo.negate %x : {type_}\n  %r = stablehlo.negate %y : {type_}"
    program = main(body, f"%x: {type_}", type_)
    return check_model(program, backend="acme", by="op", registry=registry_with(Plugin()), **options)


@pytest.mark.slow
def test_a_checkpoint_that_is_replaced_does_not_blame_the_backend(tmp_path):
    _save(path := tmp_path / "w.safetensors", 1)
    _save(other := tmp_path / "other.safetensors", 2)

    def replace_it(compilation):
        if other.exists():
            other.replace(path)
        return lambda arrays: [-arrays[0]]

    with pytest.raises(TranslateError, match=r"w\.safetensors' was changed or replaced"):
        _checked_on(replace_it, weights=path)


@pytest.mark.slow
def test_a_full_disk_does_not_blame_the_backend():
    def fill_it(compilation):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(TranslateError, match="No space left on device"):
        _checked_on(fill_it)

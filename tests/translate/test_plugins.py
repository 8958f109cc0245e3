import os
import re
import subprocess
import sys
import types
import zipfile

import pytest

from stablehlo_translate import FromProgram, hookimpl
from stablehlo_translate.testing import registry_with
from support import COMMAND, NEGATE, ROOT, cli


def translation(function="lambda call: 'hello'", name="hello", more=""):
    return f"""
        @hookimpl
        def register_translations():
            return [FromProgram({name!r}, "Say hello", {function}{more})]
    """


@pytest.mark.slow
def test_a_translation_with_an_option_and_its_own_dialects(install):
    env = install(
        """
        from dataclasses import dataclass
        @dataclass(frozen=True)
        class Greeting:
            times: int = option(1, "how often")
        """
        + translation("lambda call: 'hi' * call.options(Greeting).times", more=", options=[Greeting]")
    )
    assert cli("--legalize", "--hello", "--times=2", stdin=NEGATE, env=env).out == "hihi"
    assert "package: acme" in cli("--list", env=env).out
    erf = NEGATE.replace("stablehlo.negate %x :", "chlo.erf %x : tensor<2xf32> ->")
    assert "'chlo' is not loaded" in cli("--hello", stdin=erf, env=env).err


@pytest.mark.slow
@pytest.mark.parametrize(
    ("source", "warning"),
    [
        ("import not_there", "acme_plugin (from acme) failed to load: ModuleNotFoundError"),
        ("raise SystemExit(3)", "failed to load: SystemExit"),
        ("@hookimpl\ndef register_translation(): ...", "did you mean 'register_translations'?"),
        ("def register_readers(): ...", "without @hookimpl"),
        (
            "@hookimpl\ndef register_translations(): 1 / 0",
            "failed in register_translations: ZeroDivisionError",
        ),
        ("@hookimpl\ndef register_dialects(): return [1]", "expected a Dialect"),
        (
            translation(name="serialize"),
            "(from acme) is left without 'serialize': that name is taken by stablehlo_translate.plugins.portable (from stablehlo-translate)",
        ),
        (
            translation(
                more=", options=[__import__('dataclasses').make_dataclass('G', [('target', str, '')], frozen=True)]"
            ),
            "--target is taken by stablehlo_translate.plugins.portable",
        ),
    ],
)
def test_a_broken_plugin_costs_a_warning_and_not_the_run(install, source, warning):
    done = cli("--serialize", stdin=NEGATE, env=install(source))
    assert (done.returncode, done.stdout[:4]) == (0, b"ML\xefR")
    assert done.err.count(warning) == 1


@pytest.mark.slow
@pytest.mark.parametrize(
    ("function", "message"),
    [
        ("lambda call: {}['key']", "--hello (from acme) failed: KeyError: 'key'"),
        ("lambda call: 3", "expected it to return bytes or str, found int"),
        ("'nowhere:function'", "ModuleNotFoundError"),
        ("lambda call: __import__('os').abort()", "crashed (SIGABRT) while running --hello"),
    ],
)
def test_a_translation_that_raises_is_named(install, function, message):
    done = cli("--hello", stdin=NEGATE, env=install(translation(function)))
    assert done.returncode == 1
    assert message in done.err


@pytest.mark.slow
def test_a_transform_that_breaks_the_program_is_caught(install):
    env = install(
        """
        def spoil(call):
            call.program.module.body.operations[0].regions[0].blocks[0].operations[1].erase()
        @hookimpl
        def register_translations():
            return [Transform("spoil", "", spoil)]
        """
    )
    assert "--spoil made an invalid program" in cli("--spoil", stdin=NEGATE, env=env).err


def test_the_test_helper_is_strict():
    assert "serialize" in registry_with().translations

    class Plugin:
        @hookimpl
        def register_translations(self):
            return [FromProgram("hello", "", "nowhere:function", ["nodialect"])]

    with pytest.raises(AssertionError, match=r"(?s)unknown dialect 'nodialect'.*cannot import nowhere"):
        registry_with(Plugin())


@pytest.mark.slow
def test_the_example_plugin(install, tmp_path):
    env = install((ROOT / "docs/examples/plugin/translate_example_plugin.py").read_text())
    model = ROOT / "docs/examples/mlp.mlir"
    assert cli("--count-ops", "--top=1", model, env=env).out == "2 stablehlo.dot_general\n"
    done = cli(
        "--check-ops", "--backend=numpy", "--op=exponential,divide", model, "-o", tmp_path / "r", env=env
    )
    assert "1 PASSED, 1 COMPILE_ERROR" in done.out


@pytest.mark.slow
@pytest.mark.parametrize("page", ["plugins.md", "python.md"])
def test_the_examples_in_the_manual(page, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "docs").symlink_to(ROOT / "docs")
    examples = re.findall(r"```python\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)
    assert examples
    for example in examples:
        assert "assert " in example or "op_tests(" in example
        module = types.ModuleType("example")
        monkeypatch.setitem(sys.modules, "example", module)
        exec(compile(example, page, "exec"), vars(module))


@pytest.mark.slow
def test_each_stage_has_its_own_argument(install):
    env = install(
        """
        @hookimpl
        def register_translations():
            return [Transform("say", "", lambda call: call.print(call.argument), argument="TEXT")]
        """
    )
    done = cli("--say=a=1", "--legalize", "--say", "b", "--say=c", "-o", os.devnull, stdin=NEGATE, env=env)
    assert done.out == "a=1\nb\nc\n"
    assert "--say needs a value: --say=TEXT" in cli("--say", env=env).err
    assert cli("--say", "--help", env=env).out.startswith("--say=TEXT:")


def test_a_plugin_in_a_zip_with_spaces_in_its_entry_point(tmp_path):
    source = (
        "from stablehlo_translate import *\nclass Hooks:"
        + translation().replace("()", "(self)")
        + "\nhooks = Hooks()"
    )
    with zipfile.ZipFile(tmp_path / "site.zip", "w") as site:
        site.writestr("zipped.py", source)
        site.writestr("Zip_Ped-1.0.dist-info/METADATA", "Name: Zip.Ped\nVersion: 1.0\n")
        site.writestr("Zip_Ped-1.0.dist-info/entry_points.txt", "[stablehlo_translate]\nz = zipped : hooks\n")
    assert (
        cli("--hello", stdin=NEGATE, env={**os.environ, "PYTHONPATH": str(tmp_path / "site.zip")}).out
        == "hello"
    )


@pytest.mark.slow
@pytest.mark.parametrize(
    "flags", [["--check-ops", "--backend=xla:acme"], ["--interpret", "--seed=0", "--engine=xla:acme"]]
)
@pytest.mark.parametrize(
    "initialize", ["fail()", "xla_bridge.register_backend_factory('acme', fail, fail_quietly=False)"]
)
def test_the_error_of_a_pjrt_plugin_that_cannot_start_is_shown(tmp_path, negate, flags, initialize):
    (tmp_path / "jax_plugins/acme").mkdir(parents=True)
    (tmp_path / "jax_plugins/acme/__init__.py").write_text(
        "from jax._src import xla_bridge\n"
        "def fail(): raise RuntimeError('the driver is too old')\n"
        f"def initialize(): {initialize}\n"
    )
    done = subprocess.run(
        [*COMMAND, *flags, negate, "-o", tmp_path / "out"],
        env={**os.environ, "PYTHONPATH": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.returncode == 1
    assert "the driver is too old" in done.stderr

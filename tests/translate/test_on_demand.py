"""A plugin that declares its translations is imported only by the commands that need it."""

import subprocess
import sys
import tomllib

import pytest

from stablehlo_translate import Registry
from support import ROOT, cli

GREETER = """
    import sys
    from dataclasses import dataclass

    print("the plugin is imported", file=sys.stderr)

    @dataclass(frozen=True)
    class Greeting:
        word: str = option("hello", "what to say")

    @hookimpl
    def register_translations():
        return [FromSource("greet", "", lambda call: call.options(Greeting).word, options=[Greeting])]
"""


@pytest.mark.slow
@pytest.mark.parametrize(
    ("flags", "status", "is_imported", "words"),
    [
        (["--deserialize"], 0, False, "stablehlo.negate"),
        (["--word=hi", "--greet"], 0, True, "hi"),
        (["--help"], 0, True, "--greet"),
        (["--gret"], 2, True, "did you mean '--greet'"),
        (["--deserialize", "--word=hi"], 2, True, "it is for --greet"),
    ],
)
def test_when_it_is_imported(install, negate, flags, status, is_imported, words):
    done = cli(*flags, negate, env=install(GREETER, on_demand=["greet"]))
    assert (done.returncode, "is imported" in done.err, words in done.out + done.err) == (
        status,
        is_imported,
        True,
    )


@pytest.mark.slow
def test_it_cannot_take_a_built_in_flag_though_that_is_not_needed(install, negate):
    done = cli("--greet", negate, env=install(GREETER.replace("word", "target"), on_demand=["greet"]))
    assert (done.returncode, "--target is taken by" in done.err) == (2, True)


@pytest.mark.slow
def test_a_reader_cannot_wait(install, negate):
    source = f"{GREETER}\n    @hookimpl\n    def register_readers():\n        return []"
    assert "must not be in" in cli("--greet", negate, env=install(source, on_demand=["greet"])).err


def test_a_built_in_command_imports_no_other_commands_plugin():
    code = "import sys, stablehlo_translate as s; s.Registry().translation('serialize'); print(*sys.modules)"
    modules = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    plugins = {name.split(".")[2] for name in modules if name.startswith("stablehlo_translate.plugins.")}
    assert plugins == {"portable", "dialects", "readers", "hlo", "passes", "reduce"}


def test_the_built_in_plugins_declare_just_their_translations():
    groups = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["entry-points"]
    declared, registry = groups["stablehlo_translate.on_demand"], Registry()
    homes = {name: registry._plugin_of[id(own)] for name, own in registry.translations.items()}
    assert {name: home for name, home in declared.items() if not name.startswith("register_")} == {
        name: home for name, home in homes.items() if home in declared.values()
    }
    assert not registry.warnings

import os
import shutil
import textwrap

import pytest
from hypothesis import settings

from support import NEGATE, ROOT, needs_corpus

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.register_profile("fuzz", deadline=None, database=None, max_examples=20_000)
settings.load_profile(os.environ.get("HYPOTHESIS_PROFILE", "seeded"))


_DEPENDING_ON_JAXLIB = [
    ROOT / "tests" / name
    for name in (
        "plugins/check_ops/test_true_values.py",
        "plugins/custom_calls",
        "plugins/hlo",
        "plugins/interpret",
        "plugins/legalize",
        "plugins/passes",
        "plugins/portable",
        "plugins/readers",
        "plugins/test_cases.py",
        "plugins/test_identity.py",
        "random_programs",
        "released",
        "zoo",
    )
]


def pytest_itemcollected(item):
    if any(map(item.path.is_relative_to, _DEPENDING_ON_JAXLIB)):
        item.add_marker(pytest.mark.each_jaxlib)
    if needs_corpus.mark in item.iter_markers():
        item.add_marker(pytest.mark.slow)


@pytest.fixture
def negate(tmp_path):
    path = tmp_path / "negate.mlir"
    path.write_text(NEGATE)
    return path


@pytest.fixture
def install(tmp_path_factory):
    """Installs a plugin's source by entry point. Returns the environment in which the command sees it."""
    site = tmp_path_factory.mktemp("site")

    def install(source, name="acme", on_demand=()):
        (site / f"{name}_plugin.py").write_text(
            "from stablehlo_translate import *\n" + textwrap.dedent(source)
        )
        info = site / f"{name}-1.0.dist-info"
        info.mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(
            f"[stablehlo_translate]\n{name} = {name}_plugin\n[stablehlo_translate.on_demand]\n"
            + "".join(f"{flag} = {name}_plugin\n" for flag in on_demand)
        )
        return {**os.environ, "PYTHONPATH": str(site)}

    return install


@pytest.fixture(scope="module")
def browser():
    """Headless Chromium, which asks the network for nothing."""
    playwright = pytest.importorskip("playwright.sync_api", reason="playwright is not installed")
    if not shutil.which("chromium"):
        pytest.skip("chromium is not on PATH")
    flags = "--disable-quic --no-first-run --disable-background-networking --disable-component-update"
    with playwright.sync_playwright() as driver:
        arguments = [*flags.split(), "--disable-sync", "--enable-unsafe-swiftshader"]
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=arguments)

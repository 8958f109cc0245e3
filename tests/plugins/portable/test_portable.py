import re

import pytest
from jaxlib.mlir._mlir_libs import _stablehlo

from stablehlo_translate import TranslateError, UsageError, load, translate
from support import NEGATE, assert_close, corpus, f32, main, run_on_xla

CURRENT = _stablehlo.get_current_version()
TAN = main("%r = stablehlo.tan %x : tensor<2xf32>")
ERF = main("%r = chlo.erf %x : tensor<2xf32> -> tensor<2xf32>")


def numbers(version):
    return tuple(map(int, re.findall(r"\d+", version)))


def version_written(program, **options):
    return load(translate(program, "serialize", **options).data).version


def test_targets():
    written = [version_written(NEGATE, target=each) for each in ("minimum", "12-weeks", "4-weeks", "current")]
    assert written == sorted(set(written), key=numbers)
    assert (written[0], written[-1], version_written(NEGATE)) == ("0.9.0", CURRENT, CURRENT)
    assert (version_written(NEGATE, target="oldest"), version_written(TAN, target="oldest")) == (
        "0.9.0",
        "1.4.0",
    )


@pytest.mark.parametrize(
    ("target", "kind", "message"),
    [
        ("1.0", UsageError, "must be of the form"),
        ("99.0.0", TranslateError, "greater than current"),
        ("0.8.0", TranslateError, "less than minimum"),
    ],
)
def test_bad_targets(target, kind, message):
    with pytest.raises(kind, match=message):
        translate(NEGATE, "serialize", target=target)


def test_plain_stablehlo_gives_the_engines_own_bytes(negate):
    assert translate(negate, "serialize").data == _stablehlo.serialize_portable_artifact(
        load(negate).module, CURRENT
    )
    assert b"negate.mlir" in translate(negate, "serialize").data
    assert b"negate.mlir" not in translate(negate, "serialize", strip_debuginfo=True).data


@pytest.mark.parametrize(
    ("body", "blamed", "oldest"),
    [
        ("%r = stablehlo.tan %x : tensor<2xf32>", "the op 'stablehlo.tan'", "1.4.0"),
        (
            "%q = stablehlo.convert %x : (tensor<2xf32>) -> tensor<2xf8E3M4>\n  %r = stablehlo.abs %x : tensor<2xf32>",
            "the type f8E3M4",
            "1.7.0",
        ),
        (
            "%r = stablehlo.exponential %x {result_accuracy = #stablehlo.result_accuracy<mode = #stablehlo.result_accuracy_mode<HIGHEST>>} : tensor<2xf32>",
            "the attribute 'result_accuracy' of 'stablehlo.exponential'",
            "1.9.0",
        ),
    ],
)
def test_a_target_that_is_too_old_is_explained(body, blamed, oldest):
    with pytest.raises(
        TranslateError, match=f"<string>:2:8: error: {blamed} needs.*oldest target that works is {oldest}"
    ):
        translate(main(body), "serialize", target="1.0.0", strip_debuginfo=True)
    assert version_written(main(body), target=oldest) == oldest


def test_new_ops_can_be_expanded():
    old = load(TAN, "serialize", target="1.0.0", expand_new_ops=True)
    assert_close(run_on_xla(old, f32(0, 1)), [f32(0, 1.5574077)])


def test_chlo_is_lowered_unless_other_dialects_may_pass():
    assert_close(run_on_xla(load(ERF, "serialize"), f32(0, 1)), [f32(0, 0.8427008)])
    assert "chlo" not in str(load(ERF, "serialize"))
    assert "chlo.erf" in str(load(ERF, "serialize", allow_other_dialects=True))


@pytest.mark.parametrize("artifact", corpus("stablehlo/vhlo/stablehlo_legalize_to_vhlo.*.bc"))
def test_upstreams_artifacts(artifact):
    version = numbers(artifact.name)
    if version > numbers(CURRENT):
        with pytest.raises(TranslateError, match="newer jaxlib"):
            load(artifact)
        return
    source, target = artifact.with_suffix(""), ".".join(map(str, version))
    assert str(load(artifact)) == str(load(source))
    written = translate(source, "serialize", target=target, strip_debuginfo=True).data
    assert str(load(written)) == str(load(source))
    if numbers(CURRENT) >= (1, 25) or version <= (1, 1, 0):
        assert written == artifact.read_bytes()


@pytest.mark.parametrize(
    "model", corpus("models/*.mlir") + corpus("models/*.jaxexport") + corpus("models/*.mlirbc")
)
def test_every_model_serializes(model):
    options = {"allow_other_dialects": True} if "sdy" in model.name else {}
    assert load(model, "serialize", **options).version == CURRENT

import json

from stablehlo_translate import translate
from support import main

PROGRAM = main(
    """%splat = stablehlo.constant dense<1.0> : tensor<1000000x1000000xf32>
  %table = stablehlo.constant dense<[1, 2, 3]> : tensor<3xi16>
  %gone = stablehlo.constant dense_resource<gain> : tensor<9xbf16>
  %t = stablehlo.tan %x : tensor<?xf32>
  %r = stablehlo.custom_call @kernel(%t) : (tensor<?xf32>) -> tensor<?xf32>""",
    "%x: tensor<?xf32>",
    "tensor<?xf32>",
)


def test_the_facts():
    facts = json.loads(
        translate(
            f"module attributes {{mhlo.num_partitions = 4 : i32}} {{ {PROGRAM} }}", "inspect", json=True
        ).text
    )
    assert facts["entry"]["arguments"] == ["tensor<?xf32>"]
    assert facts["ops"] == {
        "stablehlo.constant": 3,
        "stablehlo.tan": 1,
        "stablehlo.custom_call": 1,
        "func.return": 1,
    }
    assert facts["element_types"] == ["bf16", "f32", "i16"]
    assert (facts["weight_bytes"], facts["devices"], facts["dynamic_shapes"]) == (10, 4, True)
    assert (facts["custom_calls"], facts["missing_weights"][0]["name"]) == ({"kernel": 1}, "gain")
    assert (facts["oldest_target"], facts["oldest_target_reason"]) == (
        "1.4.0",
        "the op 'stablehlo.tan', at <string>:5:8",
    )


def test_the_text_for_an_artifact():
    text = translate(PROGRAM, "serialize", "inspect", target="1.5.0", missing_weights="arguments").text
    assert "form             portable artifact" in text
    assert "version          1.5.0" in text
    assert "oldest target    1.4.0, set by the op 'stablehlo.tan'" in text

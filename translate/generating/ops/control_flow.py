"""Ops that run regions or functions, or that only pass values on."""

from collections.abc import Sequence

from jaxlib.mlir import ir

from ...ir import Builder, Value, body_of, create, new_function, update_signature
from ...ir.editing.building import as_tuple, leaves_of
from ..element_types import ANY
from ..forms import Writer, form, require, tensor


@form("if", ANY, selector=("argument", True, False))
@form("case", ANY, selector=("argument", 0, 1, -1, 7), branches=(3, 1))
def branch(writer: Writer, x: Value, selector: str | int, branches: int = 2) -> list[Value]:
    type_ = tensor([], "i1" if writer.name == "if" else "i32")
    chosen = writer.operand(type_) if isinstance(selector, str) else writer.full(selector, type_)
    regions = [
        ((), lambda inner, steps=number + 1: [writer.fill(inner, x, steps)]) for number in range(branches)
    ]
    return writer.with_regions(writer.name, [chosen], [x.type], regions)


@form(
    "while",
    ANY,
    iterations=(3, 0, 1, 101),
    counter_type=("i32", "i64", "ui8", "f32"),
    counts_down=(False, True),
    lowest=(0, 5),
    stride=(1, 4),
    test=("strict", "inclusive", "unequal"),
)
def while_(
    writer: Writer,
    x: Value,
    iterations: int,
    counter_type: str,
    counts_down: bool,
    lowest: int,
    stride: int,
    test: str,
) -> list[Value]:
    counter, highest = tensor([], counter_type), lowest + iterations * stride
    start, end = (highest, lowest) if counts_down else (lowest, highest)
    if test == "inclusive":
        end += 1 if counts_down else -1
    require(counter_type != "ui8" or (end >= 0 and highest < 256))
    direction = {"strict": ("LT", "GT"), "inclusive": ("LE", "GE"), "unequal": ("NE", "NE")}[test][
        counts_down
    ]

    def goes_on(inner: Builder, count: Value, _: Value) -> list[Value]:
        return [inner.compare(count, direction, inner.full(end, counter))]

    def step(inner: Builder, count: Value, carried: Value) -> list[Value]:
        following = inner.op("subtract" if counts_down else "add", count, inner.full(stride, counter))
        return [following, writer.fill(inner, carried, 1)]

    types = [counter, x.type]
    return writer.with_regions(
        "while", [writer.full(start, counter), x], types, [(types, goes_on), (types, step)]
    )


@form("composite", ANY, version=(0, 2), has_attributes=(False, True))
def composite(writer: Writer, x: Value, version: int, has_attributes: bool) -> Value:
    decomposition = new_function(writer.module, "rotate", [x.type])
    decomposition.attributes["sym_visibility"] = ir.StringAttr.get("private")
    body = body_of(decomposition)
    create("func.return", [writer.fill(Builder(body), body.arguments[0], 1)], at=body)
    update_signature(decomposition)
    attributes = {
        "name": ir.StringAttr.get("conformance.rotate"),
        "decomposition": ir.FlatSymbolRefAttr.get("rotate"),
        "version": ir.Attribute.parse(f"{version} : i32"),
        "composite_attributes": ir.Attribute.parse("{steps = 1}" if has_attributes else "{}"),
    }
    return create("stablehlo.composite", [x], [x.type], attributes, at=writer.at).result


@form("optimization_barrier", ANY, inputs=(1, 2))
def optimization_barrier(writer: Writer, x: Value, inputs: int) -> list[Value]:
    operands = [x, *(writer.like(x) for _ in range(inputs - 1))]
    return list(create("stablehlo.optimization_barrier", operands, None, at=writer.at).results)


@form("tuple get_tuple_element", ANY, nested=(False, True))
def tuple_(writer: Writer, x: Value, nested: bool) -> list[Value]:
    pair = ir.TupleType.get_tuple([x.type, x.type])
    type_ = ir.TupleType.get_tuple([pair, x.type]) if nested else pair
    leaves = iter([x, writer.like(x), writer.like(x)])
    unpacked = leaves_of(as_tuple(type_, leaves, at=writer.at), at=writer.at)
    return unpacked[::-1] if writer.name == "tuple" else unpacked[1:2]


@form("after_all", ("f32",), ((5, 7),), tokens=(2, 0, 1))
def after_all(writer: Writer, x: Value, tokens: int) -> Sequence[Value]:
    token = writer.op("after_all", *(writer.op("after_all") for _ in range(tokens)))
    return list(create("stablehlo.optimization_barrier", [x, token], None, at=writer.at).results)[:1]

"""Makes random, valid programs that are dense in what the rules look for, and in near misses."""

import functools
import math
from typing import NamedTuple

import numpy as np

from .reference import COMPLEX, FLOATS, INTEGERS, literal, special_values, tensor

ELEMENTS = ("f32", "i32", "i1", *FLOATS, *INTEGERS, COMPLEX[0])
SHAPES = ((2, 2), (), (3,), (1, 3), (2, 3), (2, 1, 2), (2, 2, 2), (4, 1), (6,), (0, 2))

_UNARY = {
    "bool": "not",
    "integer": "negate not abs popcnt",
    "float": "negate abs sign floor ceil round_nearest_afz round_nearest_even sqrt exponential",
    "complex": "negate",
}
_BINARY = {
    "bool": "and or xor add multiply maximum minimum",
    "integer": "add subtract multiply divide and or xor maximum minimum shift_left shift_right_logical shift_right_arithmetic",
    "float": "add subtract multiply divide maximum minimum power",
    "complex": "add subtract multiply divide",
}
_specials = functools.cache(special_values)


class Tensor(NamedTuple):
    name: str
    shape: tuple
    element: str

    @property
    def type(self):
        return tensor(self.shape, self.element)

    @property
    def kind(self):
        kinds = {"bool": ("i1",), "integer": INTEGERS, "float": FLOATS, "complex": COMPLEX}
        return next(kind for kind, elements in kinds.items() if self.element in elements)


def _array(name, numbers):
    return f"{name} = array<i64{': ' if len(numbers) else ''}{', '.join(map(str, numbers))}>"


def _joined(values, field):
    return ", ".join(getattr(each, field) for each in values)


class RandomProgram:
    def __init__(self, random):
        self.random, self.lines, self.count, self.depth = random, [], 0, 0
        element = random.choice(ELEMENTS)
        self.arguments = [
            self.fresh(random.choice(SHAPES), each) for each in (element, element, random.choice(ELEMENTS))
        ]
        self.selector = self.fresh((), "i32")
        self.values = list(self.arguments)
        self.arguments.append(self.selector)
        results = [self.chain() for _ in range(random.randint(2, 6))]
        signature = ", ".join(f"{each.name}: {each.type}" for each in self.arguments)
        self.text = "\n".join(
            [
                f"func.func @main({signature}) -> ({_joined(results, 'type')}) {{",
                *self.lines,
                f"return {_joined(results, 'name')} : {_joined(results, 'type')} }}",
            ]
        )

    def inputs(self, seed):
        generator = np.random.default_rng(seed)
        return [generator.choice(_specials(each.element), each.shape) for each in self.arguments]

    def fresh(self, shape, element):
        self.count += 1
        return Tensor(f"%v{self.count}", tuple(shape), element)

    def emit_many(self, name, operands, like, attributes="", regions=()):
        results = [self.fresh(each.shape, each.element) for each in like]
        bodies = f"({', '.join(regions)})" if regions else ""
        self.lines.append(
            f'{_joined(results, "name")} = "stablehlo.{name}"({_joined(operands, "name")}) {bodies} {{{attributes}}}'
            f" : ({_joined(operands, 'type')}) -> ({_joined(results, 'type')})"
        )
        return results

    def emit(self, name, operands, *attributes, shape=None, element=None):
        like = Tensor("", operands[0].shape if shape is None else shape, element or operands[0].element)
        return self.emit_many(name, operands, [like], ", ".join(attributes))[0]

    def constant(self, shape, element, array=None):
        if array is None:
            values = _specials(element)
            is_splat = self.random.random() < 0.8 and 0 not in shape
            picks = [
                self.random.randrange(min(len(values), self.random.choice((5, 99))))
                for _ in range(1 if is_splat else math.prod(shape))
            ]
            array = values[picks].reshape(() if is_splat else shape)
        return self.emit(
            "constant",
            [],
            f"value = {literal(np.asarray(array))} : {tensor(shape, element)}",
            shape=shape,
            element=element,
        )

    def indices(self, numbers):
        return self.constant(np.shape(numbers), "i64", np.array(numbers, np.int64))

    def like(self, x):
        """A value of the same type: itself, a constant, or another."""
        way = self.random.random()
        if way < 0.6:
            return x if way < 0.15 else self.constant(x.shape, x.element)
        return self.random.choice([each for each in [*self.values, x] if each.type == x.type])

    def chain(self, x=None, steps=None):
        """A few steps, often the same one twice."""
        random = self.random
        steps = steps or [
            self.unary,
            *[self.binary] * 4,
            self.convert,
            self.select,
            self.transpose,
            self.reshape,
            self.broadcast,
            self.reverse,
            self.slice,
            self.pad,
            self.concatenate,
            self.dynamic_slice,
            self.update,
            self.tuple,
            self.parts,
            self.reduce,
            self.sort,
            self.branch,
            self.loop,
        ]
        x = x or random.choice(self.values)
        x = self.constant(x.shape, x.element) if random.random() < 0.1 else x
        for _ in range(random.randint(1, 3)):
            step = random.choice(steps)
            for _ in range(random.randint(1, 2)):
                x = step(x) if math.prod(x.shape) <= 24 else x
                self.values.append(x)
        return x

    def unary(self, x):
        name = self.random.choice(_UNARY[x.kind].split())
        if name == "abs" and x.element.startswith("u"):
            return x
        return functools.reduce(
            lambda value, _: self.emit(name, [value]), range(self.random.randint(1, 2)), x
        )

    def binary(self, x):
        name = self.random.choice(_BINARY[x.kind].split())
        if name == "divide" and x.kind == "integer":
            # A zero divisor kills the interpreter.
            divisor = self.random.choice([each for each in _specials(x.element) if each])
            return self.emit(
                name, [x, self.constant(x.shape, x.element, divisor if math.prod(x.shape) else [])]
            )
        return self.emit(name, self.random.sample([x, self.like(x)], 2))

    def convert(self, x):
        there = self.emit("convert", [x], element=self.random.choice((x.element, "f64", "i64", *ELEMENTS)))
        return self.emit("convert", [there], element=x.element) if self.random.random() < 0.6 else there

    def compare(self, left, right, direction=None):
        direction = direction or self.random.choice(
            ("EQ", "NE", "LT", "LE", "GT", "GE")[: 2 if left.kind == "complex" else 6]
        )
        return self.emit(
            "compare",
            [left, right],
            f"comparison_direction = #stablehlo<comparison_direction {direction}>",
            element="i1",
        )

    def select(self, x):
        predicate = self.compare(self.like(x), self.like(x))
        predicate = self.emit("not", [predicate]) if self.random.random() < 0.3 else predicate
        return self.emit("select", [predicate, x, self.like(x)], element=x.element)

    def transpose(self, x):
        order = self.random.sample(range(len(x.shape)), len(x.shape))
        return self.emit(
            "transpose", [x], _array("permutation", order), shape=[x.shape[each] for each in order]
        )

    def reshape(self, x):
        count = math.prod(x.shape)
        shape = self.random.choice(
            [
                x.shape[::-1],
                (count,),
                (1, *x.shape),
                (*x.shape, 1),
                *(each for each in SHAPES if math.prod(each) == count),
            ]
        )
        if shape and self.random.random() < 0.2:
            return self.emit("dynamic_reshape", [x, self.indices(shape)], shape=shape)
        return self.emit("reshape", [x], shape=shape)

    def broadcast(self, x):
        random = self.random
        shape = [random.randint(1, 2) for _ in range(len(x.shape) + random.randint(0, 1))]
        places = random.sample(range(len(shape)), len(x.shape))
        places = sorted(places) if random.random() < 0.5 else places
        for place, size in zip(places, x.shape, strict=True):
            shape[place] = shape[place] if size == 1 else size
        if shape and random.random() < 0.2:
            return self.emit(
                "dynamic_broadcast_in_dim",
                [x, self.indices(shape)],
                _array("broadcast_dimensions", places),
                shape=shape,
            )
        return self.emit("broadcast_in_dim", [x], _array("broadcast_dimensions", places), shape=shape)

    def reverse(self, x):
        return self.emit(
            "reverse",
            [x],
            _array("dimensions", [each for each in range(len(x.shape)) if self.random.random() < 0.5]),
        )

    def slice(self, x):
        random = self.random
        starts = [random.choice((0, random.randint(0, max(size - 1, 0)))) for size in x.shape]
        limits = [
            random.choice((size, size, random.randint(start, size)))
            for start, size in zip(starts, x.shape, strict=True)
        ]
        strides = [random.choice((1, 1, 2, 3)) for _ in x.shape]
        shape = [len(range(*each)) for each in zip(starts, limits, strides, strict=True)]
        return self.emit(
            "slice",
            [x],
            _array("start_indices", starts),
            _array("limit_indices", limits),
            _array("strides", strides),
            shape=shape,
        )

    def pad(self, x):
        random = self.random
        lows = [random.choice((0, 0, 0, 1)) for _ in x.shape]
        highs = [random.choice((0, 0, -low)) for low in lows]
        gaps = [random.choice((0, 0, 0, 1)) for _ in x.shape]
        shape = [
            size + low + high + gap * max(size - 1, 0)
            for size, low, high, gap in zip(x.shape, lows, highs, gaps, strict=True)
        ]
        operands = [x, self.constant((), x.element)]
        if shape and random.random() < 0.2:
            return self.emit("dynamic_pad", [*operands, *map(self.indices, (lows, highs, gaps))], shape=shape)
        return self.emit(
            "pad",
            operands,
            _array("edge_padding_low", lows),
            _array("edge_padding_high", highs),
            _array("interior_padding", gaps),
            shape=shape,
        )

    def concatenate(self, x):
        if not x.shape:
            return x
        axis = self.random.randrange(len(x.shape))
        empty = self.constant((*x.shape[:axis], 0, *x.shape[axis + 1 :]), x.element)
        parts = self.random.sample([x, self.like(x), empty], self.random.randint(1, 3))
        shape = (*x.shape[:axis], sum(each.shape[axis] for each in parts), *x.shape[axis + 1 :])
        joined = self.emit("concatenate", parts, f"dimension = {axis}", shape=shape)
        return self.slice(joined) if self.random.random() < 0.5 else joined

    def scalar(self):
        return self.selector if self.random.random() < 0.4 else self.constant((), "i32")

    def dynamic_slice(self, x):
        sizes = [self.random.randint(min(size, 1), size) for size in x.shape]
        return self.emit(
            "dynamic_slice", [x, *(self.scalar() for _ in sizes)], _array("slice_sizes", sizes), shape=sizes
        )

    def update(self, x):
        return self.emit(
            "dynamic_update_slice", [x, self.slice(self.like(x)), *(self.scalar() for _ in x.shape)]
        )

    def tuple(self, x):
        parts, packed = [x, self.random.choice(self.values)], self.fresh((), "").name
        index, type_ = self.random.randrange(2), f"tuple<{_joined(parts, 'type')}>"
        result = self.fresh(parts[index].shape, parts[index].element)
        self.lines.append(f"{packed} = stablehlo.tuple {_joined(parts, 'name')} : {type_}")
        self.lines.append(
            f"{result.name} = stablehlo.get_tuple_element {packed}[{index}] : ({type_}) -> {result.type}"
        )
        return result

    def parts(self, x):
        if x.element == "f32":
            joined = self.emit("complex", [x, self.like(x)], element=COMPLEX[0])
            return self.emit(self.random.choice(("real", "imag")), [joined], element="f32")
        if x.kind == "complex":
            halves = [self.emit(name, [x], element="f32") for name in self.random.sample(("real", "imag"), 2)]
            return self.emit("complex", halves, element=x.element)
        return x

    def region(self, like, fill):
        """The text of a region. `fill` takes its arguments and gives what it returns."""
        outer = self.lines, self.values
        arguments = [self.fresh(each.shape, each.element) for each in like]
        self.lines, self.values, self.depth = [], [*self.values, *arguments], self.depth + 1
        returned = fill(*arguments)
        lines = [f"{{ ^bb0({', '.join(f'{each.name}: {each.type}' for each in arguments)}):", *self.lines]
        (self.lines, self.values), self.depth = outer, self.depth - 1
        return "\n".join(
            [*lines, f"stablehlo.return {_joined(returned, 'name')} : {_joined(returned, 'type')} }}"]
        )

    def of_same_type(self, x):
        if self.random.random() < 0.3:
            return self.like(x) if self.random.random() < 0.5 else x
        return self.chain(
            x, [self.binary, self.binary, self.unary, self.select, self.reverse, self.branch, self.loop]
        )

    def reduce(self, x):
        if not x.shape:
            return x
        initial = [self.constant((), x.element) for _ in range(2)]

        def body(*arguments):
            return [self.emit("add", [arguments[each], self.random.choice(arguments[2:])]) for each in (0, 1)]

        like = [Tensor("", x.shape[1:], x.element)] * 2
        return self.random.choice(
            self.emit_many(
                "reduce",
                [x, self.like(x), *initial],
                like,
                _array("dimensions", [0]),
                [self.region(initial * 2, body)],
            )
        )

    def sort(self, x):
        # With NaN, `<` is no order.
        if not x.shape or 0 in x.shape or x.kind not in ("bool", "integer"):
            return x
        key = self.random.choice((0, 2))
        comparator = self.region(
            [Tensor("", (), x.element)] * 4, lambda *each: [self.compare(each[key], each[key + 1], "LT")]
        )
        return self.random.choice(
            self.emit_many("sort", [x, self.like(x)], [x, x], "dimension = 0, is_stable = true", [comparator])
        )

    def branch(self, x):
        if self.depth > 1:
            return x
        name, selector, count = "case", self.scalar(), self.random.randint(1, 3)
        if self.random.random() < 0.5:
            name, selector, count = "if", self.compare(selector, self.scalar()), 2
        regions = [
            self.region([], lambda: [self.of_same_type(x), self.of_same_type(x)]) for _ in range(count)
        ]
        return self.random.choice(self.emit_many(name, [selector], [x, x], regions=regions))

    def loop(self, x):
        if self.depth > 1:
            return x
        zero, one, end = (
            self.constant((), "i32", np.int32(each)) for each in (0, 1, self.random.randint(0, 3))
        )
        carried = [zero, x, self.like(x), self.like(x)]
        never = self.random.random() < 0.1
        condition = self.region(
            carried, lambda i, *_: [self.compare(zero if never else i, zero if never else end, "LT")]
        )
        body = self.region(
            carried, lambda i, *rest: [self.emit("add", [i, one]), *map(self.of_same_type, rest)]
        )
        return self.random.choice(self.emit_many("while", carried, carried, regions=[condition, body])[1:])

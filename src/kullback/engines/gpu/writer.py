"""A builder for `Lanes` that writes Triton's language in place of LLVM's."""

from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from typing import Any, NamedTuple

from llvmlite import ir

from kullback.engines.tracing.lanes import F32, F64, FLAG, I32, I64, Lanes

WIDE = 2  # the count of lanes that stands for a whole block
SHAPES = {1: "(ROWS, 1)", WIDE: "(ROWS, BLOCK)"}
TYPES = {FLAG: "tl.int1", I32: "tl.int32", I64: "tl.int64", F32: "tl.float32", F64: "tl.float64"}
_FUNCTIONS = {
    "clamp": "tl.clamp({}, {}, {}, tl.PropagateNan.ALL)",
    "exp2": "tl.exp2({})",
    "fabs": "tl.abs({})",
    "fma": "tl.fma({}, {}, {})",
    "rint": "tl.floor({} + 0.5)",
    "sqrt": "tl.sqrt({})",
}
type Declare = Callable[[float, ir.Type, int], Lanes]


class Variable(NamedTuple):
    name: str
    type: ir.VectorType


def _operation(template: str) -> Callable[..., Variable]:
    return lambda self, *operands: self.assign(template, operands[-1].type, *operands)


def _conversion(options: str = "") -> Callable[..., Variable]:
    return lambda self, x, to: self.assign(f"{{}}.to({TYPES[to.element]}{options})", to, x)


class Writer:
    """Each operation adds a line, which gives its result a new name."""

    converts_64_bits = has_exp2 = True

    def __init__(self) -> None:
        self.lines: list[str] = []
        self.indent = "    "

    def write(self, line: str) -> None:
        self.lines.append(self.indent + line)

    @contextmanager
    def under(self, heading: str) -> Iterator[Declare]:
        """Gives a function that starts a variable just before the heading, for a loop to carry."""
        place, indent = len(self.lines), self.indent

        def declare(number: float, element: ir.Type, count: int) -> Lanes:
            name, kind = f"v{len(self.lines)}", ir.VectorType(element, count)
            self.lines.insert(place, f"{indent}{name} = {self.text(kind([number] * count))}")
            return Lanes(self, Variable(name, kind))

        self.write(heading)
        self.indent += "    "
        yield declare
        self.indent = indent

    def if_any(self, flags: str) -> AbstractContextManager[Declare]:
        return self.under(f"if tl.max({flags}.to(tl.int32)) > 0:")

    def text(self, x: Any) -> str:
        if isinstance(x, Variable):
            return x.name
        number, element = x.constant[0].constant, x.type.element
        literal = f"float('{number}')" if element in (F32, F64) else number
        return f"tl.full({SHAPES[x.type.count]}, {literal}, {TYPES[element]})"

    def assign(self, template: str, kind: ir.VectorType, *operands: Any) -> Variable:
        name = f"v{len(self.lines)}"
        self.write(f"{name} = {template.format(*map(self.text, operands))}")
        return Variable(name, kind)

    def lanes(self, template: str, element: ir.Type, count: int, *operands: Any) -> Lanes:
        return Lanes(self, self.assign(template, ir.VectorType(element, count), *operands))

    fadd = add = _operation("{} + {}")
    fsub = sub = _operation("{} - {}")
    fmul = mul = _operation("{} * {}")
    fdiv, fneg = _operation("{} / {}"), _operation("-{}")
    and_, or_, xor = _operation("{} & {}"), _operation("{} | {}"), _operation("{} ^ {}")
    shl, ashr = _operation("{} << {}"), _operation("{} >> {}")
    select = _operation("tl.where({}, {}, {})")
    fpext = fptrunc = sitofp = _conversion()
    bitcast = _conversion(", bitcast=True")

    def _compare(self, sign: str, a: Any, b: Any) -> Variable:
        return self.assign(f"{{}} {sign} {{}}", ir.VectorType(FLAG, a.type.count), a, b)

    fcmp_ordered = fcmp_unordered = icmp_signed = _compare

    def shuffle_vector(self, x: Any, *_: Any) -> Variable:
        """Formulas only ever spread one lane over all."""
        wide = ir.VectorType(x.type.element, WIDE)
        return self.assign(f"tl.broadcast_to({{}}, {SHAPES[WIDE]})", wide, x)

    def elementwise(self, name: str, *operands: Any) -> Variable:
        return self.assign(_FUNCTIONS[name], operands[0].type, *operands)

    def staged(self, value: Lanes) -> Lanes:
        return value

    def replaced_if_any(
        self, rare: Lanes, usual: list[Lanes], unusual: Callable[[], list[Lanes]]
    ) -> list[Any]:
        merged = [self.assign("{}", x.value.type, x.value) for x in usual]
        with self.if_any(self.text(rare.value)):
            for variable, new in zip(merged, unusual(), strict=True):
                self.write(f"{variable.name} = {self.text(new.value)}")
        return merged

"""The builder by which `Lanes` write LLVM's instructions."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from llvmlite import binding, ir

from kullback.engines.tracing.lanes import I64, Lanes


class Builder(ir.IRBuilder):  # type: ignore[misc]
    """Writes loops, and lets a formula mark values at which its loop may be cut in two."""

    has_avx512 = converts_64_bits = binding.get_host_cpu_features().get("avx512dq", False)
    has_exp2 = False
    stage: Callable[[Lanes], Lanes] | None = None
    compact = False  # whether the code being written seldom runs, so had best be short

    @contextmanager
    def loop(self, start: ir.Value, stop: ir.Value, step: int) -> Iterator[ir.Value]:
        before = self.block
        test, body, after = (self.append_basic_block() for _ in range(3))
        self.branch(test)
        self.position_at_end(test)
        index = self.phi(I64)
        index.add_incoming(start, before)
        self.cbranch(self.icmp_signed("<", index, stop), body, after)
        self.position_at_end(body)
        yield index
        index.add_incoming(self.add(index, I64(step)), self.block)
        self.branch(test).set_metadata("llvm.loop", self._no_unrolling())
        self.position_at_end(after)

    def _no_unrolling(self) -> ir.MDValue:
        """Unrolling vector loops gains nothing, and doubles the time to compile."""
        option = self.module.add_metadata(["llvm.loop.unroll.disable"])
        node = ir.MDValue(self.module, [], str(len(self.module.metadata)))
        node.operands = (node, option)
        return node

    def replaced_if_any(
        self, rare: Lanes, usual: list[Lanes], unusual: Callable[[], list[Lanes]]
    ) -> list[ir.Value]:
        """The values `usual`, or if any lane of `rare` is true, those of `unusual()`."""
        skipped, compact = self.block, self.compact
        with self.if_then(self.any_of(rare)), self.staging(None):
            skipped.terminator.set_weights([1, 100_000])  # so that registers are spilt only here
            self.compact = True
            replacements, taken = unusual(), self.block
        self.compact = compact
        pairs = zip(usual, replacements, strict=True)
        return [self.merged((old.value, skipped), (new.value, taken)) for old, new in pairs]

    def any_of(self, flags: Lanes) -> ir.Value:
        packed = self.bitcast(flags.value, ir.IntType(flags.count))
        return self.icmp_unsigned("!=", packed, packed.type(0))

    def merged(self, *arrivals: tuple[ir.Value, ir.Block]) -> ir.Value:
        """The value that goes with the block from which this one was reached."""
        phi = self.phi(arrivals[0][0].type)
        for arrival in arrivals:
            phi.add_incoming(*arrival)
        return phi

    def elementwise(self, name: str, *operands: ir.Value) -> ir.Value:
        if name == "clamp":  # LLVM's own minimum either drops a NaN or is slow
            x, low, high = operands
            x = self.select(self.fcmp_ordered(">", low, x), low, x)
            return self.select(self.fcmp_ordered("<", high, x), high, x)
        kind = operands[0].type
        return call(self, f"llvm.{name}.{type_suffix(kind)}", kind, *operands)

    def staged(self, value: Lanes) -> Lanes:
        return value if self.stage is None else self.stage(value)

    @contextmanager
    def staging(self, stage: Callable[[Lanes], Lanes] | None) -> Iterator[None]:
        outer, self.stage = self.stage, stage
        yield
        self.stage = outer


def call(builder: ir.IRBuilder, name: str, result: ir.Type, *arguments: ir.Value) -> ir.Value:
    """Call one of LLVM's own functions."""
    function = builder.module.globals.get(name)
    if function is None:
        signature = ir.FunctionType(result, [argument.type for argument in arguments])
        function = ir.Function(builder.module, signature, name)
    return builder.call(function, arguments)


def type_suffix(vector: ir.VectorType) -> str:
    return f"v{vector.count}{vector.element.intrinsic_name}"

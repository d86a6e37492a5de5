"""Turning a user's function into LLVM code: Numba's way, but for the expressions of the rules."""

from typing import Any

from numba import types
from numba.core import compiler_machinery, lowering, typed_passes

from banditlab.compiler.arrays.emitter import Emitter, Value

OPERATION = "banditlab_arrays"


class _Lower(lowering.Lower):  # type: ignore[misc]
    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op != OPERATION:
            return super().lower_expr(kind, expression)
        context, builder = self.context, self.builder
        code, term = Emitter(context, builder), expression.build(self)
        result = code.value(term)
        if term.load:  # it has changed an array in place, and gives that array
            context.nrt.incref(builder, term.kind, result := term.load())
        elif isinstance(term.kind, types.Array):
            result = code.copy(result, term.kind.layout, heap=True)
            code.temporaries.remove(result)
            result = code.to_numba(term.kind, result)
        elif isinstance(result, Value):
            result = result.at([])
        elif result is None:
            result = context.get_dummy_value()
        code.release()
        return context.cast(builder, result, term.kind, kind)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "banditlab_lowering"
    lowering_class = _Lower

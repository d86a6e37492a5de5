"""Turning a user's function into LLVM code: Numba's way, but for the expressions of the rules."""

import linecache
from typing import Any

from numba import types
from numba.core import compiler_machinery, ir, typed_passes

from banditlab.compiler.arrays.emitter import Emitter, Term, Value
from banditlab.compiler.arrays.guards import guard
from banditlab.compiler.arrays.recursion import require_stack
from banditlab.compiler.polling import POLL, add_polls, lower_poll
from banditlab.compiler.releasing import ReleasingLower

OPERATION = "banditlab_arrays"


def _result(code: Emitter, term: Term, on_stack: bool) -> Any:
    """The term's value as Numba holds it, with a reference of its own."""
    result = code.value(term)
    if term.load:  # it has changed an array in place, and gives that array
        code.context.nrt.incref(code.builder, term.kind, result := term.load(code))
    elif isinstance(result, Value) and result.shape:
        if not (on_stack and result in code.temporaries and result.layout == term.kind.layout):
            result = code.copy(result, term.kind.layout, heap=not on_stack)
        code.temporaries.remove(result)
        result = code.to_numba(term.kind, result)
    elif isinstance(result, Value):
        result = result.at([])
    elif result is None:
        result = code.context.get_dummy_value()
    code.release()
    return result


class _Lower(ReleasingLower):
    def init(self) -> None:
        super().init()
        self._checks_reads = self.context.enable_boundscheck
        self.context.enable_boundscheck = True

    def lower_assign(self, kind: Any, statement: Any) -> Any:
        # `boundscheck=False` spares only the reading of a number: a view may be written to.
        is_read = isinstance(statement.value, ir.Expr) and "getitem" in statement.value.op
        spared = is_read and not self._checks_reads and not isinstance(kind, types.Array)
        self.context.enable_boundscheck = not spared
        value = super().lower_assign(kind, statement)
        self.context.enable_boundscheck = True
        return value

    def lower_expr(self, kind: Any, expression: Any) -> Any:
        if expression.op == POLL:
            polled = lower_poll(self, expression)
            if expression.at_once:  # at the head of an `except`
                self.release_caught()
            return polled
        if expression.op == "call" and isinstance(
            self.typeof(expression.func.name), types.RecursiveCall
        ):
            require_stack(self._emitter())
        if expression.op != OPERATION:
            return super().lower_expr(kind, expression)
        term = expression.build(self)
        result = _result(self._emitter(), term.alone or term, expression.on_stack)
        return self.context.cast(self.builder, result, term.kind, kind)

    def _emitter(self) -> Emitter:
        line = linecache.getline(self.loc.filename, self.loc.line).partition("#")[0].strip()
        return Emitter(self.context, self.builder, line)

    def guard(self, statement: Any) -> None:
        guard(self, statement)


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class Lowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "banditlab_lowering"
    lowering_class = _Lower

    def run_pass(self, state: Any) -> Any:
        add_polls(state)
        return super().run_pass(state)

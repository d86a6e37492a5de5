"""Code that lets go of its arrays when it raises. Numba's own keeps them for ever."""

from typing import Any

from llvmlite import ir as llvm
from numba.core import analysis, callconv, cgutils, compiler_machinery, ir, lowering, typed_passes


class ReleasingLower(lowering.Lower):  # type: ignore[misc]
    """Each way out of a statement by an error passes a block that releases the variables."""

    def lower_function_body(self) -> Any:
        blocks = self.func_ir.blocks
        uses, graph = analysis.compute_use_defs(blocks), analysis.compute_cfg_from_blocks(blocks)
        live = analysis.compute_live_map(graph, blocks, uses.usemap, uses.defmap)
        self._live = {id(block): live[label] for label, block in blocks.items()}
        self._error_code = cgutils.alloca_once(self.builder, llvm.IntType(32))
        tail = super().lower_function_body()
        for block in self.function.blocks:
            for instruction in block.instructions:
                # LLVM would take this mark to mean that nothing is released from here on.
                instruction.metadata.pop("numba_exception_output", None)
        return tail

    def _is_counted(self, name: str) -> bool:
        return bool(self.context.data_model_manager[self.typeof(name)].contains_nrt_meminfo())

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        self._held = set(filter(self._is_counted, self._live[id(block)]))
        self._deleted = {one.value for one in block.find_insts(ir.Del)}
        self._exits: dict[frozenset[str], Any] = {}

    def guard(self, statement: Any) -> None:
        """For a subclass: write the checks that come before this statement."""

    def lower_inst(self, statement: Any) -> None:
        if self.generator_info or isinstance(statement, ir.Return | ir.Jump | ir.Branch):
            super().lower_inst(statement)
            return
        builder, first = self.builder, self.builder.block
        handler = getattr(builder, "_in_try_block", None)
        if handler and self._held & self._deleted and not isinstance(statement, ir.Del):
            builder.__dict__["_in_try_block"] = {"target": self._way_to(handler["target"])}
        known = len(self.function.blocks)
        self.guard(statement)
        super().lower_inst(statement)
        if handler:
            builder.__dict__["_in_try_block"] = handler
        for block in [first, *self.function.blocks[known:]]:
            if isinstance(block.terminator, llvm.Ret):
                self._divert(block)
        if isinstance(statement, ir.Del):
            self._held.discard(statement.value)
        elif isinstance(statement, ir.Assign) and self._is_counted(statement.target.name):
            self._held.add(statement.target.name)

    def release_caught(self) -> None:
        """Free the error that an `except` has caught, if it was made at run time."""
        builder, convention = self.builder, self.call_conv
        error = convention.check_try_status(builder).excinfo
        fields = builder.load(error)
        n_arguments = builder.extract_value(fields, callconv.ALLOC_FLAG_IDX)
        with cgutils.if_unlikely(builder, cgutils.is_not_null(builder, n_arguments)):
            # Only the function that hands its arguments to Python knows how to let go of them.
            python = self.context.get_python_api(builder)
            form = llvm.FunctionType(python.pyobj, [cgutils.voidptr_t]).as_pointer()
            unwrap = builder.bitcast(builder.extract_value(fields, callconv.UNWRAP_FUNC_IDX), form)
            held = builder.extract_value(fields, callconv.HASH_BUF_IDX)
            lock = python.gil_ensure()
            arguments = builder.call(unwrap, [held])
            with builder.if_then(cgutils.is_not_null(builder, arguments)):
                # It leaves a spare reference to each argument, beside the tuple's.
                form = llvm.FunctionType(python.pyobj, [python.pyobj, python.py_ssize_t])
                item = cgutils.get_or_insert_function(builder.module, form, "PyTuple_GetItem")
                with cgutils.for_range(builder, python.tuple_size(arguments)) as loop:
                    python.decref(builder.call(item, [arguments, loop.index]))
                python.decref(arguments)
            python.err_clear()
            python.gil_release(lock)
            self.context.nrt.free(builder, builder.bitcast(error, cgutils.voidptr_t))
            convention.set_static_user_exc(builder, Exception)

    def _way_to(self, handler: Any) -> Any:
        """A block that does the deletions which a jump to an `except` would skip."""
        way = self.builder.append_basic_block("caught")
        with self.builder.goto_block(way):
            for name in sorted(self._held & self._deleted):
                self.delvar(name)
            self.builder.branch(handler)
        return way

    def _divert(self, block: Any) -> None:
        builder, held = self.builder, frozenset(self._held)
        if not held:
            return
        if held not in self._exits:
            self._exits[held] = builder.append_basic_block("failed")
            with builder.goto_block(self._exits[held]):
                for name in sorted(held):
                    self.decref(self.typeof(name), self.loadvar(name))
                builder.ret(builder.load(self._error_code))
        code, block.terminator = block.instructions.pop().return_value, None
        with builder.goto_block(block):
            builder.store(code, self._error_code)
            builder.branch(self._exits[held])


@compiler_machinery.register_pass(mutates_CFG=True, analysis_only=False)
class ReleasingLowering(typed_passes.NativeLowering):  # type: ignore[misc]
    _name = "banditlab_releasing_lowering"
    lowering_class = ReleasingLower

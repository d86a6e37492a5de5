"""Where LLVM code waits until an entry needs it.

Numba optimises and assembles every function, and again within each of its callers. Here a function
is only kept as text, and an entry links, optimises and assembles all that it calls, once.
"""

import functools
from typing import Any

from llvmlite import binding, ir
from numba.core import cgutils, codegen

from banditlab.compiler.bounds import is_checking, with_wrapping_integers

_SHARED = binding.Linkage.linkonce_odr


def _keep_loops_rolled(module: Any) -> None:
    """Our loops are short. Unrolled eightfold they run slower, and compile much slower."""
    hint = module.add_metadata(["llvm.loop.unroll.runtime.disable"])
    loop = ir.MDValue(module, [hint], str(len(module.metadata)))
    loop.operands = (loop, hint)
    for function in module.functions:
        for block in function.blocks:
            if block.terminator.opname == "br" and "llvm.loop" not in block.terminator.metadata:
                block.terminator.set_metadata("llvm.loop", loop)


def uses_python(text: str) -> bool:
    """Whether LLVM code reads a function's table of Python objects, as `print` does."""
    return any("NumbaEnv" in line and " = load " in line for line in text.splitlines())


class InlineLibrary:
    """Stands in for Numba's `CodeLibrary`, for one function that is only called by compiled code.

    If the function turns out to need Python, it hands all work to a library of Numba's.
    """

    def __init__(self, generator: Any, name: str) -> None:
        self._generator, self.name = generator, name
        self._text, self._defined = "", list[str]()
        self._callees: dict[Any, None] = {}
        self._stock: Any = None
        self._is_variant = False
        self._variants: dict[tuple[tuple[str, str], ...], InlineLibrary] = {}
        self._reload_init: set[Any] = set()
        self.codegen, self.recorded_timings = self, None

    def create_ir_module(self, name: str) -> Any:
        return self._generator._create_empty_module(name)

    def add_linking_library(self, library: Any) -> None:
        library._ensure_finalized()
        self._callees[library] = None
        self._reload_init |= getattr(library, "_reload_init", set())

    def add_ir_module(self, module: Any) -> None:
        _keep_loops_rolled(module)
        self._text = cgutils.normalize_ir_text(str(module))
        if is_checking():
            self._text = with_wrapping_integers(self._text)
        self._defined = [f.name for f in module.functions if f.blocks and not f.linkage]

    def get_pointer_to_function(self, name: str) -> int:
        if uses_python(self._text):
            self._stock = self._generator.create_library(self.name)
            self._stock.add_llvm_module(binding.parse_assembly(self._text))
            for callee in self._callees:
                self._stock.add_linking_library(callee)
            self._stock.finalize()
        return 0

    def set_env(self, name: str, environment: object) -> None:
        if self._stock:
            self._generator.set_env(name, environment)

    def _ensure_finalized(self) -> None:
        pass

    def variant(self, changes: tuple[tuple[str, str], ...]) -> "InlineLibrary":
        """The same code with these replacements in its text, and in that of all that it calls."""
        if not any(old in self._text for old, _ in changes):
            return self
        if changes not in self._variants:
            twin = self._variants[changes] = InlineLibrary(self._generator, self.name)
            twin._text, twin._is_variant = replace_all(self._text, changes), True
            twin._defined = [replace_all(name, changes) for name in self._defined]
            twin._callees = {
                callee.variant(changes) if isinstance(callee, InlineLibrary) else callee: None
                for callee in self._callees
            }
        return self._variants[changes]

    @functools.cached_property
    def _module(self) -> Any:
        module = binding.parse_assembly(self._text)
        module.verify()
        passes, builder = _function_passes(self._generator, self._is_variant)
        for name in self._defined:
            function = module.get_function(name)
            passes.run(function, builder)
            function.linkage = _SHARED
        return module

    def _in_calling_order(self, found: dict[Any, None]) -> dict[Any, None]:
        """Add the libraries that this one needs to `found`, each after those that it calls."""
        for callee in self._callees:
            if callee not in found and isinstance(callee, InlineLibrary):
                callee._in_calling_order(found)
            found[callee] = None
        return found

    def _get_module_for_linking(self) -> Any:
        # LLVM links only what is already called, so callers go first.
        whole = self._module.clone()
        for library in reversed(self._in_calling_order({})):
            inline = isinstance(library, InlineLibrary)
            whole.link_in(library._module if inline else library._get_module_for_linking(), True)
        return whole


def _function_passes(generator: Any, light: bool) -> tuple[Any, Any]:
    """Blocks of lanes are many and plain, so until their entry is optimised a little will do."""
    if not light:
        return generator._function_pass_manager()  # type: ignore[no-any-return]
    passes = binding.create_new_function_pass_manager()
    passes.add_sroa_pass()
    passes.add_simplify_cfg_pass()
    passes.add_instruction_combine_pass()
    return passes, generator._pass_builder()


def replace_all(text: str, changes: tuple[tuple[str, str], ...]) -> str:
    for old, new in changes:
        text = text.replace(old, new)
    return text


def entry_library(generator: Any, name: str) -> Any:
    """A library of Numba's that exports only its own functions, none of those that they call.

    Code from the disk may have a helper of the same name as one compiled here, with another body.
    Internal linkage would not do: LLVM changes how such a function is called, and its loader still
    hands it to later code that asks for that name.
    """

    class EntryLibrary(codegen.JITCodeLibrary):  # type: ignore[misc]
        def _optimize_final_module(self) -> None:
            for function in self._final_module.functions:
                if not function.is_declaration and function.linkage == _SHARED:
                    function.linkage = binding.Linkage.private
            super()._optimize_final_module()

    library = EntryLibrary(generator, name)
    library.enable_object_caching()
    return library

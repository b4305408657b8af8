"""Compiles loops with numba, in a fraction of the time that `njit` would take.

`njit` optimises each helper and makes machine code of it, and then does both again
inside every caller. Here only a loop that Python calls is optimised, with its helpers
in it. This rests on numba's internals, so setup.cfg bounds its version.
"""

import gc
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import llvmlite.binding as llvm
from numba import njit, types
from numba.core import compiler, typed_passes, untyped_passes
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler_machinery import PassManager
from numba.core.registry import cpu_target
from numba.core.targetconfig import ConfigStack
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin

from spacy_ga_ensemble.core.lowering import PlainLowering
from spacy_ga_ensemble.core.machine_code_cache import MachineCodeCache
from spacy_ga_ensemble.core.row_instructions import INSTRUCTIONS

_QUIET_SECONDS = 1.0
_NOTICE = (
    "spacy_ga_ensemble is compiling its loops, which takes some seconds. It does so "
    "once for each installation; `python -m spacy ga-ensemble warm-up` does it ahead."
)
# numba's other passes serve closures, `with`, `raise`, array expressions and the
# release of references.
_PLAIN_LOOP_PASSES = (
    untyped_passes.TranslateByteCode,
    untyped_passes.FixupArgs,
    untyped_passes.IRProcessing,
    untyped_passes.ReconstructSSA,
    typed_passes.NopythonTypeInference,
    typed_passes.PreLowerStripPhis,
    PlainLowering,
    typed_passes.NoPythonBackend,
)
_seconds_spent = 0.0
_declared: set[Any] = set()


def dispatcher_of(function: Callable[..., Any], allocates: bool) -> Callable[..., Any]:
    dispatcher = njit(
        nogil=True,
        error_model="numpy",
        no_cfunc_wrapper=True,
        no_rewrites=not allocates,
        _nrt=allocates,
        pipeline_class=_EntryCompiler,
    )(function)
    dispatcher._cache = MachineCodeCache(function)
    return dispatcher


class _EntryLibrary(JITCodeLibrary):
    def _optimize_functions(self, module: Any) -> None:
        """The passes over the whole module repeat these."""
        module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        if ConfigStack().top().nrt:  # numba's own passes remove reference counts
            super()._optimize_final_module()
            return
        options = llvm.create_pipeline_tuning_options(speed_level=2)
        # Our loops are short, so unrolled copies would only be more to compile.
        options.loop_unrolling = options.loop_interleaving = False
        options.loop_vectorization, options.slp_vectorization = True, False
        builder = llvm.create_pass_builder(self._codegen._tm, options)
        builder.getModulePassManager().run(self._final_module, builder)


class _HelperLibrary(_EntryLibrary):
    """Only ever linked into another."""

    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalized = True


class _LoopCompiler(compiler.Compiler):
    def define_pipelines(self) -> Any:
        if self.state.flags.nrt:
            return super().define_pipelines()
        passes = PassManager("plain loop")
        for step in _PLAIN_LOOP_PASSES:
            passes.add_pass(step)
        passes.finalize()
        return [passes]


class _EntryCompiler(_LoopCompiler):
    def compile_extra(self, function: Any) -> Any:
        with _compiling():
            _declare_helpers(function)
            codegen = self.state.targetctx.codegen()
            self.state.library = _EntryLibrary(codegen, function.__name__)
            self.state.library.enable_object_caching()
            self.state.targetctx.refresh()
            return super().compile_extra(function)


@contextmanager
def _compiling() -> Iterator[None]:
    """Tells the user of a long wait. The collector would add a tenth to it."""
    global _seconds_spent
    started, collecting = time.monotonic(), gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if collecting:
            gc.enable()
    earlier, _seconds_spent = (
        _seconds_spent,
        _seconds_spent + time.monotonic() - started,
    )
    if earlier < _QUIET_SECONDS <= _seconds_spent:
        logging.getLogger("spacy_ga_ensemble").warning(_NOTICE)


def _declare_helpers(function: Any) -> None:
    """Make the loops that the function calls known to numba, and those they call."""
    for name in function.__code__.co_names:
        loop = function.__globals__.get(name)
        if hasattr(loop, "allocates") and loop not in _declared:
            _declared.add(loop)
            if loop.__name__ in INSTRUCTIONS:
                _declare(loop, *INSTRUCTIONS[loop.__name__])
            else:
                _declare(loop, *_as_helper(loop.function))
                _declare_helpers(loop.function)


def _declare(loop: Any, typer: Callable[..., Any], emit: Callable[..., Any]) -> None:
    def generic(template: Any, arguments: Any, keywords: Any) -> Any:
        return typer(*map(_widened, arguments))

    infer_global(loop)(type(loop.__name__, (AbstractTemplate,), {"generic": generic}))
    lower_builtin(loop, types.VarArg(types.Any))(emit)


def _widened(kind: Any) -> Any:
    """Or a helper would be compiled again for each constant and integer width."""
    kind = types.unliteral(kind)
    return (
        types.int64 if isinstance(kind, types.Integer) and kind.bitwidth < 64 else kind
    )


def _as_helper(function: Any) -> tuple[Callable[..., Any], Callable[..., Any]]:
    def typer(*arguments: Any) -> Any:
        return _helper(function, arguments, ConfigStack().top().nrt).signature

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        helper = _helper(function, signature.args, context.enable_nrt)
        context.add_linking_libs([helper.library])
        return context.call_internal(builder, helper.fndesc, signature, values)

    return typer, emit


@cache
def _helper(function: Any, arguments: tuple[Any, ...], allocates: bool) -> Any:
    """Helpers count references to arrays only if their caller does."""
    flags = compiler.Flags()
    flags.nrt, flags.error_model = allocates, "numpy"
    flags.no_compile, flags.no_rewrites = True, not allocates
    flags.forceinline = not allocates  # a call would copy each array's whole shape
    flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _HelperLibrary(target.codegen(), function.__name__)
    pipeline = _LoopCompiler(typing, target, library, arguments, None, flags, {})
    return pipeline.compile_extra(function)

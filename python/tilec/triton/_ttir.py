"""Has Triton's own front end make a kernel's TTIR."""

from __future__ import annotations

import hashlib
from pathlib import Path
from typing import Any

from triton import knobs
from triton._C.libtriton import get_cache_invalidating_env_vars, ir
from triton.compiler.errors import CompilationError
from triton.runtime.cache import get_cache_key, get_cache_manager

from tilec._native import version
from tilec.triton._arguments import Argument

# For a GPU as old as this, Triton turns descriptors into pointers and masks.
WITHOUT_TMA = 80
ENTRY = "tilec.txt"


def make_ttir(source: Any, arguments: list[Argument], backend: Any, options: Any) -> tuple[str, str]:
    """The kernel's name, and the text in MLIR's generic form, which needs none of Triton's dialects to be read."""
    context = ir.context()
    ir.load_dialects(context)
    backend.load_dialects(context)
    helpers = backend.get_codegen_implementation(options)
    try:
        module = source.make_ir(backend.target, options, helpers, backend.get_module_map(), context)
    except CompilationError as error:
        raise error.with_traceback(None) from error.__cause__  # It quotes the kernel, and the frames are Triton's.
    module = backend.make_ttir(module, {}, options, WITHOUT_TMA)

    kernel = module.get_function(name := module.get_entry_func_name())
    for number, argument in enumerate(arguments):
        if argument.divisor > 1:
            kernel.set_arg_attr(number, "tt.divisibility", argument.divisor)
        if argument.is_constant:
            kernel.set_arg_attr(number, "tilec.constant", 1)
    # The bindings have no switch for that form, but MLIR uses it for a module that fails to verify, as one does with
    # an attribute of no dialect.
    module.set_attr("generic", ir.builder(context).get_unit_attr())
    return name, module.str()


def get_ttir(source: Any, arguments: list[Argument], backend: Any, options: Any) -> tuple[str, str]:
    """As `make_ttir`, by way of Triton's cache on disk."""
    key = get_cache_key(source, backend, options, get_cache_invalidating_env_vars())
    key += f"-tilec-{version}-{source.fn.fn.__code__.co_filename}"
    cache = get_cache_manager(hashlib.sha256(key.encode()).hexdigest())
    if not knobs.compilation.always_compile and (path := cache.get_file(ENTRY)):
        name, _, text = Path(path).read_text().partition("\n")
    else:
        name, text = make_ttir(source, arguments, backend, options)
        cache.put(f"{name}\n{text}", ENTRY, binary=False)
    return name, text

"""The workloads: inputs, a higher-precision reference, the peers, and the tilec call.

Each module here is a family. Its `cases()` gives its standing cases, and its other functions make more.
"""

import importlib
import pkgutil
from collections.abc import Iterator
from types import ModuleType

from workloads.case import Case


def list_families() -> Iterator[ModuleType]:
    for module in pkgutil.iter_modules(__path__):
        if module.name not in ("case", "peers"):
            yield importlib.import_module(f"{__name__}.{module.name}")


def list_cases() -> Iterator[Case]:
    for family in list_families():
        yield from family.cases()


def make_case(text: str) -> Case:
    """Evaluates a call of one of the families' functions."""
    case = eval(text, {name: value for family in list_families() for name, value in vars(family).items()})
    if not isinstance(case, Case):
        raise SystemExit(f"'{text}' is not a case")
    return case

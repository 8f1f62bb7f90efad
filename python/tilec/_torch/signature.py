"""What an operator takes and returns, and how PyTorch's dispatcher would hand that over."""

import inspect
import typing
from collections.abc import Callable, Sequence
from types import NoneType, UnionType
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from tilec._records import LEADING, Parameter
from tilec._torch.state import PLAIN_TENSORS, any_member_requires_grad, list_tensors
from tilec._types import BY_NAME, ElementType

if TYPE_CHECKING:
    from tilec._kernel import Kernel

Function = Callable[..., Any]
Arguments = tuple[Any, ...]

# Ends a kernel's names in its schema, since PyTorch's own code chokes on some, such as `mode`.
SUFFIX = "_"

# For each type of a schema, the classes whose values the dispatcher passes on as they are.
CLASSES: dict[str, tuple[type, ...]] = {
    "Tensor": PLAIN_TENSORS,
    "int": (int,),
    "float": (float,),
    "bool": (bool,),
    "str": (str,),
    "number": (bool, int, float),
    "ScalarType": (torch.dtype,),
    "Device": (torch.device,),
}
GENERICS: dict[Any, Any] = {
    list: typing.List,  # noqa: UP006
    tuple: typing.Tuple,  # noqa: UP006
    Sequence: typing.Sequence,
    UnionType: typing.Union,
    typing.Union: typing.Union,
}


class Type(NamedTuple):
    """The classes that a value needs no conversion from, and for a list those of its members."""

    classes: tuple[type, ...]
    members: tuple[type, ...] | None = None


def read_type(schema_type: Any) -> Type:
    if isinstance(schema_type, torch.OptionalType):
        inner = read_type(schema_type.getElementType())
        return Type((*inner.classes, NoneType), inner.members)
    if isinstance(schema_type, torch.ListType):
        return Type((), read_type(schema_type.getElementType()).classes)
    return Type(CLASSES.get(str(schema_type), ()))


def convert_default(default: Any, wanted: Type) -> Any:
    if type(default) is int and wanted.classes[:1] == (float,):
        return float(default)
    return torch.device(default) if type(default) is str and torch.device in wanted.classes else default


class Signature:
    """Within tilec, a call's arguments are one tuple, with an entry for every parameter."""

    def __init__(self, function: Function, schema: str, is_kernel: bool) -> None:
        self.name, self.python, self.is_kernel = function.__name__, inspect.signature(function), is_kernel
        parameters, parsed = self.python.parameters.values(), torch._C.parse_schema(f"operator{schema}")
        self.names = [each.name for each in parameters]
        self.positional = sum(each.kind is not each.KEYWORD_ONLY for each in parameters)
        self.types = [read_type(each.real_type) for each in parsed.arguments]
        self.results = [read_type(each.type) for each in parsed.returns]
        self.written = [i for i, each in enumerate(parsed.arguments) if each.alias_info and each.alias_info.is_write]
        self.tensor_lists = [i for i, each in enumerate(self.types) if Tensor in (each.members or ())]
        self.defaults = tuple(map(convert_default, (each.default for each in parameters), self.types))
        self.last_required = max((i for i, each in enumerate(parameters) if each.default is each.empty), default=-1)
        self.returns_tensors = all(Tensor in (each.members or each.classes) for each in self.results)
        # The classes of arguments that are known to need no conversion.
        self.plain_calls: set[tuple[type, ...]] = set()

    def bind(self, args: Arguments, kwargs: dict[str, Any]) -> Arguments:
        given = len(args)
        if given > self.positional:
            taken = ", ".join(self.names[: self.positional])
            raise TypeError(f"error: too many arguments: the operator '{self.name}' takes {taken}")
        if not kwargs and given > self.last_required:
            return args + self.defaults[given:]
        left = dict(kwargs)
        rest = tuple(map(left.pop, self.names[given:], self.defaults[given:]))
        if left or any(each is inspect.Parameter.empty for each in rest):
            try:
                self.python.bind(*args, **kwargs)
            except TypeError as error:
                raise TypeError(f"error: in a call of the operator '{self.name}': {error}") from None
        return args + rest

    def unbind(self, args: Arguments) -> tuple[Arguments, dict[str, Any]]:
        return args[: self.positional], dict(zip(self.names[self.positional :], args[self.positional :], strict=True))

    def conform(self, args: Arguments) -> Arguments | None:
        """As the dispatcher would pass them on. Nothing if it would do more than make lists of tuples."""
        if self.is_kernel:  # A kernel makes its own checks, and takes more than a schema can say.
            if any(type(each) not in PLAIN_TENSORS for each in list_tensors(args)):
                return None
            if not self.tensor_lists:
                self.plain_calls.add(tuple(map(type, args)))
            return args
        conformed, has_lists = list(args), False
        for index, (value, wanted) in enumerate(zip(args, self.types, strict=True)):
            if type(value) in wanted.classes:
                continue
            if not wanted.members or not isinstance(value, (list, tuple)):
                return None
            if any(type(each) not in wanted.members for each in value):
                return None
            conformed[index], has_lists = list(value), True
        if not self.returns_tensors:
            return None
        if not has_lists:
            self.plain_calls.add(tuple(map(type, args)))
        return tuple(conformed)

    def check_numbers(self, args: Arguments) -> None:
        """The dispatcher would take the value of a tensor that is given for a number, and lose its gradient."""
        for name, value, wanted in zip(self.names, args, self.types, strict=True):
            if Tensor not in (wanted.members or wanted.classes) and any_member_requires_grad(value):
                raise TypeError(f"error: '{name}' must be a number, but is a tensor that requires grad")

    def arrange(self, result: Any) -> Any:
        """Several results are a tuple, and each that is annotated as a list is one."""
        if len(self.results) == 1:
            return list(result) if self.results[0].members else result
        if not self.results:
            return None
        return tuple(list(each) if wanted.members else each for each, wanted in zip(result, self.results, strict=True))


def respell(annotation: Any) -> Any:
    """As `typing` has it, since older versions of PyTorch know `List[int]` but not `list[int]`."""
    generic = GENERICS.get(typing.get_origin(annotation))
    return generic[tuple(map(respell, typing.get_args(annotation)))] if generic else annotation


def infer_schema(function: Function, mutates: tuple[str, ...]) -> str:
    def prototype() -> None: ...

    try:
        written = inspect.signature(inspect.unwrap(function), eval_str=True)
    except NameError:  # PyTorch knows some names itself, and explains the others.
        return str(torch.library.infer_schema(inspect.unwrap(function), mutates_args=mutates))
    parameters = [each.replace(annotation=respell(each.annotation)) for each in written.parameters.values()]
    vars(prototype)["__signature__"] = inspect.Signature(
        parameters, return_annotation=respell(written.return_annotation)
    )
    return str(torch.library.infer_schema(prototype, mutates_args=mutates))


def find_schema_type(parameter: Parameter, kernel: "Kernel") -> str:
    if parameter.kind in ("Tensor", "Out", "InOut"):
        member = "Tensor" if parameter.kind == "Tensor" else f"Tensor({parameter.name.lower()}_!)"
        return f"{member}[]" if parameter.is_list else member
    if parameter.kind == "extent" or any(parameter.name in each.shape for each in kernel.parameters):
        return "SymInt"
    if parameter.kind == "type" or any(parameter.name == each.type for each in kernel.parameters):
        return "ScalarType"
    if parameter.kind == "scalar" and parameter.type in BY_NAME:
        return {"bo": "bool", "bf": "float"}.get(parameter.type[:2], "float" if parameter.type[0] == "f" else "SymInt")
    example = parameter.defaults[0] if parameter.kind == "const" and parameter.defaults else None
    return {str: "str", ElementType: "ScalarType"}.get(type(example), "Scalar")


def wrap_kernel(kernel: "Kernel") -> tuple[Function, str]:
    """A function that takes all of a kernel's parameters but its outputs, by position, and its schema."""
    outputs = [each for each in kernel.parameters if each.kind == "Out" and not each.optional]
    inputs = [each for each in kernel.parameters if each not in outputs and each.name != LEADING]
    implied = [(i, each.name) for i, each in enumerate(inputs) if each.kind in ("type", "extent")]
    declared = [each for each in kernel.parameters if each.kind not in ("type", "extent")]
    # An output is passed as the None that follows the arguments.
    places = [inputs.index(each) if each in inputs else -1 for each in declared]

    def call(*args: Any) -> Any:
        named = {name: args[index] for index, name in implied if args[index] is not None}
        padded = (*args, None)
        return kernel(*[padded[index] for index in places], **named)

    may_be_left_out = [each.optional or each.kind not in ("Tensor", "InOut") for each in inputs]
    required = [*may_be_left_out, True].index(True)
    kind, no_default = inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.empty
    signature = [
        inspect.Parameter(each.name, kind, default=no_default if i < required else None)
        for i, each in enumerate(inputs)
    ]
    vars(call)["__signature__"] = inspect.Signature(signature)
    call.__name__ = call.__qualname__ = kernel.__name__
    call.__module__, call.__doc__ = "tilec", kernel.__doc__
    arguments = [
        f"{find_schema_type(each, kernel)} {each.name}{SUFFIX}"
        if i < required
        else f"{find_schema_type(each, kernel)}? {each.name}{SUFFIX}=None"
        for i, each in enumerate(inputs)
    ]
    results = ", ".join("Tensor[]" if each.is_list else "Tensor" for each in outputs)
    return call, f"({', '.join(arguments)}) -> {results if len(outputs) == 1 else f'({results})'}"

"""The language's element types, and what other libraries call them."""

from __future__ import annotations


class ElementType:
    """An element type of the language, such as `tilec.bf16`."""

    def __init__(self, name: str, foreign_name: str, dlpack_code: int, bits: int) -> None:
        self.name = name
        self.foreign_name = foreign_name  # in NumPy, PyTorch, CuPy and JAX alike
        self.bits = bits
        self.code = dlpack_code << 8 | bits

    def __repr__(self) -> str:
        return self.name

    def __reduce__(self) -> tuple[object, ...]:
        return find_type, (self.name,)


TYPES = (
    ElementType("bool", "bool", 6, 8),
    *(ElementType(f"i{bits}", f"int{bits}", 0, bits) for bits in (8, 16, 32, 64)),
    *(ElementType(f"u{bits}", f"uint{bits}", 1, bits) for bits in (8, 16, 32, 64)),
    *(ElementType(f"f{bits}", f"float{bits}", 2, bits) for bits in (16, 32, 64)),
    ElementType("bf16", "bfloat16", 4, 16),
    ElementType("f8e4m3", "float8_e4m3fn", 10, 8),
    ElementType("f8e5m2", "float8_e5m2", 12, 8),
    ElementType("f8e4m3fnuz", "float8_e4m3fnuz", 11, 8),
    ElementType("f8e5m2fnuz", "float8_e5m2fnuz", 13, 8),
)
BY_CODE = {each.code: each for each in TYPES}
BY_NAME = {each.name: each for each in TYPES}
BY_FOREIGN_NAME = {each.foreign_name: each for each in TYPES}


def find_type(name: str) -> ElementType:
    return BY_NAME[name]


def as_element_type(value: object) -> ElementType | None:
    """Recognises `tilec.f16`, `torch.float16`, `numpy.float16`, `numpy.dtype("f2")` and `jax.numpy.float16`."""
    if isinstance(value, ElementType):
        return value
    holder = value if isinstance(value, type) else type(value)
    if holder.__module__.partition(".")[0] not in ("jax", "ml_dtypes", "numpy", "torch"):
        return None
    if isinstance(value, type):
        return BY_FOREIGN_NAME.get(value.__name__)
    if holder.__name__ == "dtype" or hasattr(value, "kind"):  # PyTorch's, or NumPy's
        return BY_FOREIGN_NAME.get(str(value).removeprefix("torch."))
    return None


def as_constant(value: object) -> bool | int | float | str | ElementType | None:
    """The plain form of a value that is one of the language's constants, such as a NumPy scalar or an enum."""
    if isinstance(value, bool):
        return value
    if isinstance(value, str):
        return str.__str__(value)[:]
    if found := as_element_type(value):
        return found
    if type(value).__module__ in ("numpy", "ml_dtypes") and not isinstance(value, type):
        item = value.item() if getattr(value, "shape", None) == () and hasattr(value, "item") else None
        return item if isinstance(item, (int, float)) else None
    if isinstance(value, int):
        return int(value)
    return float(value) if isinstance(value, float) else None

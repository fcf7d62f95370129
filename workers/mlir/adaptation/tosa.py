"""Rules for TOSA's syntax and attributes. Those for its operands are in tosa_operands.py."""

import math
import re
import struct

from workers.mlir.adaptation import integers
from workers.mlir.adaptation.constants import array, array_items, element_type, is_float, literal
from workers.mlir.adaptation.rule import rename_attribute, renamed_op, rule
from workers.mlir.adaptation.source import Op, Source

ANY = r"tosa\.\w+"
CONSTANTS = r"tosa\.const|tosa\.const_shape"
CONVOLUTIONS = r"tosa\.(?:conv2d|conv3d|depthwise_conv2d|transpose_conv2d)"
ENUMS = {"nan_mode": "nan_mode", "rounding_mode": "rounding_mode", "mode": "resize_mode"}


@rule("tosa-generic-syntax", ANY, "has no custom assembly form")
def generic_syntax(op: Op, source: Source) -> bool:
    was_custom, op.generic = not op.generic, True
    return was_custom


@rule("tosa-const-values", CONSTANTS, "requires attribute 'values'")
def const_values(op: Op, source: Source) -> bool:
    return rename_attribute(op, "value", "values")


@rule("tosa-const-value", CONSTANTS, "requires attribute 'value'|invalid properties")
def const_value(op: Op, source: Source) -> bool:
    return rename_attribute(op, "values", "value")


@rule("tosa-clamp-typed-bounds", r"tosa\.clamp", "m(?:in|ax)_val")
def clamp_typed_bounds(op: Op, source: Source) -> bool:
    element = element_type(op.result_type)
    kind = "fp" if is_float(element) else "int"
    if not {f"min_{kind}", f"max_{kind}"} <= set(op.attributes):
        return False
    given = [op.attributes[f"{end}_{kind}"] for end in ("min", "max")]
    bounds = [_in_type(b, element) for b in given] if kind == "fp" else _saturated(given, element)
    if None in bounds:
        return False
    for name in ("min_int", "max_int", "min_fp", "max_fp"):
        op.attributes.pop(name, None)
    op.attributes |= {"min_val": f"{bounds[0]} : {element}", "max_val": f"{bounds[1]} : {element}"}
    return True


def _in_type(attribute: str, element: str) -> str | None:
    """Writes a bound as a literal of a float type."""
    value, written_as = literal(attribute), attribute.rpartition(":")[2].strip()
    if written_as == element:
        return value
    # The old lowering rounded the written value to the element type.
    number = _float_of(value, written_as)
    return None if number is None else _float_literal(number, element)


def _saturated(attributes: list[str], element: str) -> list[str | None]:
    """Writes both bounds as literals of an integer type, unless it holds nothing between them."""
    low, high = map(integers.read_attribute, attributes)
    if low is None or high is None or element == "i1":
        return [None]
    least, most = integers.saturated(low, element), integers.saturated(high, element)
    if least is None or most is None or least < low or most > high:
        return [None]
    return [str(least), str(most)]


def _float_of(value: str, written_as: str) -> float | None:
    code = {"f16": ">e", "f32": ">f", "f64": ">d"}.get(written_as)
    try:
        if value.startswith("0x") and code:
            return float(struct.unpack(code, int(value, 16).to_bytes(struct.calcsize(code)))[0])
        return float(struct.unpack(code, struct.pack(code, float(value)))[0]) if code else None
    except (ValueError, OverflowError):
        return None


def _float_literal(number: float, element: str) -> str | None:
    if math.isfinite(number):
        return f"{number:.17e}"
    infinities = {"f16": "7C00", "bf16": "7F80", "f32": "7F800000", "f64": "7FF0000000000000"}
    if math.isnan(number) or element not in infinities:
        return None
    return f"0x{'F' if number < 0 else '7'}{infinities[element][1:]}"


@rule("tosa-clamp-int-and-float-bounds", r"tosa\.clamp", "m(?:in|ax)_(?:fp|int)")
def clamp_both_bounds(op: Op, source: Source) -> bool:
    if not {"min_val", "max_val"} <= set(op.attributes):
        return False
    element = element_type(op.result_type)
    is_fp, unsigned = is_float(element), integers.is_unsigned(element)
    for end in ("min", "max"):
        bound = op.attributes.pop(f"{end}_val")
        wide = integers.written(integers.read_attribute(bound, unsigned=unsigned), "i64")
        if not is_fp and (wide is None or element == "i1"):
            return False
        op.attributes[f"{end}_fp"] = bound if is_fp else "0.0 : f32"
        op.attributes[f"{end}_int"] = f"{0 if is_fp else wide} : i64"
    return True


@rule("tosa-accumulator-type", rf"{CONVOLUTIONS}|tosa\.avg_pool2d", "requires attribute 'acc_type'")
def accumulator_type(op: Op, source: Source) -> bool:
    """Adds the type that sums are kept in.

    Before there was a choice, sums were kept in the result's type.
    """
    element = element_type(op.result_type)
    pools_integers = op.name == "tosa.avg_pool2d" and not is_float(element)
    op.attributes.setdefault("acc_type", "i32" if pools_integers else element)
    return True


def _integer_width(attribute: str, width: str, ops: str) -> None:
    @rule(f"tosa-{attribute}-{width}", ops, rf"'{attribute}' failed .* {width[1:]}-bit")
    def retype(op: Op, source: Source) -> bool:
        value = integers.written(integers.read_attribute(op.attributes.get(attribute, "")), width)
        op.attributes[attribute] = f"{value} : {width}"
        return value is not None


_integer_width("axis", "i32", ANY)
_integer_width("axis", "i64", ANY)
_integer_width("shift", "i8", r"tosa\.mul")
_integer_width("shift", "i32", r"tosa\.mul")


@rule("tosa-enum-attributes", ANY, "mode")
def enum_attributes(op: Op, source: Source) -> bool:
    strings = {
        k: v.strip('"') for k, v in op.attributes.items() if k in ENUMS and v.startswith('"')
    }
    op.attributes |= {name: f"#tosa.{ENUMS[name]}<{value}>" for name, value in strings.items()}
    return bool(strings)


@rule("tosa-string-attributes", ANY, "attribute|mode")
def string_attributes(op: Op, source: Source) -> bool:
    found = {
        k: re.fullmatch(r"(?:#tosa\.\w+<)?([A-Z_]+)>?", op.attributes.get(k, "")) for k in ENUMS
    }
    op.attributes |= {name: f'"{value[1]}"' for name, value in found.items() if value}
    return any(found.values())


_KEYWORD = re.compile(r"\s(\w+)\s*(?:\(([^()]*)\)|<\s*([A-Z_]+)\s*>)")
_WITHOUT_REGIONS = r"tosa\.(?!cond_if|while_loop|variable|yield)\w+"


@rule("tosa-keywords-as-attributes", _WITHOUT_REGIONS, "expected ':'")
def keywords_as_attributes(op: Op, source: Source) -> bool:
    """Rewrites `axis(1) nan_mode<IGNORE>`, which is how attributes are written after 22."""
    keywords = _KEYWORD.findall(op.head)
    for name, value, case in keywords:
        if case:
            op.attributes[name] = f"#tosa.{ENUMS.get(name, name)}<{case}>"
        elif value.strip().startswith("["):
            items = array_items(value.strip())
            op.attributes[name] = array(items, "i32" if name == "perms" else "i64")
        else:
            op.attributes[name] = f"{value} : i32" if name == "axis" else value
    op.head = _KEYWORD.sub("", op.head).strip()
    return bool(keywords)


@rule(
    "tosa-attributes-without-keywords",
    _WITHOUT_REGIONS,
    r"custom op .* expected '\w+'|attribute value|inherent",
)
def attributes_without_keywords(op: Op, source: Source) -> bool:
    """Gives an op whose attributes are in braces the generic syntax, which every version reads."""
    if op.generic or not op.attributes or _KEYWORD.search(op.head):
        return False
    for name, enum in ENUMS.items():
        if re.fullmatch(r"[A-Z_]+", op.attributes.get(name, "")):
            op.attributes[name] = f"#tosa.{enum}<{op.attributes[name]}>"
    op.generic = True
    return True


renamed_op("tosa.div", "tosa.int_div", "tosa.intdiv")
renamed_op("tosa.reduce_prod", "tosa.reduce_product")


def stated_zero_points(info: str) -> dict[str, int | None]:
    """Reads a `quantization_info`. Its names lose their `_zp`."""
    stated = re.findall(r"(\w+)_zp\s*=\s*(-?\s*\w+)", info)
    return {name: integers.read(point, "i64") for name, point in stated}


def is_harmless_to_ignore(op: Op, attribute: str) -> bool:
    """Says whether an op means the same to a toolchain that does not know this attribute."""
    value = op.attributes[attribute]
    match attribute:
        case "nan_mode":
            return "IGNORE" not in value or not is_float(element_type(op.operand_types[0]))
        case "acc_type":
            return value == element_type(op.result_type)
        case "shift":
            return integers.read_attribute(value) == 0
        case "input_unsigned" | "output_unsigned":  # without them, the type says it
            shaped = op.operand_types[0] if "input" in attribute else op.result_type
            is_read_so = op.name == "tosa.rescale" and integers.is_unsigned(element_type(shaped))
            return value == str(is_read_so).lower()
        case "quantization_info":
            return set(stated_zero_points(value).values()) == {0}
    return attribute in ("local_bound", "out_shape")

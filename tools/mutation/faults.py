"""The faults that can be planted in one LLVM instruction.

A fault replaces one value: the instruction's result, or one of its operands. Its `code` computes
`%new` from that value, `%old`, and from `%a` and `%b`, the operands of a binary instruction.
"""

import dataclasses
import re
from collections.abc import Iterator

from llvm_text import Place

KINDS = ("bound", "index", "constant", "operator", "cast", "barrier")

TYPE = r"(?:<\d+ x (?:i32|float)>|i32|i64|float)"
VALUE = r"(?:<[^>]*>|[-+%\w.]+)"
BINARY = re.compile(
    rf"  %[\w.]+ = (?P<op>[if]cmp \w+|\w+)(?: nuw| nsw| exact| disjoint)* (?P<type>{TYPE}) "
    rf"(?P<a>{VALUE}), (?P<b>{VALUE})$"
)
SUBSCRIPT = re.compile(r" = getelementptr .*, (i32|i64) (%[\w.]+)$")
BRANCH = re.compile(r"  br i1 (%[\w.]+),")
BARRIER = re.compile(r"(?:call|invoke) void (@_Z\d+__sync(?:threads|warp)\w*)\(")
TAKES_CONSTANTS = re.compile(r"  (?:%[\w.]+ = )?(store|select|ret|call|invoke) ")
NUMBER = r"(?:0x[0-9A-F]+|-?\d[-+\d.e]*)"
CONSTANT = re.compile(rf"(?<=[ (])({TYPE})(?: noundef)? (<[^>]*>|{NUMBER})(?=[,)]|$)")
# The address of a global, whose indices are not the kernel's.
CONSTANT_EXPRESSION = re.compile(r"(?:getelementptr(?: inbounds)?|bitcast) \(")

BOUNDS = {"lt": "le", "le": "lt", "gt": "ge", "ge": "gt"}
SIGNS = {"add": "sub", "sub": "add"}
OPERATORS = {
    "fadd": "fsub",
    "fsub": "fadd",
    "fmul": "fdiv",
    "fdiv": "fmul",
    "mul": "add",  # A division could trap while the mutant is only watched.
    "sdiv": "srem",
    "srem": "sdiv",
    "udiv": "urem",
    "urem": "udiv",
    "shl": "lshr",
    "lshr": "shl",
    "ashr": "shl",
    "and": "or",
    "or": "and",
    "icmp eq": "icmp ne",
    "icmp ne": "icmp eq",
    "fcmp oeq": "fcmp une",
    "fcmp une": "fcmp oeq",
}
DROPPED_BITS = {"bf16": 16, "f16": 13}
ONE_PERCENT_MORE = "0x3FF028F5C0000000"  # The float 1.01.
ZERO_OR_INFINITE = re.compile(r"0\.0+e\+00|0x[7F]FF0{13}")


@dataclasses.dataclass(frozen=True)
class Fault:
    kind: str
    change: str
    type: str  # Of the value. A barrier's is void.
    code: str
    span: tuple[int, int] | None = None  # Of the operand in the instruction; None for its result.
    operands: tuple[tuple[str, str], ...] = ()  # The type and value of %a and of %b.


def with_element(type: str, element: str) -> str:
    return re.sub(r"\w+>$", element + ">", type) if type.startswith("<") else element


def splat(type: str, value: object) -> str:
    vector = re.fullmatch(r"<(\d+) x (\w+)>", type)
    if not vector:
        return str(value)
    return "<" + ", ".join([f"{vector[2]} {value}"] * int(vector[1])) + ">"


def integer_faults(type: str, prefix: str, span: tuple[int, int] | None) -> Iterator[Fault]:
    yield Fault("index", prefix + "plus-1", type, f"%new = add {type} %old, 1", span)
    yield Fault("index", prefix + "minus-1", type, f"%new = sub {type} %old, 1", span)
    for bits in (8, 16):
        code = f"%cut = trunc {type} %old to i{bits}\n%new = sext i{bits} %cut to {type}"
        yield Fault("cast", f"{prefix}to-int{bits}", type, code, span)


def rounding_faults(type: str) -> Iterator[Fault]:
    words = with_element(type, "i32")
    for name, dropped in DROPPED_BITS.items():
        code = f"""%bits = bitcast {type} %old to {words}
            %raised = add {words} %bits, {splat(words, 1 << (dropped - 1))}
            %kept = and {words} %raised, {splat(words, -(1 << dropped))}
            %rounded = bitcast {words} %kept to {type}
            %nan = fcmp uno {type} %old, %old
            %new = select {with_element(type, "i1")} %nan, {type} %old, {type} %rounded"""
        yield Fault("cast", f"to-{name}", type, code)


def constant_fault(name: str, type: str, value: str, span: tuple[int, int]) -> Fault:
    if "float" not in type:
        change, code = "plus-1", f"add {type} %old, {splat(type, 1)}"
    elif ZERO_OR_INFINITE.search(value):
        change, code = "to-1", f"bitcast {type} {splat(type, 1.0)} to {type}"
    else:
        change, code = "times-1.01", f"fmul {type} %old, {splat(type, ONE_PERCENT_MORE)}"
    return Fault("constant", f"{name}-{change}", type, "%new = " + code, span)


def binary_faults(match: re.Match[str]) -> Iterator[Fault]:
    op, type = match["op"], match["type"]
    compares = "cmp" in op

    def swap(kind: str, other: str) -> Fault:
        return Fault(
            kind,
            f"{op.split()[-1]}-to-{other.split()[-1]}",
            with_element(type, "i1") if compares else type,
            f"%new = {other} {type} %a, %b",
            operands=((type, match["a"]), (type, match["b"])),
        )

    if compares and op[-2:] in BOUNDS:
        yield swap("bound", op[:-2] + BOUNDS[op[-2:]])
    elif op in SIGNS:
        yield swap("index", SIGNS[op])
    elif op in OPERATORS:
        yield swap("operator", OPERATORS[op])
    else:
        return
    if op in ("add", "sub", "mul") and type in ("i32", "i64"):
        yield from integer_faults(type, "", None)
    if op in ("fadd", "fsub", "fmul", "fdiv"):
        yield from rounding_faults(type)
    for operand, name in (("a", "left"), ("b", "right")):
        if re.fullmatch(rf"<.*>|{NUMBER}", match[operand]):
            yield constant_fault(name, type, match[operand], match.span(operand))


def faults_in(instruction: str, place: Place) -> Iterator[Fault]:
    if match := BINARY.match(instruction):
        yield from binary_faults(match)
    elif match := SUBSCRIPT.search(instruction):
        yield from integer_faults(match[1], "subscript-", match.span(2))
    elif match := BARRIER.search(instruction):
        yield Fault("barrier", "dropped", "void", "", match.span(1))
    elif match := BRANCH.match(instruction):
        # The branch on the left side of && or || has the operator's place.
        neutral = {"&&": "true", "||": "false"}.get(place.text[place.column - 1 :][:2])
        if neutral:
            code = f"%new = bitcast i1 {neutral} to i1"
            yield Fault("operator", "left-side-dropped", "i1", code, match.span(1))
    elif match := TAKES_CONSTANTS.match(instruction):
        if "@llvm." in instruction or CONSTANT_EXPRESSION.search(instruction):
            return
        for number, constant in enumerate(CONSTANT.finditer(instruction), 1):
            # The simulator's barriers and warp functions are told their line, for messages.
            if "sync" not in place.text or constant[2] != str(place.line):
                name = f"{match[1].replace('invoke', 'call')}{number}"
                yield constant_fault(name, constant[1], constant[2], constant.span(2))

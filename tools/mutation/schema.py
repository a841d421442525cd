"""Rewrites a module so that it holds many mutants, each behind a switch that is read at run time.

A switch is two bytes of a file that switches.c maps. The first is OFF, ON or WATCH. A watched
mutant changes nothing: it sets the second byte when its instruction is reached, and turns itself
OFF once its value would have differed from the right one, which is called being triggered.
"""

import collections
import re
from collections.abc import Mapping

from faults import Fault
from llvm_text import split_lines
from mutants import Mutant, Site

OFF, ON, WATCH = 0, 1, 2
SWITCH_BYTES = 1 << 15
MOST_MUTANTS = SWITCH_BYTES // 2
SWITCHES = f"[{SWITCH_BYTES} x i8]"


def byte(offset: int) -> str:
    return (
        f"i8* getelementptr ({SWITCHES}, {SWITCHES}* @assay_mutation_switches, i64 0, i64 {offset})"
    )


def as_integer(type: str) -> str:
    """An integer type of the same size, in which two values are compared bit for bit."""
    lanes, _, element = type.strip("<>").rpartition(" x ")
    return f"i{int(lanes or 1) * (32 if element == 'float' else int(element[1:]))}"


def value_function(name: str, number: int, fault: Fault) -> str:
    type, bits = fault.type, as_integer(fault.type)
    operands = f", {fault.operands[0][0]} %a, {fault.operands[1][0]} %b" if fault.operands else ""
    return f"""define internal {type} {name}({type} %old{operands}) alwaysinline nounwind {{
        %switch = load i8, {byte(2 * number)}
        %off = icmp eq i8 %switch, {OFF}
        br i1 %off, label %right, label %armed, !prof !{{!"branch_weights", i32 1000, i32 1}}
      armed:
        {fault.code}
        %on = icmp eq i8 %switch, {ON}
        br i1 %on, label %wrong, label %watch
      watch:
        store i8 1, {byte(2 * number + 1)}
        %old.bits = bitcast {type} %old to {bits}
        %new.bits = bitcast {type} %new to {bits}
        %same = icmp eq {bits} %old.bits, %new.bits
        br i1 %same, label %right, label %triggered
      triggered:
        store i8 {OFF}, {byte(2 * number)}
        br label %right
      wrong:
        ret {type} %new
      right:
        ret {type} %old
      }}"""


def barrier_function(name: str, number: int, call: str) -> str:
    """`call` is the instruction from the barrier's name on."""
    barrier, arguments = re.split(r"[()]", call)[:2]
    parameters = ", ".join(f"{one.split()[0]} %p{i}" for i, one in enumerate(arguments.split(",")))
    return f"""define internal void {name}({parameters}) alwaysinline {{
        %switch = load i8, {byte(2 * number)}
        %on = icmp eq i8 %switch, {ON}
        br i1 %on, label %done, label %wait
      wait:
        store i8 {OFF}, {byte(2 * number)}
        store i8 1, {byte(2 * number + 1)}
        call void {barrier}({parameters})
        br label %done
      done:
        ret void
      }}"""


def rewrite(line: str, faults: list[tuple[str, Fault]], prefix: str) -> str:
    """Passes an instruction's operands and result through the named functions."""
    before = []
    operands: dict[tuple[int, int], str] = {}
    for step, (name, fault) in enumerate(faults):
        if fault.span and fault.type == "void":
            operands[fault.span] = name
        elif fault.span:
            old = operands.get(fault.span, line[slice(*fault.span)])
            operands[fault.span] = f"{prefix}.in{step}"
            before.append(f"{prefix}.in{step} = call {fault.type} {name}({fault.type} {old})")
    for (start, end), value in sorted(operands.items(), reverse=True):
        line = line[:start] + value + line[end:]
    for step, (name, fault) in enumerate(faults):
        if not fault.span:
            result, _, computation = line.partition(" = ")
            before.append(f"{prefix}.out{step} = {computation}")
            values = [(fault.type, f"{prefix}.out{step}"), *fault.operands]
            arguments = ", ".join(f"{type} {value}" for type, value in values)
            line = f"{result} = call {fault.type} {name}({arguments})"
    return "\n".join([*before, line])


def plant(module: str, sites: list[Site], numbers: Mapping[Mutant, int]) -> str:
    """`numbers` gives the switch of each mutant to plant."""
    lines = split_lines(module)
    functions: dict[str, str] = {}  # Their names, by their text with a placeholder for the name.
    by_line = collections.defaultdict(list)
    for site in sites:
        if (number := numbers.get(site.mutant)) is None:
            continue
        if site.fault.span and site.fault.type == "void":
            text = barrier_function("@NAME", number, lines[site.index][site.fault.span[0] :])
        else:
            text = value_function("@NAME", number, site.fault)
        name = functions.setdefault(text, f"@mutant.{len(functions)}")
        by_line[site.index].append((name, site.fault))
    for index, faults in by_line.items():
        lines[index] = rewrite(lines[index], faults, f"%mutant.{index}")
    lines.append(f"@assay_mutation_switches = external hidden global {SWITCHES}")
    lines += [text.replace("@NAME", name) for text, name in functions.items()]
    # LLVM drops debug information of an unknown version, and the new calls have none.
    return "\n".join(lines).replace('"Debug Info Version", i32 3', '"Debug Info Version", i32 0')

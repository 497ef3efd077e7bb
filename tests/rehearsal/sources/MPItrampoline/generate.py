"""Writes a definition for each constant and function of mpi.h."""

import re
from pathlib import Path

header = Path(__file__).with_name("include").joinpath("mpi.h").read_text()
constants = re.findall(r"^extern (.*)MPITRAMPOLINE_CONST MPI_(\w+);", header, re.MULTILINE)
for kind, name in constants:
    print(f"{kind} MPI_{name};")
for name, parameters in re.findall(r"^int MPI_(\w+)\((.*)\);", header, re.MULTILINE):
    arguments = ", ".join(re.findall(r"(\w+)(?:,|$)", parameters if " " in parameters else ""))
    call = f'((int (*)({parameters}))symbol("MPIABI_{name}"))({arguments})'
    print(f"int MPI_{name}({parameters}) {{ return {call}; }}")
print("static void read_constants(void) {")
for kind, name in constants:
    print(f'  MPI_{name} = *({kind} *)symbol("MPIABI_{name}");')
print("}")

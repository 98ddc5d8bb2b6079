#!/usr/bin/env python3
"""Runs a module with iree-run-module, for `--run-with`. Copy it for another runtime.

    reduce model.mlir --oracle iree \\
        --run-with 'python3 iree_run_module.py {compiled} {inputs} {outputs} --device=local-sync' \\
        -- --iree-hal-target-device=local --iree-hal-local-target-device-backends=llvm-cpu

Words after {outputs} go to iree-run-module.
"""

import re
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

CANNOT_RUN = 3

module, inputs, outputs, *flags = sys.argv[1:]

# Each candidate has its own arguments and results.
listing = subprocess.check_output(["iree-dump-module", module], text=True)
function, returned = re.search(
    r"Exported Functions:\n.*?\] ([\w.]+).* -> \((.*)\)", listing
).groups()

with tempfile.TemporaryDirectory() as folder, np.load(inputs) as arguments:
    command = ["iree-run-module", f"--module={module}", f"--function={function}", *flags]
    for name, array in arguments.items():
        if not name.startswith("arr_"):  # Such as bfloat16_2, which holds float32 values.
            print(f"iree-run-module reads no {name.rpartition('_')[0]} from a file.")
            sys.exit(CANNOT_RUN)
        np.save(file := Path(folder, f"{name}.npy"), array)
        command.append(f"--input=@{file}")
    results = [Path(folder, f"result{i}.npy") for i in range(returned.count("!vm.ref"))]
    if status := subprocess.call([*command, *(f"--output=@{file}" for file in results)]):
        sys.exit(status if status > 0 else 128 - status)
    np.savez(outputs, *map(np.load, results))

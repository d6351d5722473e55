"""Prints the table report/frameworks/aten_operators.txt, from PyTorch's own list of operators.

Usage: list_aten_operators.py WHEEL_OR_SITE_PACKAGES...

Give an old version too, as overloads get removed. Any platform's wheel will do, and macOS's is
small: pip download torch==2.2.2 --no-deps --platform macosx_11_0_arm64
"""

import importlib.metadata
import re
import sys
from collections import defaultdict

SCHEMAS = "torchgen/packaged/ATen/native/native_functions.yaml"
# "- func: add.Tensor(Tensor self, ...", or "autogen: add.out, add_.Scalar".
DECLARED = re.compile(r"^(?:- func|\s+autogen): *([\w., ]+)", re.MULTILINE)


def list_overloads(schemas: str) -> dict[str, set[str]]:
    overloads: dict[str, set[str]] = defaultdict(set)
    for declared in DECLARED.findall(schemas):
        for full_name in declared.replace(",", " ").split():
            operator, _, overload = full_name.partition(".")
            overloads[operator].add(overload or "-")
    return overloads


def main() -> None:
    torches = [*importlib.metadata.distributions(name="torch", path=sys.argv[1:])]
    if not torches or len(torches) != len(sys.argv) - 1:
        sys.exit(__doc__)
    schemas = "\n".join(torch.locate_file(SCHEMAS).read_text() for torch in torches)
    print("# Made by scripts/list_aten_operators.py from PyTorch", *(t.version for t in torches))
    print("# An operator, and its overloads. The one without a name is -.")
    for operator, names in sorted(list_overloads(schemas).items()):
        print(operator, *sorted(names))


if __name__ == "__main__":
    main()

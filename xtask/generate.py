"""Generates the Glue wire types and the compatibility page from botocore's service model.

Which operations are implemented is read from the table in `crates/aws/src/glue/operations.rs`.
Only names, types and limits are taken from the model. With `--check`, nothing is written, and a
file that is out of date is an error.
"""

import re
import subprocess
import sys
from pathlib import Path

import botocore.session

from compatibility_page import compatibility_page
from wire_types import WireTypes

ROOT = Path(__file__).resolve().parent.parent
OPERATIONS = ROOT / "crates/aws/src/glue/operations.rs"


def rustfmt(source: str) -> str:
    command = ["rustfmt", "--edition", "2024", "--config-path", str(ROOT)]
    return subprocess.run(command, input=source, stdout=subprocess.PIPE, text=True, check=True).stdout


def main() -> int:
    model = botocore.session.get_session().get_component("data_loader").load_service_model("glue", "service-2")
    implemented = re.findall(r"^ +(\w+): \w+ =>", OPERATIONS.read_text(), re.MULTILINE)
    types = WireTypes(model, implemented)
    outputs = {
        ROOT / "crates/aws/src/generated/glue.rs": rustfmt(types.source()),
        ROOT / "docs/compatibility.md": compatibility_page(sorted(model["operations"]), implemented, types),
    }
    stale = [path for path, text in outputs.items() if not path.exists() or path.read_text() != text]
    for path in stale:
        if "--check" in sys.argv:
            print(f"{path.relative_to(ROOT)} is out of date: run scripts/generate", file=sys.stderr)
        else:
            path.write_text(outputs[path])
    return 1 if stale and "--check" in sys.argv else 0


if __name__ == "__main__":
    sys.exit(main())

"""The `tilec` command of an installed package."""

import os
import sys


def main() -> None:
    program = os.path.join(os.path.dirname(__file__), "bin", "tilec")
    os.environ.setdefault("TILEC_PYTHON", sys.executable)
    os.execv(program, ["tilec", *sys.argv[1:]])


if __name__ == "__main__":
    main()

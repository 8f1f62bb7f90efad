#!/usr/bin/env python3
"""Lists each error and note of the front end that no test shows. Usage: coverage.py ROOT"""

import ast
import re
import sys
from pathlib import Path

# A call of `error` or `note`, its place, and its message as adjacent literals.
CALL = re.compile(r'\b(error|note)\(\s*(?:[^;"]*?,\s*((?:"(?:[^"\\]|\\.)*"\s*)+))?')


def main():
    root = Path(sys.argv[1])
    # The unit tests show what only a caller of the library can provoke.
    tests = [*(root / "test/lit/diagnostics").glob("*.test"), *(root / "test/unit/frontend").glob("*.cpp")]
    shown = "\n".join(path.read_text() for path in tests)
    count = missing = 0
    for folder in ("syntax", "frontend"):
        for path in sorted((root / "compiler" / folder).rglob("*.cpp")):
            source = path.read_text()
            for call in CALL.finditer(source):
                message = ast.literal_eval(f"({call[2]})") if call[2] else "(a message that is not a literal)"
                pattern = ".*".join(map(re.escape, re.split(r"\{\d*\}", message)))
                count += 1
                if not re.search(rf"\b{call[1]}: {pattern}$", shown, flags=re.MULTILINE):
                    missing += 1
                    print(f"{path}:{source.count(chr(10), 0, call.start()) + 1}: no test shows: {message}")
    print(f"{count - missing} of {count} messages are tested")
    return 1 if missing or not count else 0


if __name__ == "__main__":
    sys.exit(main())

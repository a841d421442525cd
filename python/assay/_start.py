"""The script that the runner gives an interpreter: `python _start.py LIBRARY PLUGIN [fork]`.

It imports the runner's own copy of this package, whether or not the interpreter has another. Old
interpreters must be able to parse it.
"""

import os
import sys

if __name__ == "__main__":
    if sys.hexversion < 0x030A0000:
        sys.exit(
            sys.executable
            + " is Python "
            + sys.version.split()[0]
            + ", and assay needs 3.10 or later; name another with --python"
        )
    folder = os.path.dirname(os.path.realpath(__file__))
    if sys.path and os.path.realpath(sys.path[0]) == folder:
        del sys.path[0]

    import importlib.util

    spec = importlib.util.spec_from_file_location("assay", os.path.join(folder, "__init__.py"))
    assert spec is not None
    assert spec.loader is not None
    package = sys.modules["assay"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(package)

    from assay._worker import main

    main()

"""The child's first script: python -I launcher.py FOLDER_THAT_HOLDS_CARLA MODULE.

The child's interpreter has no steerwatch, and the folder that the parent has it in holds libraries that were built for
another Python. So this package alone is imported from there, by its path.
"""

import runpy
import sys
from importlib import import_module
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path


def launch(client_folder: str, module: str) -> None:
    package = module.partition(".")[0]
    spec = spec_from_file_location(package, Path(__file__).parents[2] / "__init__.py")
    assert spec and spec.loader
    sys.modules[package] = module_from_spec(spec)
    spec.loader.exec_module(sys.modules[package])

    sys.path.insert(0, client_folder)
    try:
        import_module("carla")
    except ImportError as error:
        print(error, file=sys.stderr)
        sys.exit(import_module(f"{package}.scenarios.carla.messages").NO_CLIENT)
    del sys.path[0]
    runpy.run_module(module, run_name="__main__")


if __name__ == "__main__":
    launch(*sys.argv[1:])

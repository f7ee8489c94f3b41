"""From the tests folder: python -m wire [--port P] [MAP.xodr ...]. It prints its port once it is ready."""

import argparse
from pathlib import Path

from .service import Service

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("maps", nargs="*", type=Path, help="default: small stand-ins for Town03 and Town01")
parser.add_argument("--port", type=int, default=0, help="on loopback; default: a free one")
options = parser.parse_args()

service = Service(options.maps, options.port)
print(service.ports.port, flush=True)
service.run()

"""From the tests folder: python -m wire [--port P] [MAP.xodr ...]. It prints its port once it is ready."""

import argparse
import os
import sys
from pathlib import Path

from .service import Service
from .towns import stand_in

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("maps", nargs="*", type=Path, help="default: small stand-ins for Town03 and Town01")
parser.add_argument("--port", type=int, default=0, help="on loopback; default: a free one")
parser.add_argument("--attached", action="store_true", help="end when standard input does")
options = parser.parse_args()

maps = {path.stem: path.read_text() for path in options.maps} or {town: stand_in(town) for town in ("Town03", "Town01")}
service = Service(maps, options.port)
if options.attached:
    service.ports.watch(sys.stdin, lambda _: os._exit(0))
print(service.ports.port, flush=True)
service.run()

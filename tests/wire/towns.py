"""Small OpenDRIVE maps that stand in for CARLA's towns: the built-in routes, and a few roads to practise on."""

from functools import cache
from itertools import pairwise
from math import radians

import numpy as np
from steerwatch.scenarios.route import Route
from steerwatch.scenarios.scenario import built_in, load_scenario

WIDTH = 3.5
SOLID = "solid"
PRACTICE = [(0, 0, 0), (40, 0, 0), (62, 14, 60), (84, 28, 0), (110, 28, 0), (215, 28, 0)]


def road(number, route, lanes=1, oncoming=False, before=12, after=20, links="", junction=-1, climb=0.0):
    """A road whose rightmost lane follows the route. OpenDRIVE's y and headings are the negatives of CARLA's."""
    along = np.linspace(-before, route.length + after, round((route.length + before + after) / 2) + 1)
    step = along[1] - along[0]
    poses = [route.pose(each) for each in along]
    arcs = "".join(
        f'<geometry s="{index * step}" x="{x}" y="{-y}" hdg="{-yaw}" length="{step}">'
        + (f'<arc curvature="{(yaw - then.yaw) / step}"/>' if abs(yaw - then.yaw) > 1e-5 else "<line/>")
        + "</geometry>"
        for index, ((x, y, yaw), then) in enumerate(pairwise(poses))
    )

    def lane(number, mark):
        return (
            f'<lane id="{number}" type="driving"><link><predecessor id="{number}"/><successor id="{number}"/></link>'
            f'<width sOffset="0" a="{WIDTH}" b="0" c="0" d="0"/>{_mark(mark)}</lane>'
        )

    right = "".join(lane(-each, "solid" if each == lanes else "broken") for each in range(1, lanes + 1))
    return (
        f'<road id="{number}" length="{along[-1] - along[0]}" junction="{junction}"><link>{links}</link>'
        f'<planView>{arcs}</planView><elevationProfile><elevation s="0" a="0" b="{climb}" c="0" d="0"/>'
        f'</elevationProfile><lanes><laneOffset s="0" a="{(lanes - 0.5) * WIDTH}" b="0" c="0" d="0"/>'
        f'<laneSection s="0">{f"<left>{lane(1, SOLID)}</left>" if oncoming else ""}'
        f'<center><lane id="0" type="none">{_mark(SOLID, "yellow" if oncoming else "white")}</lane></center>'
        f"<right>{right}</right></laneSection></lanes></road>"
    )


def _mark(kind, colour="white"):
    return f'<roadMark sOffset="0" type="{kind}" color="{colour}" width="0.15"/>'


def opendrive(parts):
    header = '<header revMajor="1" revMinor="4"><geoReference>+lat_0=0 +lon_0=0</geoReference></header>'
    return f'<?xml version="1.0"?><OpenDRIVE>{header}{"".join(parts)}</OpenDRIVE>'


@cache
def stand_ins():
    return {town: stand_in(town) for town in ("Town03", "Town01")}


def stand_in(town):
    specs = {scenario.in_town for scenario in map(load_scenario, built_in()) if scenario.in_town.town == town}
    parts = [
        road(number, Route.through(spec.points), spec.lanes_left + 1)
        for number, spec in enumerate(sorted(specs, key=lambda spec: spec.points), 1)
    ]
    x, y = min(spec.points[0][:2] for spec in specs)
    practice = Route.through([(x + dx - 100, y + dy - 160, yaw) for dx, dy, yaw in PRACTICE])
    return opendrive([*parts, road(99, practice, lanes=2)])


def fork():
    """150 m along +x, uphill, then a junction: straight on, or right into a road along +y."""

    def link(kind, number, to="road"):
        contact = "start" if kind == "successor" else "end"
        return f'<{kind} elementType="{to}" elementId="{number}" contactPoint="{contact}"/>'

    def section(number, points, links, **more):
        return road(number, Route.through(points), before=0, after=0, links=links, **more)

    turn = [(150 + 20 * np.sin(radians(a)), 20 - 20 * np.cos(radians(a)), a) for a in range(0, 91, 15)]
    ways = "".join(
        f'<connection id="{way}" incomingRoad="1" connectingRoad="{way}" contactPoint="start">'
        '<laneLink from="-1" to="-1"/></connection>'
        for way in (2, 3)
    )
    return opendrive(
        [
            section(1, [(0, 0), (150, 0)], link("successor", 10, "junction"), oncoming=True, climb=0.02),
            section(2, [(150, 0), (180, 0)], link("predecessor", 1) + link("successor", 4), junction=10),
            section(3, turn, link("predecessor", 1) + link("successor", 5), junction=10),
            section(4, [(180, 0), (260, 0)], link("predecessor", 10, "junction")),
            section(5, [(170, 20), (170, 100)], link("predecessor", 10, "junction")),
            f'<junction id="10">{ways}</junction>',
        ]
    )

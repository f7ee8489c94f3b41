"""What stands beside the road: kerbs, and the trees, lamps and buildings that each episode places anew."""

import numpy as np

from ..route import Points
from .ground import PAVEMENT
from .roads import Road, clearance
from .shapes import COLOUR, Faces, place, with_normals

KERB = 0.13  # metres high

# Metres of roadside for each one; then the range of its distance from the asphalt, of its size and of its colour.
THINGS = {
    "tree": (16, (PAVEMENT + 0.8, 16), ((2.5, 2.5, 4), (5, 5, 8)), ((0.12, 0.28, 0.08), (0.36, 0.48, 0.2))),
    "bush": (30, (PAVEMENT + 1.2, 9), ((1, 1, 0.6), (2.2, 2.2, 1.4)), ((0.12, 0.26, 0.08), (0.35, 0.45, 0.2))),
    "lamp": (40, (0.9, 1.6), ((0.8, 0.8, 5), (1, 1, 7)), ((0.3, 0.3, 0.32), (0.36, 0.36, 0.38))),
    "house": (45, (11, 20), ((7, 6, 4.5), (12, 9, 6.5)), ((0.55, 0.45, 0.4), (0.9, 0.8, 0.72))),
    "block": (80, (15, 28), ((10, 9, 9), (18, 13, 16)), ((0.42, 0.42, 0.42), (0.75, 0.7, 0.7))),
}
BUILT_UP = {
    "tree": (14, (PAVEMENT + 0.8, 9), ((2.5, 2.5, 4), (6, 6, 11)), ((0.03, 0.07, 0.03), (0.25, 0.36, 0.15))),
    "lamp": (25, (0.4, 1.2), ((0.8, 0.8, 3), (1.4, 1.4, 7)), ((0.2, 0.2, 0.22), (0.6, 0.6, 0.65))),
    "wall": (12, (PAVEMENT, PAVEMENT + 1), ((3, 0.2, 0.5), (6, 0.5, 2)), ((0.15, 0.13, 0.12), (0.75, 0.7, 0.7))),
    "railing": (25, (1.2, PAVEMENT), ((3, 0.1, 0.7), (5, 0.15, 1.1)), ((0.1, 0.1, 0.1), (0.8, 0.8, 0.85))),
    "block": (22, (9, 12), ((8, 7, 7), (13, 9, 16)), ((0.15, 0.1, 0.1), (0.7, 0.68, 0.75))),
}


def kerbs(roads: list[Road]) -> Faces:
    """The upright face of each kerb. Its top is the pavement's paint."""
    parts = []
    for road in roads:
        others = [other for other in roads if other is not road]
        for offset, step in ((road.left, -2), (road.right, 2)):
            edge = road.beside(offset)[::step]
            own = road.own_clearance(road.beside(offset))[::step]
            faces = np.zeros((len(edge) - 1, 6, 3), np.float32)
            faces[:, :4, :2] = np.stack([edge[:-1], edge[1:], edge[1:], edge[:-1]], axis=1)
            faces[:, 2:4, 2] = KERB
            faces[:, COLOUR] = np.where(np.arange(len(faces)) % 2, 0.66, 0.6)[:, None]
            room = np.minimum.reduce([clearance(others, (edge[:-1] + edge[1:]) / 2), own[:-1], own[1:]])
            parts.append(faces[room > -0.1])
    return with_normals(np.concatenate(parts))


def scenery(roads: list[Road], rng: np.random.Generator) -> Faces:
    edges = np.concatenate([_edge(road, side) for road in roads for side in (-1, 1)])
    things = THINGS | BUILT_UP if roads[0].built_up else THINGS
    poses = []
    for spacing, distances, _, _ in things.values():
        x, y, yaw = edges[rng.integers(len(edges), size=int(len(edges) / spacing * rng.uniform(0.4, 1.6)))].T
        distance = rng.uniform(distances[0], distances[1], len(x))
        poses.append(np.column_stack([x - distance * np.sin(yaw), y + distance * np.cos(yaw), yaw]))
    room = np.split(clearance(roads, np.concatenate(poses)[:, :2]), np.cumsum([len(group) for group in poses]))
    parts = []
    for (kind, (_, distances, sizes, colours)), group, clear in zip(things.items(), poses, room, strict=False):
        kept = group[clear > distances[0] - 0.1]
        shade = 0.7 * rng.random((len(kept), 1)) + 0.3 * rng.random((len(kept), 3))
        dark, light = np.array(colours)
        parts.append(place(kind, kept, rng.uniform(sizes[0], sizes[1], (len(kept), 3)), dark + shade * (light - dark)))
    return np.concatenate(parts)


def _edge(road: Road, side: int) -> Points:
    """Poses along one edge, with the verge on their right."""
    points = road.beside(road.right) if side > 0 else road.beside(road.left)[::-1]
    heading = np.gradient(points, axis=0)
    return np.column_stack([points, np.arctan2(heading[:, 1], heading[:, 0])])

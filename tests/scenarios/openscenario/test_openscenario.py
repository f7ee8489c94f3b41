"""OpenSCENARIO files, played against a car that keeps its lane at a steady speed."""

# ruff: noqa: E501 (a line of XML reads best whole)

from math import pi

import numpy as np
import pytest
import steerwatch
from steerwatch import SteerwatchError
from steerwatch.scenarios.embedded.simulator import EmbeddedSimulator
from steerwatch.scenarios.episode import draw_episode
from steerwatch.scenarios.runner import EpisodeRunner
from steerwatch.scenarios.simulator import Control, Reading
from steerwatch.scenarios.sources import Source
from steerwatch.scenarios.weather import WEATHERS
from wire.towns import fork

pytestmark = pytest.mark.usefixtures("carla_client")

BOX = '<BoundingBox><Center x="0" y="0" z="1"/><Dimensions width="2" length="4" height="1.5"/></BoundingBox>'
CATALOG = f"""<OpenSCENARIO><FileHeader/><Catalog name="Cars"><Vehicle name="plain" vehicleCategory="$category">
<ParameterDeclarations><ParameterDeclaration name="category" parameterType="string" value="car"/>
</ParameterDeclarations>{BOX}</Vehicle></Catalog></OpenSCENARIO>"""
FILE = """<OpenSCENARIO><FileHeader description="{description}"/>
<ParameterDeclarations><ParameterDeclaration name="Pace" parameterType="double" value="4"/></ParameterDeclarations>
<CatalogLocations><VehicleCatalog><Directory path="cars"/></VehicleCatalog></CatalogLocations>
<RoadNetwork><LogicFile filepath="fork.xodr"/></RoadNetwork>
<Entities><ScenarioObject name="Ego"><CatalogReference catalogName="Cars" entryName="plain"/></ScenarioObject>
<ScenarioObject name="other"><CatalogReference catalogName="Cars" entryName="plain"><ParameterAssignments>
<ParameterAssignment parameterRef="category" value="truck"/></ParameterAssignments></CatalogReference></ScenarioObject>
</Entities><Storyboard><Init><Actions>{init}
<Private entityRef="Ego"><PrivateAction><TeleportAction><Position><LanePosition roadId="1" laneId="-1" s="10"/>
</Position></TeleportAction></PrivateAction>{ego}</Private>
<Private entityRef="other"><PrivateAction><TeleportAction><Position>{position}</Position></TeleportAction>
</PrivateAction></Private></Actions></Init>
<Story name="story"><Act name="act"><ManeuverGroup name="group" maximumExecutionCount="1">
<Actors selectTriggeringEntities="false"><EntityRef entityRef="other"/></Actors><Maneuver name="maneuver">{events}
</Maneuver></ManeuverGroup></Act></Story><StopTrigger>{stop}</StopTrigger></Storyboard></OpenSCENARIO>"""


def speed(to, shape="step", value=0, dimension="time"):
    dynamics = f'<SpeedActionDynamics dynamicsShape="{shape}" value="{value}" dynamicsDimension="{dimension}"/>'
    target = f'<SpeedActionTarget><AbsoluteTargetSpeed value="{to}"/></SpeedActionTarget>'
    return f"<PrivateAction><LongitudinalAction><SpeedAction>{dynamics}{target}</SpeedAction></LongitudinalAction></PrivateAction>"


def lateral(action):
    return f"<PrivateAction><LateralAction>{action}</LateralAction></PrivateAction>"


def weather(rain=0, sight=1e5, friction=1):
    return f"""<GlobalAction><EnvironmentAction><Environment name="sky"><Weather cloudState="free">
    <Sun elevation="0.2"/><Fog visualRange="{sight}"/><Precipitation precipitationType="rain" intensity="{rain}"/>
    </Weather><RoadCondition frictionScaleFactor="{friction}"/></Environment></EnvironmentAction></GlobalAction>"""


def by_value(condition, delay=0):
    inner = f"<ByValueCondition>{condition}</ByValueCondition>"
    return f'<Condition name="c" delay="{delay}" conditionEdge="rising">{inner}</Condition>'


def by_entity(condition, who="Ego"):
    entities = f'<TriggeringEntities triggeringEntitiesRule="any"><EntityRef entityRef="{who}"/></TriggeringEntities>'
    inner = f"<ByEntityCondition>{entities}<EntityCondition>{condition}</EntityCondition></ByEntityCondition>"
    return f'<Condition name="c" delay="0" conditionEdge="rising">{inner}</Condition>'


def after(seconds, delay=0):
    return by_value(f'<SimulationTimeCondition value="{seconds}" rule="greaterOrEqual"/>', delay)


def ended(name):
    state = f'storyboardElementType="event" storyboardElementRef="{name}" state="completeState"'
    return by_value(f"<StoryboardElementStateCondition {state}/>")


def event(name, action, *conditions):
    trigger = f"<StartTrigger><ConditionGroup>{''.join(conditions)}</ConditionGroup></StartTrigger>"
    return f'<Event name="{name}" priority="parallel"><Action name="{name}">{action}</Action>{trigger}</Event>'


@pytest.fixture(scope="module")
def write(tmp_path_factory):
    folder = tmp_path_factory.mktemp("openscenario")
    (folder / "fork.xodr").write_text(fork())
    (folder / "cars").mkdir()
    (folder / "cars" / "cars.xosc").write_text(CATALOG)

    def written(*events, position='<WorldPosition x="60" y="0" h="0"/>', **parts):
        parts = {"description": "", "init": "", "ego": speed(10), "stop": ""} | parts
        (folder / "test.xosc").write_text(FILE.format(events="".join(events), position=position, **parts))
        return folder / "test.xosc"

    return written


def play(path, seconds=10, opendrive=None, **values):
    """The other's (x, y, yaw) at each tick, and the runner at the end."""
    scenario = Source(path, opendrive).scenario(values)
    episode = draw_episode(scenario, EmbeddedSimulator().plan(scenario), WEATHERS[scenario.usual_weather], 0)
    runner = EpisodeRunner(episode)
    poses = []
    for tick in range(20 * seconds + 1):
        _, state = runner.observe(
            Reading(None, episode.route.pose(episode.along + episode.speed * tick / 20), episode.speed)
        )
        poses.append(state.obstacles[0])
        if runner.outcome(state, False) == "completed":
            break
        runner.command(Control(0, 0))
    return np.array(poses), runner


@pytest.mark.parametrize(
    ("description", "position", "pose"),
    [
        ("", '<WorldPosition x="60" y="8" h="1"/>', (60, -8, -1)),
        ("CARLA:", '<WorldPosition x="60" y="8" h="1"/>', (60, 8, 1)),
        ("", '<LanePosition roadId="1" laneId="-1" s="70" offset="0.5"/>', (70, -0.5, 0)),
        ("", '<LanePosition roadId="1" laneId="1" s="70" offset="0.5"/>', (70, -4, pi)),
        ("", '<RoadPosition roadId="1" s="70" t="-1.75"/>', (70, 0, 0)),
        ("CARLA:", '<RoadPosition roadId="1" s="70" t="1.75"/>', (70, 0, 0)),
        ("", '<RoadPosition roadId="1" s="70" t="1.75"/>', (70, -3.5, pi)),
        ("", '<RelativeRoadPosition entityRef="Ego" ds="${$Pace * 10}" dt="-0.5"/>', (50, 0.5, 0)),
        (
            "",
            '<RelativeObjectPosition entityRef="Ego" dx="20" dy="6"><Orientation h="1"/></RelativeObjectPosition>',
            (30, -6, -1),
        ),
    ],
)
def test_positions(write, description, position, pose):
    poses, runner = play(write(position=position, description=description), 0)
    assert poses[0, :2] == pytest.approx(pose[:2], abs=0.05)
    assert np.cos(poses[0, 2] - pose[2]) == pytest.approx(1, abs=1e-3)
    assert runner.episode.obstacles[0].kind == "van"
    assert runner.episode.start[:2] == pytest.approx((10, 0), abs=0.5)
    assert runner.episode.route.points[-1] == pytest.approx((260, 0), abs=2)  # straight over the junction


@pytest.mark.parametrize(
    ("condition", "seconds"),
    [
        (after(2), 2),
        (after(2, delay=1.5), 3.5),
        (by_entity('<TraveledDistanceCondition value="15"/>'), 1.5),
        (by_entity('<StandStillCondition duration="2.5"/>', "other"), 2.5),
        (
            by_entity(
                '<ReachPositionCondition tolerance="5"><Position><WorldPosition x="45" y="0"/></Position></ReachPositionCondition>'
            ),
            3,
        ),
        (
            by_entity(
                '<RelativeDistanceCondition entityRef="other" relativeDistanceType="cartesianDistance" value="30" freespace="false" rule="lessThan"/>'
            ),
            2,
        ),
        (
            by_entity(
                '<RelativeDistanceCondition entityRef="other" relativeDistanceType="longitudinal" value="30" freespace="true" rule="lessThan"/>'
            ),
            1.565,
        ),
    ],
)
def test_triggers(write, condition, seconds):
    poses, _ = play(write(event("go", speed(20), condition)), 5)
    assert np.flatnonzero(np.diff(poses[:, 0]))[0] / 20 == pytest.approx(seconds, abs=0.11)


def test_events_follow_one_another_and_a_parameter_is_an_axis(write):
    path = write(
        event("go", speed("$Pace", "linear", 2, "rate"), after(0)),
        event("halt", speed(0, "linear", 3), ended("go")),
        stop=f"<ConditionGroup>{after(8)}</ConditionGroup>",
    )
    for pace in (4, 6):
        poses, _ = play(path, pace=pace)
        assert poses[-1, 0] - 60 == pytest.approx(pace**2 / 4 + pace * 3 / 2, abs=0.7)
        assert len(poses) == 8 * 20 + 2
    with pytest.raises(SteerwatchError, match="The file declares Pace"):
        Source(path).scenario({"pase": 1})


@pytest.mark.parametrize(("description", "moves"), [("", False), ("CARLA:", True)])
def test_only_scenario_runners_conditions_need_not_rise_together(write, description, moves):
    poses, _ = play(write(event("go", speed(5), after(1), after(2)), description=description), 3)
    assert (poses[-1, 0] > 61) == moves


@pytest.mark.parametrize(
    ("target", "y"),
    [
        ('<LaneChangeTarget><RelativeTargetLane entityRef="other" value="1"/></LaneChangeTarget>', -3.5),
        ('<LaneChangeTarget><AbsoluteTargetLane value="1"/></LaneChangeTarget>', -3.5),
        ('<LaneOffsetTarget><AbsoluteTargetLaneOffset value="-1"/></LaneOffsetTarget>', 1),
    ],
)
def test_lane_actions(write, target, y):
    action = f'<LaneOffsetAction continuous="false"><LaneOffsetActionDynamics dynamicsShape="cubic" maxLateralAcc="1.5"/>{target}</LaneOffsetAction>'
    if "Change" in target:
        action = f'<LaneChangeAction><LaneChangeActionDynamics dynamicsShape="sinusoidal" value="20" dynamicsDimension="distance"/>{target}</LaneChangeAction>'
    poses, _ = play(write(event("go", speed(10), after(0)), event("aside", lateral(action), after(1))), 4)
    assert poses[[20, 40, 60, 80], 1] == pytest.approx([0, y / 2, y, y], abs=0.15)


def test_weather(write):
    _, runner = play(write(event("rain", weather(rain=1), after(1)), init=weather(rain=0.2, sight=26.4)), 2)
    assert (runner.episode.weather.name, runner.weather.name) == ("SoftRainSunset", "HardRainSunset")
    assert runner.episode.severity == pytest.approx(0.5)


@pytest.mark.parametrize(
    ("parts", "message"),
    [
        ({"init": weather(friction=0.5)}, "frictionScaleFactor"),
        (
            {"ego": "<PrivateAction><RoutingAction><AssignRouteAction/></RoutingAction></PrivateAction>"},
            "AssignRouteAction is not",
        ),
        (
            {"init": '<UserDefinedAction><CustomCommandAction type="x"/></UserDefinedAction>'},
            "CustomCommandAction is not",
        ),
        (
            {"stop": f"<ConditionGroup>{by_entity('<TimeHeadwayCondition/>')}</ConditionGroup>"},
            "TimeHeadwayCondition is not",
        ),
        ({"stop": f"<ConditionGroup>{ended('nothing')}</ConditionGroup>"}, "waits for the event nothing"),
        ({"position": "<RoutePosition/>"}, "RoutePosition is not"),
        ({"position": '<WorldPosition x="1,5" y="0"/>'}, "line 11: `x` of WorldPosition is '1,5'"),
        ({"position": '<WorldPosition x="${__import__(1)}" y="0"/>'}, "The expression"),
        ({"position": '<WorldPosition x="$far" y="0"/>'}, r"\$far is not declared"),
        ({"position": '<LanePosition roadId="77" laneId="-1" s="1"/>'}, "no road 77"),
        ({"position": '<RelativeRoadPosition entityRef="other" ds="1" dt="0"/>'}, "depends on itself"),
        ({"position": "<WorldPosition"}, "not well-formed"),
    ],
)
def test_what_cannot_be_played_is_refused_by_name(write, parts, message):
    with pytest.raises(SteerwatchError, match=message):
        Source(write(**parts)).scenario()


def test_a_drive_of_a_file_is_repeated_from_its_log_alone(write, tmp_path):
    path = write(event("go", speed(3), after(0.2)), stop=f"<ConditionGroup>{after(1)}</ConditionGroup>")
    first = steerwatch.drive(path, out=tmp_path / "first")
    path.unlink()
    assert first.outcome == "completed"
    assert first.run.actors(0)["x"].iloc[-1] == pytest.approx(62.5, abs=0.2)
    assert steerwatch.drive(first, episode=0, out=tmp_path / "again").differs_from_step is None


@pytest.mark.parametrize(
    ("name", "seconds", "end"),
    [
        ("FollowLeadingVehicle", 12, (220, 133.2)),
        ("InitAddEntityAction", 15, (250, 133.2)),
        ("LaneOffsetActionExample", 5, (215.5, 131.0)),
        ("PedestrianCrossingFront", 4, (110, 53.5)),
    ],
)
def test_scenario_runners_examples(outside_data, name, seconds, end):
    path = outside_data / "scenario-files" / f"{name}.xosc"
    with pytest.raises(SteerwatchError, match="--opendrive"):
        Source(path).scenario()
    poses, _ = play(path, seconds, outside_data / "maps" / "Town01.xodr")
    assert poses[-1, :2] == pytest.approx(end, abs=1)

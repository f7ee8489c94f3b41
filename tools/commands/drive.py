from contextlib import ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ..options import AllowMismatch, AsJson, Host, ModelPath, Policy, Port, Samples, Seed, Sim
from ..output import finish, note


def drive(
    scenario: Annotated[str, Argument(help="A built-in scenario's name, or a TOML file.")] = "roundabout",
    model: ModelPath = None,
    sim: Sim = "embedded",
    host: Host = "127.0.0.1",
    port: Port = 2000,
    weather: Annotated[str, Option(help="One of CARLA's presets.")] = "ClearNoon",
    headless: Annotated[bool, Option("--headless", help="No window, and as fast as the simulator goes.")] = False,
    monitor: Annotated[bool, Option(help="Whether warnings slow and stop the car. They are logged either way.")] = True,
    policy: Policy = "calibrated",
    samples: Samples = 738,
    allow_mismatch: AllowMismatch = False,
    explain: Annotated[bool, Option("--explain", help="Explain each warning meanwhile, in another process.")] = False,
    out: Annotated[Path | None, Option(help="A new folder for the log. Default: one under runs/.")] = None,
    seed: Seed = 0,
    number: Annotated[
        int | None, Option("--episode", min=0, help="With a run in place of SCENARIO: drive this episode of it again.")
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Drive one scenario with the monitored network."""
    from ...controllers.model import load_model
    from ...files import require_new
    from ...monitor.loop import driving
    from ...monitor.monitor import Monitor
    from ...monitor.replay.rerun import episode_again, parts_at
    from ...monitor.run import Run
    from ...scenarios.backends import open_simulator
    from ...scenarios.episode import draw_episode
    from ...scenarios.scenario import load_scenario
    from ...scenarios.weather import weather_named

    if number is None:
        chosen, sky, name = load_scenario(scenario), weather_named(weather), model.stem if model else "shipped"
        watcher = Monitor(
            load_model(model), samples=samples, policy=policy, acting=monitor, allow_mismatch=allow_mismatch
        )
    else:
        chosen, sky, seed, watcher, name = episode_again(Run(scenario), number, sim, allow_mismatch)
    out = out or Path("runs", f"{Path(scenario).stem}-{datetime.now():%Y%m%d-%H%M%S-%f}"[:-3])
    require_new(out)
    with ExitStack() as last, open_simulator(sim, host, port) as simulator, ExitStack() as stack:
        watcher.require_origin(simulator.info)  # before a town is loaded or a window opened
        episode, cockpit = draw_episode(chosen, simulator.plan(chosen), sky, seed), None
        if explain:
            from ...explain.driving.live import explaining

            last.enter_context(explaining(out, seed))  # what is left is explained once the simulator is free
        if not headless:
            from ..hud.cockpit import Cockpit
            from ..hud.window import has_display

            if has_display():
                cockpit = stack.enter_context(closing(Cockpit(watcher)))
            else:
                note("No display was found, so this drive runs headless.")
        result = driving.drive(simulator, episode, watcher, out, model_name=name, cockpit=cockpit)

    warnings = ", ".join(f"{count} {level}" for level, count in result["warnings"].items())
    causes = f" ({', '.join(result['causes'])})" if result["causes"] else ""
    text = (
        f"{chosen.name} in {sky.name} on the {simulator.info.name} simulator: {result['outcome']}, "
        f"{'safe' if result['safe'] else 'NOT SAFE'}\n"
        f"{result['frames']} frames at {watcher.samples} samples, {result['latency_ms']['p50']:.2f} ms each (median)\n"
        f"Frames warned: {warnings}{causes}\nLog: {out}"
    )
    if number is not None:
        step = result["differs_from_step"] = parts_at(Run(scenario), number, Run(out))
        text += (
            f"\nIt repeats episode {number} exactly."
            if step is None
            else f"\nIt leaves episode {number} at step {step}."
        )
    if explain:
        from ...explain.driving.store import stored_explanations
        from ..explain_text import describe_frames

        found = stored_explanations(out)
        result["explanations"] = [own.model_dump() for own in found]
        text += f"\n\n{describe_frames(found, out)}"
    finish({**result, "simulator": simulator.info.name, "run": str(out)}, text, as_json)

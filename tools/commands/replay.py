from contextlib import closing
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from ...errors import SteerwatchError
from ..options import AsJson, ModelPath, Policy, Samples, Seed, SteeringScale
from ..output import finish, progress_bars

Fps = Annotated[float | None, Option(help="A recording's frames a second. Default: by its time stamps, or else 20.")]


def replay(
    source: Annotated[Path, Argument(help="A recording's folder or CSV file, or a run.")],
    out: Annotated[Path | None, Option(help="A new folder for the log.")] = None,
    show: Annotated[bool, Option("--show", help="Play the run, or with --out the new log, in the HUD.")] = False,
    episode: Annotated[int | None, Option(min=0, help="With --show: begin at this episode.")] = None,
    model: ModelPath = None,
    policy: Policy = "calibrated",
    samples: Samples = 738,
    steering_scale: SteeringScale = None,
    fps: Fps = None,
    allow_mismatch: Annotated[
        bool, Option("--allow-mismatch", help="Use fewer samples than the model was calibrated with.")
    ] = False,
    seed: Seed = 0,
    as_json: AsJson = False,
) -> None:
    """Run the monitor over a recording or an earlier run, or play a run as it was logged."""
    if episode is not None and not show:
        raise SteerwatchError("--episode says where playing begins. Add --show.")
    if show:
        from ..hud.window import has_display

        if not has_display():
            raise SteerwatchError("--show needs a display, and none was found. `steerwatch report` needs none.")
    if out is None:
        if not show or model:
            raise SteerwatchError("Give --out FOLDER to judge the frames anew, or --show alone to play a logged run.")
        _play(source, episode)
        finish({"run": str(source)}, f"Played {source}", as_json)
        return

    from ...controllers.model import load_model
    from ...monitor.monitor import Monitor
    from ...monitor.replay import judging as replaying
    from ...monitor.replay.footage import open_footage

    network = load_model(model)
    footage = open_footage(source, steering_scale, network.card.classes, fps)
    monitor = Monitor(
        network, samples=samples, policy=policy, acting=False, fps=footage.fps, allow_mismatch=allow_mismatch
    )
    name = model.stem if model else "shipped"
    with progress_bars() as progress:
        result = replaying.replay(footage, monitor, out, seed=seed, model_name=name, progress=progress)
    causes = "".join(f"\n  {cause}: {count}" for cause, count in result["causes"].items())
    error = "" if result["steering_mae"] is None else f"Mean steering error: {result['steering_mae']:.2f} degrees\n"
    pace = f"Frame rate: {footage.pace}"
    if short := sum(stretch.frames < stretch.second for stretch in footage.stretches if result["clips"] > 1):
        pace += f"\n{short} of {result['clips']} clips of consecutive frames last under a second, and may miss warnings"
    text = f"{pace}\n{result['warned_frames']} of {result['frames']} frames warned{causes}\n{error}Log: {out}"
    finish({**result, "run": str(out)}, text, as_json)
    if show:
        _play(out, episode)


def _play(run: Path, episode: int | None) -> None:
    from ...monitor.replay.playback import Playback
    from ...monitor.run import Run
    from ..hud.player import Player

    with closing(Player(Playback(Run(run), episode))) as player:
        player.play()

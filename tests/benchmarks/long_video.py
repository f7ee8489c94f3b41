"""The speed and memory of replaying 720p video, at 30 frames a second and a dash cam's 10 Mbit/s.

python tests/benchmarks/long_video.py FOLDER MINUTES...

Ten seconds of the embedded simulator's frames are encoded with H.264, and their packets repeated to each length.
"""

import os
import subprocess
import sys
from pathlib import Path
from time import perf_counter

import av
import cv2
import numpy as np
from frame_speed import camera_images

FPS, FRAMES = 30, 300


def write_short(path):
    images = camera_images()
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "veryfast"}, width=1280, height=720, bit_rate=10**7)
        for place in np.linspace(0, len(images) - 1, FRAMES).round().astype(int):
            container.mux(stream.encode(av.VideoFrame.from_ndarray(cv2.resize(images[place], (1280, 720)))))
        container.mux(stream.encode())


def write_repeated(short, path, times):
    with av.open(short) as source, av.open(path, "w") as container:
        stream = container.add_stream_from_template(source.streams.video[0])
        length = round(FRAMES / FPS / source.streams.video[0].time_base)
        for turn in range(times):
            source.seek(0)
            for packet in source.demux():
                if packet.size:
                    packet.pts += turn * length
                    packet.dts += turn * length
                    packet.stream = stream
                    container.mux(packet)


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    write_short(folder / "short.mp4")
    for minutes in map(float, sys.argv[2:]):
        video, out = folder / f"{minutes:g}.mp4", folder / f"{minutes:g}"
        write_repeated(folder / "short.mp4", video, round(minutes * 60 * FPS / FRAMES))
        began = perf_counter()
        command = [Path(sys.executable).with_name("steerwatch"), "replay", video, "--out", out, "--allow-mismatch"]
        _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
        assert status == 0
        speed = 60 * minutes / (perf_counter() - began)
        log = (out / "run.sqlite").stat().st_size
        sizes = f"{usage.ru_maxrss / 1e3:.0f} MB of memory, a log of {log / 1e6:.0f} MB"
        print(f"{minutes:g} minutes: {speed:.1f} times real time, {sizes}", flush=True)

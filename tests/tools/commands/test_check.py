import json
import os

import cv2
from steerwatch.controllers.model import SHIPPED


def test_check_reports_json_and_saves_pictures(cli, tmp_path):
    result = cli.json("check", "--model", SHIPPED, "--out", tmp_path / "pictures")
    assert "frames" in [check["name"] for check in result["checks"]]
    assert result["passed"] and {check["status"] for check in result["checks"]} == {"passed"}
    assert cv2.imread(str(tmp_path / "pictures" / "roundabout.png")).shape == (384, 512, 3)


def test_check_says_what_to_do_without_a_server(cli, carla_client, closed_port, tmp_path):
    quick = os.environ | {"STEERWATCH_CARLA_TIMEOUT": "0.3"}
    done = cli("check", "--sim", "carla", "--port", closed_port, "--json", cwd=tmp_path, env=quick)
    [check] = json.loads(done.stdout)["checks"]
    assert done.returncode == 1 and "CarlaUE4.sh" in done.stderr
    assert (check["name"], check["status"]) == ("version", "failed")


def test_check_stops_trying_once_the_server_has_gone(cli, carla_server, tmp_path):
    carla_server.enter("Town03")
    carla_server.inject(die_in=60)
    done = cli("check", *carla_server.flags, "--json", cwd=tmp_path, env=os.environ | {"STEERWATCH_CARLA_TIMEOUT": "2"})
    checks = json.loads(done.stdout)["checks"]
    assert "stopped answering" in checks[1]["detail"]
    assert checks[-1]["status"] == "skipped"

import json
import os

from steerwatch.tools.library.check import check


def test_check_says_what_to_do_without_a_server(cli, carla_client, closed_port, tmp_path):
    quick = os.environ | {"STEERWATCH_CARLA_TIMEOUT": "0.3"}
    done = cli("check", "--sim", "carla", "--port", closed_port, "--json", cwd=tmp_path, env=quick)
    [version] = json.loads(done.stdout)["checks"]
    assert done.returncode == 1 and "CarlaUE4.sh" in done.stderr
    assert (version["name"], version["status"]) == ("version", "failed")


def test_check_stops_trying_once_the_server_has_gone(carla_server, tmp_path, monkeypatch):
    monkeypatch.setenv("STEERWATCH_CARLA_TIMEOUT", "2")
    carla_server.enter("Town03")
    carla_server.inject(die_in=60)
    checks = check(sim="carla", port=carla_server.port, out=tmp_path / "pictures").checks
    assert "stopped answering" in checks[1].detail
    assert checks[-1].status == "skipped"

import ctypes
import os

from steerwatch.explain import solver


def test_the_solvers_chatter_is_dropped_and_nothing_else(monkeypatch, capfd):
    def chatty():
        ctypes.CDLL(None).puts(b"HighsMipSolverData::transformNewIntegerFeasibleSolution tmpSolver.run();")
        os.write(1, b"from another thread\n")

    monkeypatch.setattr(solver, "milp", chatty)
    solver.solve()
    os.write(1, b"afterwards\n")
    ctypes.CDLL(None).fflush(None)
    assert capfd.readouterr() == ("from another thread\nafterwards\n", "")

"""Recompiles, graph breaks and recomputed activations in real PyTorch."""

from conftest import TESTS
from gpu_harness import marked_lines

LINES = marked_lines((TESTS / "programs/compile_troubles.py").read_text())


def test_what_pytorch_does_over_again_is_named(user, torch_python):
    env = {"PYTHONPATH": str(user.install / "lib/sprof/python"), "OMP_NUM_THREADS": "1"}
    user.record(torch_python, user.program("compile_troubles.py"), options=["-F", 499], env=env)
    found = {finding["id"]: finding for finding in user.table()["findings"]}

    assert "recompiled 3 times, in steps 5, 10, 15," in found["recompile"]["evidence"]
    assert "Other calls" not in found["recompile"]["evidence"]
    assert found["recompile"]["where"].endswith(f".py:{LINES['recompile']})")
    assert found["graph-break"]["where"].startswith("clip (")
    assert found["graph-break"]["where"].endswith(f".py:{LINES['break']})")
    assert "one-time-init" not in found
    assert not any("torch.compile" in finding["advice"] for finding in found.values())

    for reentrant in (True, False):
        selected = ("--region", f"reentrant={reentrant}", "--phase", "backward")
        rows = user.table("--by-module", *selected)["rows"]
        depths = {row["name"]: row["depth"] for row in rows}
        assert [row["name"] for row in rows if row["depth"] == 0] == ["[backward]"]
        assert (depths["[recomputed activations]"], depths["Block"]) == (1, 2)

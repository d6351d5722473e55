"""Unwinding and naming native code."""

import math
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from harness import SYSTEM_PYTHON

FAST = ("-F", 999)
WALL = ("--metric", "wall")
ROOT = r"^_start;.*;main;"


def assert_all_match(stacks, marker, pattern):
    assert stacks.having(marker).seconds > 0.15
    assert not stacks.having(marker).lacking(pattern)


@pytest.mark.parametrize(
    ("mode", "marker", "pattern"),
    [
        ("deep", "(descend;){100}", ROOT + r"(descend;){100}descend(;(?!descend)|$)"),
        ("signal", "in_handler", ROOT + r"interrupted;.*;in_handler"),
        ("vdso", "read_clock;", ROOT + r"read_clock;"),
        ("jit", r"\[JIT code\]", ROOT + r"generate;call_stub;\[JIT code\]"),
        ("wrong-table", "miscounted", ROOT + r"miscounted(;\[kernel\].*)?$"),
    ],
)
def test_hard_stacks_reach_their_root(sprof, mode, marker, pattern):
    sprof.unprivileged().record(sprof.program("stacks"), mode, options=FAST)

    assert_all_match(sprof.stacks(), marker, pattern)
    assert sprof.info()["cut_native_stacks"] == 0
    if mode == "vdso":
        assert sprof.rows("--by-library")["[vdso]"]["total_s"] > 0.1


def test_frame_pointers_serve_where_there_are_no_tables(sprof):
    sprof.record(sprof.program("spin_without_tables"), options=FAST)

    assert_all_match(sprof.stacks(), ";inner", ROOT + "outer;inner")


def test_a_perf_map_names_generated_code(sprof):
    run = sprof.record(sprof.program("stacks"), "perf-map", options=FAST)
    Path(run.stdout.strip()).unlink()

    assert_all_match(sprof.stacks(), "jit_conv", ROOT + "generate;call_stub;jit_conv kernel")


def test_a_routine_that_runs_on_scratch_pages_has_its_callers(user):
    user.record(user.program("stacks"), "scratch", options=FAST)

    assert_all_match(user.stacks(), "on_scratch", ROOT + "borrow_stack;on_scratch")


def test_waits_are_unwound_without_their_frame_pointer(user):
    user.record(user.program("stacks"), "waits")
    stacks = user.stacks(*WALL)

    for frame in ("fixed", "aligned", "sized"):
        name = f"wait_in_{frame}_frame"
        assert_all_match(stacks, name, ROOT + f"wait_three_ways;{name};")


def test_a_caller_that_cannot_be_proved_is_cut(user):
    user.record(user.program("stacks"), "unprovable")

    assert_all_match(user.stacks(*WALL), "wait_in_sized", r"^\[frames cut\];wait_in_sized_frame;")


def test_waits_in_libraries_that_were_just_loaded(user):
    plugins = [f"./fresh{i}.so" for i in range(12)]
    for plugin in plugins:
        shutil.copy(user.program("libplugin_first.so"), user.directory / plugin)
    user.record(user.program("stacks"), "fresh-plugins", *plugins, options=("-F", 199))

    assert_all_match(user.stacks(*WALL), "wait: sleep", ROOT + "wait_in_plugins;rest;")


@pytest.mark.full
def test_a_wait_in_uvloop_is_under_its_own_frames(user):
    user.record(SYSTEM_PYTHON, user.program("uvloop_wait.py"))
    stacks = user.stacks(*WALL)

    assert (
        stacks.having(r"^<module> .*;uv_run;.*epoll_p?wait;\[awaiting\];.*\[wait: ").seconds > 0.4
    )
    assert not stacks.having(r"\[JIT code\]")


def test_a_library_at_an_unloaded_ones_address_has_its_own_names(sprof):
    shutil.copy(sprof.program("libplugin_second.so"), sprof.directory)
    plugins = [sprof.program("libplugin_first.so"), "./libplugin_second.so"]
    run = sprof.record(sprof.program("stacks"), "plugins", *plugins, options=("--source", "timer"))
    rows = sprof.rows("--by-symbol")

    assert len(set(run.stdout.split())) == 1
    for name in ("first", "second"):
        assert rows[f"{name}_plugin_work"]["library"] == f"libplugin_{name}.so"
        assert 0.15 < rows[f"{name}_plugin_work"]["total_s"] < 0.35


def self_seconds(sprof, library):
    rows = sprof.table("--by-symbol")["rows"]
    busy = [row for row in rows if row["library"] == library and row["self_s"] > 0.02]
    return [(row["name"], row["self_s"]) for row in busy]


def about(seconds):
    """Within five standard errors at the fast rate."""
    return pytest.approx(seconds, abs=5 * math.sqrt(seconds / FAST[1]))


def test_a_function_is_one_row_and_its_namesake_another(user):
    assert "helper.cold" in subprocess.check_output(["nm", user.program("libsplit.so")], text=True)
    user.record(user.program("stacks"), "plugins", user.program("libsplit.so"), options=FAST)

    assert sorted(self_seconds(user, "libsplit.so")) == [
        ("helper [split.c]", about(0.2)),
        ("helper [split_twin.c]", about(0.1)),
        ("public_work", about(0.2)),
        ("split.method", about(0.3)),
    ]


def test_cold_parts_join_their_functions_without_symbols(user):
    library = user.program("libsplit.so")
    symbols = subprocess.check_output(["nm", library], text=True)
    helper = min(int(start, 16) for start in re.findall(r"(\w+) t helper$", symbols, re.M))
    subprocess.run(["strip", library, "-o", user.directory / "bare.so"], check=True)
    user.record(user.program("stacks"), "plugins", "./bare.so", options=FAST)
    seconds = dict(self_seconds(user, "bare.so"))

    assert seconds[f"bare.so+{helper:#x}"] == about(0.2)
    assert seconds["split.method"] == about(0.2)


def test_a_method_keeps_its_name_in_its_cold_part(sprof, python):
    sprof.record(python, sprof.program("compress.py"), options=FAST)
    rows = sprof.rows("--by-symbol", "--all-frames")

    assert rows["zlib.compress"]["total_s"] > 0.12
    assert not [name for name in rows if re.match(r"zlib_compress($|\.)", name)]


@pytest.fixture
def stripped(sprof):
    program = sprof.directory / "stripped"
    debug = sprof.directory / "stripped.debug"
    subprocess.run(["objcopy", "--only-keep-debug", sprof.program("spin"), debug], check=True)
    link = f"--add-gnu-debuglink={debug}"
    subprocess.run(["objcopy", "--strip-all", link, sprof.program("spin"), program], check=True)
    return program


def test_a_debug_file_gives_names_and_lines(sprof, stripped):
    sprof.record(stripped)
    hottest = sprof.table("--by-line")["rows"][0]

    assert_all_match(sprof.stacks(), ";inner", ROOT + "outer;inner")
    assert (hottest["function"], Path(hottest["file"]).name) == ("inner", "burn.h")
    assert hottest["line"] > 0


def test_code_without_a_symbol_is_named_by_its_function_start(sprof, stripped):
    # Another program's debug file must not be believed.
    shutil.copy(sprof.program("stacks"), stripped.with_suffix(".debug"))
    symbols = subprocess.check_output(["nm", sprof.program("spin")], text=True)
    start = int(re.search(r"(\w+) t inner", symbols)[1], 16)
    sprof.record(stripped)

    assert sprof.table("--by-symbol")["rows"][0]["name"] == f"stripped+{start:#x}"


def test_names_outlive_the_program(sprof):
    shutil.copy(sprof.program("spin"), sprof.directory / "gone")
    sprof.record("./gone")
    (sprof.directory / "gone").unlink()

    assert sprof.table("--by-symbol")["rows"][0]["name"] == "inner"

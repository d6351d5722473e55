"""Unwinding and naming native code."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

FAST = ("-F", 999)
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


def test_a_library_at_an_unloaded_ones_address_has_its_own_names(sprof):
    shutil.copy(sprof.program("libplugin_second.so"), sprof.directory)
    plugins = [sprof.program("libplugin_first.so"), "./libplugin_second.so"]
    run = sprof.record(sprof.program("stacks"), "plugins", *plugins, options=("--source", "timer"))
    rows = sprof.rows("--by-symbol")

    assert len(set(run.stdout.split())) == 1
    for name in ("first", "second"):
        assert rows[f"{name}_plugin_work"]["library"] == f"libplugin_{name}.so"
        assert 0.15 < rows[f"{name}_plugin_work"]["total_s"] < 0.35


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

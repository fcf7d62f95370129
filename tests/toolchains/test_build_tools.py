from pathlib import Path

import pytest

from dashboard.domain.progress import silent
from tests.history import write_history
from workers import doctor
from workers.jobs.context import mirror
from workers.toolchains import build_tools
from workers.toolchains.checkout import check_out


@pytest.mark.parametrize(
    ("banner", "version"),
    [
        ("c++ (Debian 12.2.0-14+deb12u1) 12.2.0", (12, 2, 0)),
        ("g++-8.1 (crosstool-NG 1.24.0) 8.5.0 20210514", (8, 5, 0)),
        ("Ubuntu clang version 14.0.0-1ubuntu1.1", (14, 0, 0)),
        ("1.11.1.git.kitware", (1, 11, 1)),
        ("", ()),
    ],
)
def test_a_version_is_read_from_a_banner(banner, version):
    assert build_tools.Tool(Path(), banner).version == version


def test_the_identity_follows_the_compiler_that_cmake_would_take(program, monkeypatch):
    flags = ["-DCMAKE_CXX_COMPILER:FILEPATH=chosen"]
    program("chosen", "echo 1.0")
    usual, chosen = build_tools.identity([]), build_tools.identity(flags)
    program("chosen", "echo 2.0")
    assert build_tools.identity(flags) != chosen
    assert build_tools.identity([]) == usual
    monkeypatch.setenv("CXX", "chosen -m64")
    assert build_tools.compiler("CXX", []).version == (2, 0)


def test_clang_is_chosen_unless_a_person_names_either_compiler(program, monkeypatch):
    clang = {"CC": program("clang", ""), "CXX": program("clang++", "")}
    for variable in clang:
        monkeypatch.delenv(variable, raising=False)
    assert build_tools.chosen_compilers(["-DCMAKE_CXX_COMPILER_LAUNCHER=x"]) == clang
    assert build_tools.chosen_compilers(["-DCMAKE_CXX_COMPILER=g++"]) == {}
    monkeypatch.setenv("CC", "gcc")
    assert build_tools.chosen_compilers([]) == {}


@pytest.fixture
def finding(db, settings, tmp_path, monkeypatch):
    monkeypatch.delenv("CXX", raising=False)
    settings.TOOLCHAINS, settings.LLVM_REPO = tmp_path / "store", str(tmp_path / "llvm-project")
    return lambda: next(found for found in doctor.examine() if found.check == "build tools")


@pytest.mark.parametrize(
    ("name", "banner", "wanted"),
    [
        ("cmake", "cmake version 3.25.1", "CMake 3.31 or later"),
        ("c++", "c++ (GCC) 7.3.0", "GCC 7.4 or later"),
        ("c++", "clang version 4.0.1", "Clang 5.0 or later"),
        ("c++", "clang version 6.0.0", ""),
    ],
)
def test_the_doctor_names_a_tool_that_is_too_old(
    finding, program, name, banner, wanted, monkeypatch
):
    monkeypatch.setenv("CXX", "c++")
    program("cmake", "echo cmake version 3.31.0")
    program(name, f"echo '{banner}'")
    found = finding()
    assert found.state == ("warning" if wanted else "ok")
    assert wanted in found.fix


@pytest.mark.parametrize("is_mirrored", [False, True])
def test_the_doctor_takes_the_minimum_from_the_tracked_branch(
    finding, settings, tmp_path, is_mirrored
):
    history = write_history(tmp_path, length=1)
    history.commit({"llvm/CMakeLists.txt": "cmake_minimum_required(VERSION 99.1...100)\n"})
    if is_mirrored:
        settings.LLVM_REPO = f"file://{history.repo}"
        mirror().fetch(silent)
    assert "CMake 99.1 or later" in finding().found


def test_the_doctor_fetches_nothing(finding, settings, tmp_path):
    history = write_history(tmp_path, length=1)
    history.git("config", "uploadpack.allowFilter", "true")
    settings.LLVM_REPO = f"file://{history.repo}"
    mirror().fetch(silent)
    assert build_tools.minimums(mirror(), "main")["CMake"] == (3, 31)
    check_out(mirror(), history.commits[0], tmp_path / "source", silent)
    assert build_tools.minimums(mirror(), "main")["CMake"] == (3, 20)

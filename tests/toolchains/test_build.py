import os

import pytest

from dashboard.domain.errors import BrokenBuildError, InputError, PlatformError
from dashboard.domain.progress import silent
from dashboard.domain.toolchain import Spec
from tests.history import write_history
from workers.engine.sandbox import Sandbox
from workers.toolchains import eviction
from workers.toolchains.build import failure_of
from workers.toolchains.git import Mirror
from workers.toolchains.store import MANIFEST, Store


@pytest.mark.parametrize(
    ("status", "log", "blamed"),
    [
        (1, "a.cpp:1:2: error: expected ';'", BrokenBuildError),
        (1, "ld.lld: error: undefined symbol: f()", BrokenBuildError),
        (1, "CMake Error at CMakeLists.txt:3 (add_subdirectory):", BrokenBuildError),
        (1, 'a.cpp:1:2: error: no f\n    1 | f("No space left");', BrokenBuildError),
        (1, "a.cpp:1:1: fatal error: error writing to a.s: No space left on device", PlatformError),
        (1, "c++: fatal error: Killed signal terminated program cc1plus", PlatformError),
        (1, "CMake Error: No CMAKE_CXX_COMPILER could be found.", PlatformError),
        (1, "/bin/sh: 1: ccache: not found", PlatformError),
        (-9, "a.cpp:1:2: error: expected ';'", PlatformError),
        (1, "something that nobody has seen", PlatformError),
    ],
)
def test_a_commit_is_blamed_only_for_its_own_errors(status, log, blamed):
    assert type(failure_of(status, log)) is blamed


@pytest.fixture
def mirrored(tmp_path):
    history = write_history(tmp_path, length=60)
    history.git("tag", "-f", "v1", history.commits[5])
    mirror = Mirror(Store(tmp_path / "store"), str(history.repo))
    mirror.fetch(silent)
    return history, mirror


def test_only_commits_that_touch_a_build_input_change_the_key(mirrored):
    history, mirror = mirrored
    changing = mirror.changing_inputs(history.commits[0], history.commits[-1])
    for before, commit in zip(history.commits, history.commits[1:], strict=False):
        files = mirror.files_changed(commit)
        is_input = any(not any(part in f for part in ("clang/", "/test/", "/docs/")) for f in files)
        assert (mirror.inputs(before) != mirror.inputs(commit)) == is_input == (commit in changing)
    assert 0 < len(changing) < 40


def test_short_hashes_tags_and_branches_resolve(mirrored):
    history, mirror = mirrored
    names = [history.commits[3][:8], "v1", "main", "main~1"]
    assert [mirror.find(name).hash for name in names] == [
        history.commits[at] for at in (3, 5, -1, -2)
    ]
    assert mirror.find("absent") is None


def test_an_ambiguous_name_is_an_error(mirrored):
    history, mirror = mirrored
    history.git("branch", "v1", history.commits[9])
    mirror.fetch(silent)
    with pytest.raises(InputError, match="ambiguous"):
        mirror.find("v1")


@pytest.mark.parametrize("revision", ["--output=/tmp/x", "-h", "a..b", "a b", "main:llvm", ""])
def test_a_revision_is_never_taken_as_an_option(mirrored, revision):
    with pytest.raises(InputError):
        mirrored[1].find(revision)


def test_eviction_takes_the_least_recently_used_and_spares_the_pinned_and_the_running(tmp_path):
    store = Store(tmp_path)
    pinned, running, old, new = specs = [Spec.parse(f"debian:{n}") for n in range(1, 5)]
    lease = store.lease(running)
    for age, spec in enumerate(specs):
        store.folder(spec).mkdir()
        (store.folder(spec) / MANIFEST).write_bytes(b" " * 100)
        os.utime(store.folder(spec) / MANIFEST, (age, age))
    eviction.set_pin(store.folder(pinned), "home", True)
    assert list(eviction.evict(store, 300)) == [store.folder(old)]
    assert list(eviction.evict(store, 0)) == [store.folder(new)]
    del lease
    assert list(eviction.evict(store, 0)) == [store.folder(running)]


def test_a_failure_is_remembered_only_for_the_build_tools_that_met_it(tmp_path):
    store, spec, tries = Store(tmp_path), Spec.parse("commit:abcdef12"), []

    def fetch(scratch, target):
        tries.append(target)
        raise BrokenBuildError("It does not build", "the log")

    for built_with in ("old", "old", "new", "old"):
        with pytest.raises(BrokenBuildError):
            store.add(spec, fetch, Sandbox(None), silent, built_with)
    assert len(tries) == 2
    assert store.known_failure(spec, "new").log == "the log"
    store.forget_failure(spec)
    assert store.known_failure(spec, "old") is store.known_failure(spec, "new") is None

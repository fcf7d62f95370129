"""llvm-project as people have it: shallow, without files, or behind a fetch that fails."""

import subprocess

import pytest

from dashboard.domain.errors import InputError, PlatformError
from dashboard.domain.progress import silent
from dashboard.models import Commit
from tests.history import write_history
from tests.patches import FIX, push
from tests.support import free_port
from workers.jobs import history as stored_history
from workers.toolchains import origin
from workers.toolchains.checkout import check_out
from workers.toolchains.git import Mirror
from workers.toolchains.store import Store


@pytest.fixture
def history(tmp_path):
    """A history that serves clones as GitHub does."""
    made = write_history(tmp_path, length=12, bug_at=6)
    made.git("config", "uploadpack.allowFilter", "true")
    made.git("config", "uploadpack.allowAnySHA1InWant", "true")
    return made


@pytest.fixture
def mirror_of(history, tmp_path):
    """Mirrors a clone that is made with these flags, or with none, the history's own URL."""

    def make(*flags):
        url = f"file://{history.repo}"
        if flags:
            subprocess.run(["git", "clone", "-q", *flags, url, tmp_path / "clone"], check=True)
        mirror = Mirror(Store(tmp_path / "store"), str(tmp_path / "clone") if flags else url)
        mirror.fetch(silent)
        return mirror

    return make


def stamps(folder):
    return {path: path.stat().st_mtime_ns for path in folder.rglob("*") if path.is_file()}


@pytest.mark.parametrize("flag", ["--filter=blob:none", "--no-tags", "--bare"])
def test_an_old_commit_is_checked_out_and_the_clone_is_only_read(
    history, mirror_of, tmp_path, flag
):
    mirror = mirror_of(flag)
    before = stamps(tmp_path / "clone")
    mirror.fetch(silent)
    check_out(mirror, history.commits[2], tmp_path / "source", silent)
    assert (tmp_path / "source/mlir/pass.cpp").read_text() == "int passSlips = 0;\n"
    assert stamps(tmp_path / "clone") == before


def test_only_what_a_build_needs_is_checked_out(history, mirror_of, tmp_path):
    commit = history.commit({"llvm/test/CMakeLists.txt": "", "mlir/a b/é.h": ""})
    check_out(mirror_of(), commit, tmp_path / "source", silent)
    there = {str(path.relative_to(tmp_path / "source")) for path in stamps(tmp_path / "source")}
    assert {"llvm/test/CMakeLists.txt", "mlir/a b/é.h", "mlir/pass.cpp"} <= there
    assert not {"clang/a.cpp", "llvm/test/a.ll"} & there


@pytest.mark.parametrize("flags", [["--no-tags"], ["--filter=blob:none"], ["--depth=3"]])
def test_a_clones_pull_request_comes_from_its_remote(history, mirror_of, flags):
    tip = push(history, "refs/pull/7/head", FIX)
    mirror = mirror_of(*flags)
    with mirror.pull_request(7, silent) as (repo, head):
        assert head.hash == tip
        assert repo.difference(history.commits[-1], tip, silent).endswith(b"+int passSlips = 0;\n")
    with pytest.raises(InputError, match="has no pull request 8"), mirror.pull_request(8, silent):
        pass


def test_a_clone_with_no_remote_names_the_cure(history, tmp_path):
    mirror = Mirror(Store(tmp_path / "store"), str(history.repo))
    mirror.fetch(silent)
    with pytest.raises(InputError, match="git remote add"), mirror.pull_request(7, silent):
        pass


def test_a_remotes_token_is_not_shown(history, tmp_path):
    history.git("remote", "add", "origin", f"http://me:secret@127.0.0.1:{free_port()}/a.git")
    mirror = Mirror(Store(tmp_path / "store"), str(history.repo))
    mirror.fetch(silent)
    with (
        pytest.raises(PlatformError, match="Could not fetch") as raised,
        mirror.pull_request(7, silent),
    ):
        pass
    assert "secret" not in str(raised.value)


def test_a_clone_without_trees_names_the_cure(mirror_of):
    with pytest.raises(InputError, match="Clone it with --filter=blob:none"):
        mirror_of("--filter=tree:0")


def test_a_shallow_clone_works_as_far_as_it_goes_and_can_be_deepened(
    history, mirror_of, tmp_path, settings, db
):
    mirror = mirror_of("--depth=1")
    settings.LLVM_REPO, settings.TOOLCHAINS = mirror.url, mirror.store.root
    check_out(mirror, stored_history.resolve("main", silent).hash, tmp_path / "source", silent)
    assert (tmp_path / "source/mlir/pass.cpp").read_text() == "int passSlips = 1;\n"
    with pytest.raises(InputError, match="is a shallow clone: run `git fetch --unshallow`"):
        stored_history.resolve(history.commits[2], silent)

    subprocess.run(["git", "-C", mirror.url, "fetch", "-q", "--unshallow"], check=True)
    assert stored_history.resolve(history.commits[2], silent).position == 2
    assert [commit.hash for commit in Commit.objects.order_by("position")] == history.commits
    assert not mirror.is_shallow


def test_a_fetch_of_files_that_fails_leaves_the_tree_as_it_was(history, mirror_of, tmp_path):
    mirror, source = mirror_of(), tmp_path / "source"
    check_out(mirror, history.commits[5], source, silent)
    before = stamps(source)
    away = history.repo.rename(tmp_path / "away")
    with pytest.raises(PlatformError, match="Could not fetch"):
        check_out(mirror, history.commits[6], source, silent)
    away.rename(history.repo)
    check_out(mirror, history.commits[6], source, silent)
    touched = {path.name for path, stamp in stamps(source).items() if before[path] != stamp}
    assert touched == {"pass.cpp", "serial.cpp"}


def test_a_checkout_that_was_killed_is_mended_in_place(history, mirror_of, tmp_path):
    mirror, source = mirror_of(), tmp_path / "source"
    check_out(mirror, history.commits[5], source, silent)
    kept = (source / "mlir/opt.cpp").stat().st_mtime_ns
    (source / "mlir/pass.cpp").write_text("half")
    (source / "mlir/stray.h").touch()
    source.with_suffix(".unfinished").touch()
    check_out(mirror, history.commits[5], source, silent)
    assert (source / "mlir/pass.cpp").read_text() == "int passSlips = 0;\n"
    assert not (source / "mlir/stray.h").exists()
    assert (source / "mlir/opt.cpp").stat().st_mtime_ns == kept


def test_a_fetch_of_files_shows_progress_and_ends_when_cancelled_or_silent(
    history, mirror_of, tmp_path, monkeypatch
):
    mirror, steps = mirror_of(), []
    mirror.commits.output("config", "remote.origin.uploadpack", "sleep 60 #")

    def cancelling(step, fraction=None):
        steps.append(step)
        if len(steps) > 1:
            raise InterruptedError

    with pytest.raises(InterruptedError):
        check_out(mirror, history.commits[5], tmp_path / "source", cancelling)
    assert steps[0].endswith("files of llvm-project")
    monkeypatch.setattr(origin, "SILENT_SECONDS", 0.5)
    with pytest.raises(PlatformError, match="sent nothing"):
        check_out(mirror, history.commits[5], tmp_path / "source", silent)

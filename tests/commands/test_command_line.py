import json

import pytest

from tests.support import ALL_TOOLCHAINS, example, needs_shared, prints, report, shared_answers


def test_ingest_and_run_work_on_an_empty_home(home, bench):
    bench()
    [row] = home.json("ingest", example(2))
    assert (row["case"], row["pipelines"], row["error"], row["issue"]) == (1, 2, None, None)
    [cell] = home.json("run", "--toolchain", "debian:22")
    assert (cell["case"], cell["toolchain"], cell["verdict"], cell["adaptations"]) == (
        1,
        "debian:22",
        "diverges",
        [],
    )
    assert [p["outputs"] for p in cell["pipelines"]] == [
        [{"text": "232\n", "count": 5}],
        [{"text": "1000\n", "count": 5}],
    ]
    assert [(t["spec"], t["version"], t["state"]) for t in home.json("toolchain", "list")] == [
        ("debian:22", "22.1.8", "ready")
    ]
    assert "diverges" in home.call("run", 1).stdout


def test_one_bad_source_fails_the_command_and_loses_no_other(home):
    done = home.call("ingest", "absent.md", "-", "--json", stdin=report(prints(1)))
    assert done.returncode == 1
    assert [(row["case"], row["error"]) for row in json.loads(done.stdout)] == [
        (None, "No such file or directory"),
        (1, None),
    ]


@pytest.mark.once
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("run 9", "no case 9"),
        ("run x", "invalid int"),
        ("toolchain add llvm:3", "not a toolchain"),
        ("toolchain remove debian:22", "not among"),
    ],
)
def test_bad_input_exits_with_1_and_one_line(home, arguments, message):
    done = home.call(*arguments.split(), "--json")
    assert (done.returncode, done.stdout) == (1, "")
    assert message in done.stderr
    assert len(done.stderr.splitlines()) == 1


@pytest.mark.once
def test_without_a_working_sandbox_nothing_runs_unless_it_is_turned_off(home, bench, tmp_path):
    bench()
    (tmp_path / "bwrap").write_text(
        "#!/bin/sh\necho 'bwrap: No permissions to create new namespace' >&2; exit 1\n"
    )
    (tmp_path / "bwrap").chmod(0o755)
    home.environment["PATH"] = f"{tmp_path}:{home.environment['PATH']}"
    home.ingest(report(prints(1), ""))
    done = home.call("run", "--toolchain", "debian:22")
    assert done.returncode == 1
    assert "user namespaces" in done.stderr
    home.environment["WRONGCODE_SANDBOX"] = "off"
    assert home.json("run", "--toolchain", "debian:22")[0]["verdict"] == "agrees"


@pytest.mark.once
def test_the_migrations_match_the_models(home):
    assert home.call("makemigrations", "--check", "--dry-run").returncode == 0


@needs_shared
@pytest.mark.once
def test_every_shared_report_gets_its_measured_verdicts(home, bench):
    answers = shared_answers()
    paths = {
        row["case"]: path for row, path in zip(home.json("ingest", *answers), answers, strict=True)
    }
    on = [argument for spec in ALL_TOOLCHAINS if bench(spec) for argument in ("--toolchain", spec)]
    found = {
        (paths[c["case"]].name, c["toolchain"]): c["verdict"]
        for c in home.json("run", "--no-adapt", *on)
    }
    assert found == {
        (path.name, spec): verdict
        for path in answers
        for spec, verdict in answers[path]["verdicts"].items()
    }

    adapted = home.json("run", *on)
    changed = {
        (paths[c["case"]].name, c["toolchain"]): c["verdict"]
        for c in adapted
        if c["verdict"] != found[paths[c["case"]].name, c["toolchain"]]
    }
    measured = {
        (path.name, spec): verdict
        for path in answers
        for spec, verdict in answers[path].get("adapted_verdicts", {}).items()
        if verdict != answers[path]["verdicts"][spec]
    }
    assert changed == measured | {("math-ceil-negative-zero.md", "debian:19"): "diverges"}
    assert all(
        c["adaptations"] for c in adapted if (paths[c["case"]].name, c["toolchain"]) in changed
    )

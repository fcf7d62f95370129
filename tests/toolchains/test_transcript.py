from pathlib import Path

from workers.toolchains import transcript
from workers.toolchains.transcript import Transcript


def test_it_shows_each_step_with_the_time_that_is_left(monkeypatch):
    now, shown = [0], []
    monkeypatch.setattr(transcript.time, "monotonic", lambda: now[0])
    following = Transcript("Compiling", Path("/tree/source"), lambda *at: shown.append(at), len)
    for now[0], line in ((5, "[1/100] a"), (600, "[25/100] b"), (601, "== Linking\n")):
        following.watch(line)
    assert shown[1:] == [
        ("Compiling", 0.01),
        ("Compiling, about 30 min left", 0.25),
        ("Linking", None),
    ]


def test_a_file_is_named_from_the_top_of_llvm_project():
    following = Transcript("Compiling", Path("/tree/source"), lambda *at: None, len)
    for start in ("/tree/source", "../source", "wrongcode/../../source"):
        following.watch(f"{start}/mlir/a.cpp:1:2: error: no\n")
    assert set(following.text.splitlines()) == {"mlir/a.cpp:1:2: error: no"}

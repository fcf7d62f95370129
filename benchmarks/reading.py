"""Times the reader on reports of 3.9 MB, in the shapes that make parsers slow.

    python -m benchmarks.reading [--bytes N] [SHAPE...]

Each shape is read in a process of its own, at a quarter of the size and then whole. Linear work
grows fourfold, and quadratic work sixteenfold.
"""

import argparse
import resource
import signal
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

from dashboard.domain.errors import InputError
from dashboard.reports.reader import read_report

_GIVE_UP_SECONDS = 20
_PROGRAM = "```mlir\nfunc.func @main() {\n  return\n}\n```\n"
_COMMAND = "mlir-opt a.mlir --cse | mlir-runner -e main\n"
_CASE = f"{_PROGRAM}```\n{_COMMAND}```\n"
_LIT = "// RUN: mlir-opt %s | mlir-runner | FileCheck %s\n"
_MAIL = "From: a@example.org\nMIME-Version: 1.0\n"
_PARTS = f"{_MAIL}Content-Type: multipart/mixed; boundary=b\n\n"
_ROW = "1, " * 30


def _of(unit: str, before: str = _CASE, after: str = "") -> Callable[[int], str]:
    """Makes a shape: one unit, repeated to fill the size."""
    return lambda size: before + unit * (size // len(unit)) + after


def _code(unit: str, before: str = "", after: str = "") -> Callable[[int], str]:
    return _of(unit, f"{_CASE}```\n{before}", f"{after}\n```\n")


SHAPES = {
    "program": _code(f"  %0 = arith.constant dense<[{_ROW}1]>\n", "func.func @main() {\n", "}"),
    "constant": _code("1, ", "func.func @main() {\n  %0 = arith.constant dense<[", "1]>\n}"),
    "nested program": _code("scf.execute_region { " * 4 + "\n", "func.func @main() {\n"),
    "programs": _of(f"```\nfunc.func @f() {{ {_ROW * 20} }}\n```\n"),
    "comments": _code(f"// {'it prints 1, ' * 6}\n"),
    "output": _code(f"[{_ROW}1],\n"),
    "outputs": _of(f"```\n{_ROW * 20}\n```\n"),
    "expected output": _of(f"{_ROW}\n", f"{_CASE}Expected:\n```\n"),
    "expected outputs": _of(
        f"Output:\n```\n{_ROW * 200}\n```\nExpected:\n```\n{_ROW * 200}\n```\n",
        f"{_CASE}```\nmlir-opt a.mlir | mlir-runner\n```\n",
    ),
    "log": _code("a line of some tool's log, which is neither a value nor a command\n"),
    "commands": _code(f"mlir-opt a.mlir {'--cse ' * 300}| mlir-runner\n"),
    "short commands": _code(_COMMAND),
    "long commands": _code("mlir-opt a | " * 4000 + "mlir-runner\n"),
    "broken commands": _code("mlir-opt " + ") ( ${ [[ " * 6000 + "\n\n"),
    "continued command": _code(f"  {'--cse ' * 10}\\\n", "mlir-opt a.mlir \\\n"),
    "nested shell": _code("mlir-opt " + "$(a " * 5000 + ")" * 5000 + "\n"),
    "here-document": _code(f"{_ROW}\n", "cat > a.mlir <<END\n", "END"),
    "RUN lines": _code(_LIT + "// CHECK: " + _ROW * 20 + "\n"),
    "DEFINE lines": _code(f"// RUN: %{{a}} {_ROW * 10}\n", f"// DEFINE: %{{a}} = {'a ' * 30000}\n"),
    "skipped lines": _code(f"// RUN: %if a %{{ {_ROW} %}}\n", _LIT),
    "unfenced program": _of(f"  %0 = arith.constant dense<[{_ROW}1]>\n", "func.func @main() {\n"),
    "wrapped starts": _of(f"a.b {'c' * 50}\n"),
    "strings": _of('"<p>" #a<p> '),
    "odd spaces": _code(f'  vector.print str "{_ROW}\u3000"\n', "func.func @main() {\n"),
    "CHECK lines": _code(f"// CHECK: {_ROW}\n", _LIT),
    "FileCheck runs": _of("/", f"{_CASE}```\n{_LIT * 1000}```\n"),
    "loops": _code("for a in 1 2 3 4 5 6 7 8; do " * 7 + "mlir-opt | a; " + "done; " * 7 + "\n"),
    "echo": _code(" ", "echo", "a | cat"),
    "tags": _of("<p><p>a"),
    "sentences": _of("a. "),
    "fences": _of(f"```\n{' ' * 90}a\n```\n"),
    "pre": _of("<pre>a</pre>"),
    "prose": _of("The pass is run on the program, and then some words follow it.\n"),
    "paragraphs": _of("With the pass it is wrong. " * 40 + "\n\n"),
    "variations": _of("Adding `--cse` and `--sccp` or `--a-b` without --b changes it. "),
    "flags": _of("--a "),
    "stated values": _of("it prints 1, "),
    "inline code": _of("`a` "),
    "unclosed code": _of("".join("`" * length + " a " for length in range(1, 200))),
    "hashes": _of("1234567 "),
    "quotes": _of("> "),
    **{
        f"line of {unit!r}": _of(unit, after="x")
        for unit in ("a", "a.", '"', "1", " ", "/", "(", "`", "\r")
    },
    **{f"code of {unit!r}": _code(unit, after="x") for unit in ("a", "/", "a/", "a.mlir ", "<<")},
    "blank lines": _code("\n" + " " * 50, "1\n", "error"),
    "mail": _of(f"{_ROW}\n", f"{_MAIL}\n{_CASE}"),
    "mail headers": _of("To: a@example.org\n", _MAIL, f"\n{_CASE}"),
    "mail subject": _of("=?utf-8?q?a?= ", f"{_MAIL}Subject: ", f"\n\n{_CASE}"),
    "mail senders": _of("a@example.org, ", "MIME-Version: 1.0\nFrom: ", f"\n\n{_CASE}"),
    "mail parts": _of("--b\nContent-Type: text/plain\n\na\n", _PARTS),
    "mail part header": _of("; a=b", f"{_PARTS}--b\nContent-Type: text/plain", "\n\na"),
    "copied mail": _of(" ", "Issue 1 Summary", "a"),
    "list mail": _of("&lt;a&gt; ", f"<th>Issue</th><td>1</td><pre>{_CASE}"),
}


def _give_up(*_: object) -> None:
    raise TimeoutError("gave up")


def _measure(shape: str, size: int) -> tuple[float, int, str]:
    """Returns the CPU seconds, the most megabytes in use, and what came of the report."""
    data = SHAPES[shape](size).encode()
    signal.signal(signal.SIGPROF, _give_up)
    signal.setitimer(signal.ITIMER_PROF, _GIVE_UP_SECONDS)
    start = time.process_time()
    try:
        outcome = "draft" if read_report(data).problems else "case"
    except (InputError, TimeoutError) as error:
        outcome = str(error)
    megabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss // 1024
    return time.process_time() - start, megabytes, outcome


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--bytes", type=int, default=3_900_000)
    parser.add_argument("shapes", nargs="*", metavar="SHAPE")
    options = parser.parse_args()
    for shape in options.shapes or SHAPES:
        with ProcessPoolExecutor(1, get_context("fork")) as process:
            quarter, _, _ = process.submit(_measure, shape, options.bytes // 4).result()
            seconds, megabytes, outcome = process.submit(_measure, shape, options.bytes).result()
        print(f"{shape:20} {quarter:6.2f} s {seconds:6.2f} s {megabytes:5} MB  {outcome[:60]}")


if __name__ == "__main__":
    main()

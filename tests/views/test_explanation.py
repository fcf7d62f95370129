from tests.support import example


def test_a_case_that_misbehaves_is_explained_on_its_own(
    make_case, toolchain, work, admin_client, page, settings
):
    settings.REDUCE_SECONDS = 1
    toolchain()
    case, twin = (make_case(example(2).read_text() + extra) for extra in ("", "\nSeen again."))
    for each in (case, twin):
        admin_client.post(f"/cases/{each.pk}/run/")
    work(follow_up=True)
    soup = page(case.get_absolute_url())
    assert "First diverges in canonicalize. The program is sound" in " ".join(
        soup.select_one(".answer").text.split()
    )
    assert (
        "same first diverging pass"
        in soup.select_one(f"li a[href='{twin.get_absolute_url()}']").parent.text
    )

    rewrite = soup.select_one("#rewrite")
    assert rewrite.code.text == "IndexCastUIOfIndexCastUI"
    assert "llvm-project" in rewrite.a["href"]
    assert "IndexCastUIOfIndexCastUI" in rewrite.a["href"]
    assert "index_cast" in rewrite.pre.text
    marked = page(soup.select_one("#wrong-value a")["href"]).select(".diff mark")
    assert sorted(mark.text.split()[0] == "return" for mark in marked) == [False, True]

    diff = page(soup.select_one(".strip .first")["href"])
    assert "index_cast" in diff.select_one(".diff").text
    assert diff.select(".removed")
    before = admin_client.get(soup.find("a", string="the IR before canonicalize")["href"])
    assert b"index_cast" in before.content

    admin_client.post(soup.find("button", string="Reduce")["formaction"])
    work()
    soup = page(case.get_absolute_url())
    assert "Smallest reproducer" in soup.select_one("#explanation").text
    assert (
        b"// RUN: mlir-opt" in admin_client.get(soup.find("a", string="a lit test")["href"]).content
    )
    case.refresh_from_db()
    assert case.current.number == 1

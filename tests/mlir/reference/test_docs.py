from docs.list_ops import PAGE, rewritten


def test_the_manual_lists_what_the_tables_hold():
    page = PAGE.read_text()
    assert page == rewritten(page), "Run: python -m docs.list_ops"

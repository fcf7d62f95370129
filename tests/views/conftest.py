import pytest
from bs4 import BeautifulSoup


@pytest.fixture
def page(admin_client):
    def get(url):
        response = admin_client.get(url, follow=True)
        assert response.status_code == 200
        return BeautifulSoup(response.content, "html.parser")

    return get


@pytest.fixture
def submit(admin_client, page):
    """Sends the main form of a page as a browser would, with some fields changed."""

    def post(url, **changes):
        form = page(url).select_one("main form[method=post]")
        data = {field["name"]: field.get("value", "") for field in form.select("input[name]")}
        data |= {
            field["name"]: field.text.removeprefix("\n").replace("\n", "\r\n")
            for field in form.select("textarea")
        }
        data |= {
            field["name"]: (field.select_one("[selected]") or field.option)["value"]
            for field in form.select("select")
        }
        return admin_client.post(url, data | changes, follow=True)

    return post

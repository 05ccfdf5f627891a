import re

import pytest
from flask import Flask

from fluksio_web import pages


@pytest.fixture
def client():
    app = Flask(__name__, static_folder=None)
    pages.add_pages(app)
    return app.test_client()


def test_the_page_is_confined_and_its_assets_are_cached_for_good(client):
    page = client.get("/runs/0123abcd")

    assert "default-src 'none'" in page.headers["Content-Security-Policy"]
    assert "unsafe" not in page.headers["Content-Security-Policy"]
    assert client.get("/", headers={"If-None-Match": page.headers["ETag"]}).status_code == 304
    assets = re.findall(r'(?:src|href)="([^"]+)"', page.text)
    assert len(assets) == 3
    for path in assets:
        with client.get(path) as asset:
            assert (asset.status_code, asset.cache_control.immutable) == (200, True)


def test_a_missing_bundle_says_how_to_build_it(client, monkeypatch, tmp_path):
    monkeypatch.setattr(pages, "BUNDLE", tmp_path)

    page = client.get("/")

    assert page.status_code == 503
    assert "npm run build" in page.text

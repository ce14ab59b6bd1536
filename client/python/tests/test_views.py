import fsspec
import pandas as pd
import pytest
from servers import ADMIN

import mirage_sdk

FRAME = pd.DataFrame({"day": [1, 2], "name": ["a", "é"]})


@pytest.fixture
def ws(operator, bucket):
    bucket["a/t.parquet"] = FRAME.to_parquet()
    bucket["b/t.parquet"] = FRAME.head(1).to_parquet()
    bucket["titled.csv"] = b"Sales\n\nitem,price\ntea,\xa35\n"
    return operator.mount(mirage_sdk.Mount(bucket.url, "/s3", "write", encoding="windows-1252"))


def test_a_view_reads_like_a_file(ws):
    assert ws.read_text("/s3/a/t.parquet@csv") == "day,name\n1,a\n2,é\n"
    assert ws.read("/s3/a/t.parquet@csv", offset=4, length=6) == b"name\n1"
    with pytest.raises(FileNotFoundError, match="its views are @preview"):
        ws.read("/s3/a/t.parquet@xml")


def test_what_a_view_leaves_out_is_a_warning(ws):
    with pytest.warns(mirage_sdk.ViewWarning, match="line 1 .* is left out as a title"):
        assert ws.read_text("/s3/titled.csv@csv") == "item,price\ntea,£5\n"


def test_fsspec_finds_opens_and_copies_views(ws, planes):
    urls = {"data_url": planes.urls[0], "command_url": planes.urls[1], "token": ADMIN}
    fs = fsspec.filesystem("mirage", **urls)
    views = [f"{ws.id}/s3/{name}/t.parquet@csv" for name in "ab"]
    assert fs.glob(f"{ws.id}/s3/*/*.parquet@csv") == views
    assert pd.read_csv(f"mirage://{views[0]}", storage_options=urls).equals(FRAME)
    assert not fs.exists(f"{ws.id}/s3/a/none.parquet@csv")
    fs.cp(views[1], f"{ws.id}/s3/copy.csv")
    assert ws.read_text("/s3/copy.csv") == "day,name\n1,a\n"

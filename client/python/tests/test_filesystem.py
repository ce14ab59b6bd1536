import io
import pickle

import fsspec
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from servers import ADMIN

import mirage_sdk

FRAME = pd.DataFrame({"day": [1, 1, 2], "name": ["a", "é", None]})


@pytest.fixture
def ws(operator, bucket):
    return operator.mount(f"{bucket.url}@write:/s3")


@pytest.fixture
def fs(planes):
    return fsspec.filesystem("mirage", data_url=planes.urls[0], token=ADMIN)


def test_pandas_reads_and_writes_a_bucket_with_no_set_up(bucket):
    bucket["in.parquet"] = FRAME.to_parquet()
    with mirage_sdk.connect() as client, client.mount(f"{bucket.url}@write:/s3", name="w") as ws:
        frame = pd.read_parquet("mirage://w/s3/in.parquet")
        assert frame.equals(FRAME)
        frame.to_parquet("mirage://w/s3/new/out.parquet")
        frame.to_csv("mirage://w/s3/out.csv", index=False)
        assert pd.read_csv("mirage://w/s3/out.csv").equals(FRAME)
        with pytest.raises(FileNotFoundError):
            bucket["out.csv"]
        ws.sync()
    assert pd.read_parquet(io.BytesIO(bucket["new/out.parquet"])).equals(FRAME)


def test_pyarrow_writes_and_reads_a_partitioned_dataset(fs, ws):
    root = f"{ws.id}/s3/set"
    pq.write_to_dataset(pa.Table.from_pandas(FRAME), root, ["day"], filesystem=fs)
    ws.sync()
    assert len(fs.glob(f"{root}/day=*/*.parquet")) == 2
    table = pq.read_table(root, filesystem=fs, filters=[("day", "=", 1)])
    assert table["name"].to_pylist() == ["a", "é"]


def test_the_usual_operations(fs, ws, operator):
    root, other = f"{ws.id}/s3", operator.mount()
    fs.pipe(f"{root}/a/b", b"0123")
    with fs.open(f"{root}/a/b", "ab") as file:
        file.write(b"45")
    assert fs.cat_file(f"{root}/a/b", -3, -1) == b"34"
    with pytest.raises(FileExistsError), fs.open(f"{root}/a/b", "xb"):
        pass
    fs.cp(f"{root}/a", f"{root}/c", recursive=True)
    fs.mv(f"{root}/c/b", f"{other.id}/tmp/b")
    assert other.read("/tmp/b") == b"012345"
    assert fs.find(root) == fs.ls(f"{root}/a/b", detail=False) == [f"{root}/a/b"]
    assert pickle.loads(pickle.dumps(fs)).size(f"{root}/a/b") == 6
    assert ws.id in fs.ls("", detail=False)
    fs.rm(f"{root}/a", recursive=True)
    fs.rmdir(f"{root}/c")
    assert not fs.exists(f"{root}/a") and ws.status() == []


def test_a_file_is_read_in_one_version_and_written_whole(fs, ws):
    path = f"{ws.id}/s3/a"
    fs.pipe(path, bytes(3 << 20))
    with pytest.raises(KeyError), fs.open(path, "wb") as file:
        file.write(b"x" * (10 << 20))
        raise KeyError
    with fs.open(path) as file:
        assert file.read(1) == b"\0"
        ws.write("/s3/a", b"y" * (3 << 20))
        with pytest.raises(mirage_sdk.ConflictError):
            file.read()

"""fsspec's own tests of a filesystem, on a bucket."""

import posixpath

import fsspec
import pytest
from fsspec.tests import abstract
from servers import ADMIN


class Fixtures(abstract.AbstractFixtures):
    @pytest.fixture
    def fs(self, planes):
        return fsspec.filesystem("mirage", data_url=planes.urls[0], token=ADMIN)

    @pytest.fixture
    def fs_path(self, operator, bucket):
        return operator.mount(f"{bucket.url}@write:/s3").id + "/s3"

    @pytest.fixture
    def fs_join(self):
        return posixpath.join


class TestCopy(abstract.AbstractCopyTests, Fixtures):
    pass


class TestGet(abstract.AbstractGetTests, Fixtures):
    pass


class TestPut(abstract.AbstractPutTests, Fixtures):
    pass


class TestPipe(abstract.AbstractPipeTests, Fixtures):
    pass


class TestOpen(abstract.AbstractOpenTests, Fixtures):
    pass

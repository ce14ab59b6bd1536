import atexit
import datetime
import functools
import ipaddress
import os
import socket
import subprocess
import uuid

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from driven import drive
from servers import ADMIN, BIN, KEY, SECRET, SERVICE, Planes, eventually, minio

import mirage_sdk
import mirage_sdk.aio

CLOSED = socket.socket()
CLOSED.bind(("127.0.0.1", 0))
atexit.register(CLOSED.close)

# Nothing of this machine's own is used, and no library looks for a service of its own.
for name in list(os.environ):
    if name.upper().endswith("_PROXY") or name.startswith(("MIRAGE_", "AWS_", "LANG", "OTEL_")):
        del os.environ[name]
os.environ |= {
    "AWS_ACCESS_KEY_ID": KEY,
    "AWS_SECRET_ACCESS_KEY": SECRET,
    "AWS_REGION": "us-east-1",
    "AWS_ENDPOINT_URL": f"http://127.0.0.1:{CLOSED.getsockname()[1]}",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "LANGSMITH_TRACING": "false",
    "OPENAI_AGENTS_DISABLE_TRACING": "1",
    "MIRAGE_BIN": str(BIN / "mirage"),
}


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    monkeypatch.setenv("MIRAGE_HOME", str(tmp_path / "home"))
    yield
    if os.path.exists(os.environ["MIRAGE_HOME"]):
        subprocess.run([BIN / "mirage", "quit"], check=True)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    from pyarrow.fs import S3FileSystem

    with minio(tmp_path_factory.mktemp("minio")) as server:
        os.environ["AWS_ENDPOINT_URL"] = endpoint = f"http://{server.address}"
        client = S3FileSystem(
            access_key=KEY,
            secret_key=SECRET,
            region="us-east-1",
            endpoint_override=endpoint,
            allow_bucket_creation=True,
        )

        def is_ready():
            try:
                client.create_dir("test")
            except OSError:
                return False
            return True

        eventually(is_ready)
        yield client


class Bucket:
    """A prefix of its own, as someone else sees it."""

    def __init__(self, s3):
        self.s3, self.root = s3, f"test/{uuid.uuid4().hex}"
        self.url = f"s3://{self.root}"

    def __getitem__(self, key):
        with self.s3.open_input_stream(f"{self.root}/{key}") as file:
            return file.read()

    def __setitem__(self, key, content):
        with self.s3.open_output_stream(f"{self.root}/{key}") as file:
            file.write(content)


@pytest.fixture
def bucket(s3):
    return Bucket(s3)


@pytest.fixture(scope="session")
def planes(s3, tmp_path_factory):
    tokens = {"MIRAGE_ADMIN_TOKEN": ADMIN, "MIRAGE_SERVICE_TOKEN": SERVICE}
    with Planes(tmp_path_factory.mktemp("planes"), **tokens) as planes:
        yield planes


@pytest.fixture(params=["blocking", "aio"])
def connect(request):
    if request.param == "aio":
        return functools.partial(drive, mirage_sdk.aio.connect)
    return mirage_sdk.connect


@pytest.fixture
def client(connect, planes):
    with connect(*planes.urls, token=ADMIN) as client:
        yield client


@pytest.fixture
def operator(planes):
    with mirage_sdk.connect(*planes.urls, token=ADMIN) as client:
        yield client


@pytest.fixture
def ws(client, bucket):
    return client.mount(f"{bucket.url}@write:/s3")


@pytest.fixture
def closed_url():
    """A port of our own, which refuses connections."""
    return f"http://127.0.0.1:{CLOSED.getsockname()[1]}"


@pytest.fixture
def certificate(tmp_path):
    """The paths of a self-signed certificate for 127.0.0.1, and of its key."""
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.datetime.now(datetime.timezone.utc)
    name, day = x509.Name.from_rfc4514_string("CN=test"), datetime.timedelta(days=1)
    address = x509.IPAddress(ipaddress.ip_address("127.0.0.1"))
    signed = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - day, now + day)
        .add_extension(x509.SubjectAlternativeName([address]), critical=False)
        .sign(key, hashes.SHA256())
    )
    pem, plain = serialization.Encoding.PEM, serialization.NoEncryption()
    (tmp_path / "cert.pem").write_bytes(signed.public_bytes(pem))
    (tmp_path / "key.pem").write_bytes(
        key.private_bytes(pem, serialization.PrivateFormat.PKCS8, plain)
    )
    return str(tmp_path / "cert.pem"), str(tmp_path / "key.pem")

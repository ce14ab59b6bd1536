"""Describing a mount."""

import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from datetime import timedelta
from typing import Literal, get_args

from typing_extensions import Self

from mirage_sdk.enums import from_word, to_word
from mirage_sdk.v1 import workspaces_pb2 as pb

Mode = Literal["read", "write", "exec"]
Consistency = Literal["lazy", "ttl", "cached", "always"]

# The words for each mode, here and in the volumes of Docker and the options of `mount`.
_MODE_WORDS = {
    "read": "read",
    "ro": "read",
    "readonly": "read",
    "write": "write",
    "rw": "write",
    "exec": "exec",
}


@dataclass(frozen=True)
class Mount:
    """A source, and where it appears. The fields are those of a mount in the YAML file."""

    source: str | os.PathLike[str]
    prefix: str
    mode: Mode | None = None
    _: KW_ONLY
    consistency: Consistency | None = None
    ttl: float | None = None
    connection: str | None = None
    previews: bool = False
    encoding: str | None = None
    hide: Sequence[str] = ()
    read_only: Sequence[str] = ()
    scratch: Sequence[str] = ()
    endpoint: str | None = None
    region: str | None = None
    profile: str | None = None
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    options: Mapping[str, str] = field(default_factory=dict)
    secrets: Mapping[str, Mapping[Literal["file", "env"], str]] = field(default_factory=dict)
    """Where the data plane finds each secret, as in `{"token": {"env": "GITHUB_TOKEN"}}`."""

    @classmethod
    def parse(cls, text: str) -> Self:
        """Reads `SOURCE[@MODE][#CONSISTENCY]:/PREFIX`, as the command line does."""
        source, _, prefix = text.rpartition(":/")
        parts = re.fullmatch(r"(.+?)(?:@([A-Za-z]*))?(?:#([A-Za-z]*))?", source, re.DOTALL)
        if not parts or prefix.startswith("/"):
            raise ValueError("a mount is SOURCE[@MODE][#CONSISTENCY]:/PREFIX")
        source, mode, consistency = parts.groups()
        # In other URLs, `@` may also bring in a host or a branch.
        is_plain = "://" not in source or re.match("(s3|r2|https?)://", source)
        if mode is not None and mode not in get_args(Mode) and not is_plain:
            source, mode = f"{source}@{mode}", None
        _check_prefix(source, mode, consistency, f"/{prefix}")
        connection = None
        if source.startswith("connection:"):
            source, connection = "", source.removeprefix("connection:")
        return cls(source, f"/{prefix}", mode, consistency=consistency, connection=connection)  # type: ignore[arg-type]


def _check_prefix(source: str, mode: str | None, consistency: str | None, prefix: str) -> None:
    """Refuses options after the prefix, as in `./d:/x:rw`, which would become part of its name."""
    found = re.search(r"[:@#][^/]*/*\Z", prefix)
    if not found:
        return
    options = found.group()
    words = re.split("[:@#,/]", options.lower())
    modes = [_MODE_WORDS[word] for word in words if word in _MODE_WORDS]
    consistencies = [word for word in words if word in get_args(Consistency)]
    if not modes and not consistencies and not options.startswith(":"):
        return
    # The source may have options too. Those after the prefix take their place.
    if mode in _MODE_WORDS:
        modes.append(_MODE_WORDS[mode])
    if consistency in get_args(Consistency):
        consistencies.append(consistency)
    spelling = re.sub(r"://.*:.*@", "://***@", source, flags=re.DOTALL)
    if modes:
        spelling += f"@{modes[0]}"
    if consistencies:
        spelling += f"#{consistencies[0]}"
    spelling += f":{prefix[: found.start()]}"
    raise ValueError(
        f"{options!r} follows the prefix, but a mode or a consistency goes before it: "
        f"write {spelling!r}"
    )


def _locate(source: str | os.PathLike[str]) -> str:
    """A source as the data plane takes it: a directory is `local:` and its absolute path."""
    if isinstance(source, str):
        if source in ("", "memory") or "://" in source:
            return source
        source = "." if source == "local" else source.removeprefix("local:")
    return "local:" + os.path.realpath(os.path.expanduser(source))


def _variable(*names: str) -> str | None:
    return next(filter(None, map(os.environ.get, names)), None)


def to_message(mount: Mount, *, is_per_user: bool) -> pb.Mount:
    """On the per-user server, a bucket keeps the endpoint that it has in this process."""
    source = _locate(mount.source)
    endpoint, region, profile = mount.endpoint, mount.region, mount.profile
    if is_per_user and source.startswith("s3://") and not (mount.connection or profile):
        endpoint = endpoint or _variable("AWS_ENDPOINT_URL_S3", "AWS_ENDPOINT_URL")
        region = region or _variable("AWS_REGION", "AWS_DEFAULT_REGION")
        profile = None if _variable("AWS_ACCESS_KEY_ID") else _variable("AWS_PROFILE")
    if any(isinstance(globs, str) for globs in (mount.hide, mount.read_only, mount.scratch)):
        raise TypeError("scratch, hide and read_only are lists of globs, not one string")
    access = pb.Access(
        endpoint=endpoint,
        region=region,
        profile=profile,
        headers=mount.headers,
        options=mount.options,
    )
    for name, place in mount.secrets.items():
        if not isinstance(place, Mapping) or list(place) not in (["file"], ["env"]):
            raise ValueError(f"the secret {name!r} must be {{'file': PATH}} or {{'env': NAME}}")
        file = os.path.abspath(place["file"]) if is_per_user and "file" in place else None
        source_of = pb.SecretSource(file=file or place.get("file"), env=place.get("env"))
        access.secrets[name].CopyFrom(source_of)
    has_ttl = mount.ttl is not None
    return pb.Mount(
        prefix=mount.prefix,
        source=source,
        mode=from_word(pb.Mode, mount.mode),
        consistency=from_word(
            pb.Consistency, "ttl" if has_ttl and mount.consistency is None else mount.consistency
        ),
        ttl=None if mount.ttl is None else timedelta(seconds=mount.ttl),
        connection=mount.connection,
        access=access,
        previews=mount.previews,
        encoding=mount.encoding,
        hide=mount.hide,
        read_only=mount.read_only,
        scratch=mount.scratch,
    )


def from_message(mount: pb.Mount) -> Mount:
    """What a server tells of a mount, which leaves out how the source is reached."""
    return Mount(
        mount.source,
        mount.prefix,
        to_word(pb.Mode, mount.mode),
        consistency=to_word(pb.Consistency, mount.consistency),
        previews=mount.previews,
        encoding=mount.encoding or None,
    )

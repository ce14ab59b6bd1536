"""Who a caller is, and the tokens that it has made."""

from dataclasses import dataclass, field
from datetime import datetime, timezone
from typing import Literal

from typing_extensions import Self

from mirage_sdk.enums import to_word
from mirage_sdk.v1 import access_pb2 as pb

Right = Literal["read", "write", "exec", "publish", "admin"]


@dataclass(frozen=True)
class Identity:
    """A caller, as its credential describes it."""

    id: str
    """Names the credential, and is no secret."""
    tenant: str
    agent_id: str
    rights: list[Right]
    workspaces: list[str]
    """The only workspaces that it reaches, beside its own forks. Empty for all of the tenant's."""
    expires: datetime | None
    minted_from: list[str]
    """The ids of the credentials that it was made from, the nearest last."""

    @classmethod
    def _of(cls, message: pb.Identity) -> Self:
        expires = None
        if message.HasField("expire_time"):
            expires = message.expire_time.ToDatetime(timezone.utc)
        return cls(
            id=message.id,
            tenant=message.tenant,
            agent_id=message.agent_id,
            rights=[to_word(pb.Right, right) for right in message.rights],
            workspaces=list(message.workspaces),
            expires=expires,
            minted_from=list(message.minted_from),
        )


@dataclass(frozen=True)
class Token:
    """A token, without its secret."""

    identity: Identity
    created: datetime
    revoked: bool

    @classmethod
    def _of(cls, message: pb.Token) -> Self:
        created = message.create_time.ToDatetime(timezone.utc)
        return cls(Identity._of(message.identity), created, message.revoked)


@dataclass(frozen=True)
class NewToken:
    """A token that has just been made."""

    identity: Identity
    secret: str = field(repr=False)
    """What `connect` takes as `token`. It is never shown again."""

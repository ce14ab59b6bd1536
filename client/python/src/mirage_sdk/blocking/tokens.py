# Generated from aio/tokens.py. Do not edit.
"""The caller's identity, and its tokens."""

from collections.abc import Sequence
from datetime import timedelta

from mirage_sdk.access import Identity, NewToken, Right, Token
from mirage_sdk.blocking.calls import Link
from mirage_sdk.enums import from_word
from mirage_sdk.v1 import access_pb2 as pb


class Tokens:
    """A client's `tokens`."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def identity(
        self, *, rights: Sequence[Right] = (), workspace: str | None = None
    ) -> Identity:
        """Who the caller is. It raises if the caller lacks one of `rights`, or `workspace`."""
        request = pb.CheckAccessRequest(rights=_names(rights), workspace=workspace)
        reply = self._link.call(self._link.access.CheckAccess, request)
        return Identity._of(reply.identity)

    def create(
        self,
        *,
        rights: Sequence[Right] | None = None,
        workspaces: Sequence[str] | None = None,
        agent_id: str | None = None,
        tenant: str | None = None,
        lifetime: timedelta | None = None,
    ) -> NewToken:
        """Makes a token that is no wider than the caller's credential.

        By default it may read, write and run scripts in the caller's workspaces, for 30 days.
        """
        for name, limit in (("rights", rights), ("workspaces", workspaces)):
            if isinstance(limit, str):
                raise TypeError(f"{name} is a list, not one string")
            # The server would take an empty list for the default, which is wider.
            if limit is not None and not limit:
                raise ValueError(f"{name} is empty: leave it out to get the default")
        request = pb.CreateTokenRequest(
            rights=_names(rights or ()),
            workspaces=workspaces,
            agent_id=agent_id,
            tenant=tenant,
            lifetime=lifetime,
        )
        reply = self._link.call(self._link.access.CreateToken, request, repeatable=False)
        return NewToken(Identity._of(reply.token.identity), reply.secret)

    def list(self, *, tenant: str | None = None) -> list[Token]:
        """The caller's token and those made from it. The operator gets all."""
        request = pb.ListTokensRequest(tenant=tenant)
        pages = self._link.pages(self._link.access.ListTokens, request)
        return [Token._of(token) for page in pages for token in page.tokens]

    def revoke(self, id: str) -> int:
        """Revokes a token and all that were made from it, and gives their number."""
        request = pb.RevokeTokenRequest(id=id)
        return (self._link.call(self._link.access.RevokeToken, request)).count


def _names(rights: Sequence[Right]) -> list[str]:
    return [str(from_word(pb.Right, right)) for right in rights]

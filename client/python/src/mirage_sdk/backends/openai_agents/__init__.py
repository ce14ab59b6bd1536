"""A workspace as the sandbox of the OpenAI Agents SDK."""

from mirage_sdk.backends.openai_agents.client import MirageSandboxClient
from mirage_sdk.backends.openai_agents.session import MirageSandboxSession, MirageSessionState

__all__ = ["MirageSandboxClient", "MirageSandboxSession", "MirageSessionState"]

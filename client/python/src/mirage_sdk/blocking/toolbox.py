# Generated from aio/toolbox.py. Do not edit.
"""The tools that a model gets, apart from any framework. Their docstrings are written for it."""

from collections.abc import Callable

from mirage_sdk.blocking.workspace import Workspace
from mirage_sdk.records import Result

_MAX_EDITED = 16 << 20


def _reply(result: Result) -> str:
    parts = (
        result.text,
        f"stderr:\n{result.stderr.decode(errors='replace')}" if result.stderr else "",
        f"exit code: {result.exit_code}" if result.exit_code else "",
    )
    return "\n".join(part.removesuffix("\n") for part in parts if part) or "(no output)"


class Toolbox:
    """A shell, and writing and editing without quoting. A failure is a reply, not an exception."""

    def __init__(
        self,
        workspace: Workspace,
        *,
        session: str,
        timeout: float,
        output_budget: int,
        allow_sync: bool = False,
    ) -> None:
        self._workspace = workspace.as_tool(allow_sync=allow_sync)
        self._session, self._timeout, self._budget = session, timeout, output_budget
        self._allow_sync = allow_sync

    def functions(self) -> list[Callable[..., object]]:
        tools: list[Callable[..., object]] = [self.shell, self.write, self.edit, self.diff]
        if self._allow_sync:
            tools.append(self.sync)
        return tools

    def shell(self, command: str) -> str:
        """Runs bash in the workspace, which is apart from the user's files. `ls /` shows it.

        The usual Unix commands are built in, rg, jq, sed and awk among them, and `help` lists
        them all. The directory and variables last from call to call. To see a CSV or Parquet file,
        add @preview to its name. A long output keeps its head and its tail, and names a file that
        has all of it.

        Args:
            command: The script to run.
        """
        try:
            result = self._workspace.exec(
                command,
                session=self._session,
                timeout=self._timeout,
                output_budget=self._budget // 2,
            )
        except (OSError, UnicodeError) as error:
            return f"error: {error}"
        return _reply(result)

    def write(self, path: str, content: str) -> str:
        """Makes or replaces a file in the workspace, and makes its directories.

        Args:
            path: The file's absolute path.
            content: All of its new text.
        """
        try:
            self._workspace.make_parents(path)
            stat = self._workspace.write(path, content)
        except (OSError, UnicodeError) as error:
            return f"error: {error}"
        return f"wrote {stat.size} bytes to {path}"

    def edit(self, path: str, old_text: str, new_text: str) -> str:
        """Replaces one piece of text in a file of the workspace.

        Args:
            path: The file's absolute path.
            old_text: The exact text to replace. It must occur once.
            new_text: What to put in its place.
        """
        try:
            version = (self._workspace.stat(path)).version
            content = self._workspace.read(path, length=_MAX_EDITED + 1, version=version)
            if len(content) > _MAX_EDITED:
                return f"error: {path} is over 16 MiB: use sed"
            old = old_text.encode()
            start = content.find(old)
            if start < 0:
                return f"error: old_text is not in {path}"
            if content.find(old, start + 1) >= 0:
                return f"error: old_text is in {path} more than once: give more of it"
            edited = content.replace(old, new_text.encode(), 1)
            self._workspace.write(path, edited, expected_version=version)
        except (OSError, UnicodeError) as error:
            return f"error: {error}"
        return f"edited {path}"

    def diff(self, path: str) -> str:
        """Shows the changes that are staged in the workspace, and not yet published.

        Args:
            path: The file or directory to cover. "/" covers everything.
        """
        try:
            patch = self._workspace.diff(path, limit=self._budget)
        except (OSError, UnicodeError) as error:
            return f"error: {error}"
        return patch or "(no changes)"

    def sync(self, path: str) -> str:
        """Publishes staged changes for good. A file that someone else has changed stays staged.

        Args:
            path: The file or directory to cover. "/" covers everything.
        """
        try:
            report = self._workspace.sync(path)
        except (OSError, UnicodeError) as error:
            return f"error: {error}"
        return f"changes published: {len(report.results)}"

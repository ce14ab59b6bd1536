"""A workspace as the sandbox backend of deepagents.

The framework's `BaseSandbox` does each file operation with a Python script, and Mirage's shell has
no Python. So this implements the protocol itself, with calls of the SDK. The framework runs them in
threads for its asynchronous methods.
"""

import base64
import errno
import posixpath
import time
from contextlib import closing

from deepagents.backends import protocol
from deepagents.backends.utils import (
    InvalidGlobPatternError,
    _get_backend_read_file_type,
    compile_grep_include_glob,
)

from mirage_sdk.backends.search import search
from mirage_sdk.backends.seen import SeenFiles
from mirage_sdk.backends.text import TextFile, with_plain_line_ends
from mirage_sdk.blocking import Workspace
from mirage_sdk.errors import named
from mirage_sdk.records import Stat

# A text file is held in memory while it is read or edited.
MAX_TEXT_BYTES = 64 << 20
# The framework's own limits for sandboxes.
MAX_MEDIA_BYTES = 500 << 10
MAX_MATCHES = 10_000
SEARCH_SECONDS = protocol.DEFAULT_GREP_TIMEOUT

# The framework keeps files of its own in these. A workspace's root is read-only, so they go to /tmp.
_FRAMEWORK_DIRECTORIES = ("blobs", "conversation_history", "large_tool_results")

_ERROR_CODES: dict[int | None, str] = {
    errno.ENOENT: protocol.FILE_NOT_FOUND,
    errno.EACCES: protocol.PERMISSION_DENIED,
    errno.EPERM: protocol.PERMISSION_DENIED,
    errno.EROFS: protocol.PERMISSION_DENIED,
    errno.EISDIR: protocol.IS_DIRECTORY,
    errno.EINVAL: protocol.INVALID_PATH,
    errno.ENOTDIR: protocol.INVALID_PATH,
}


class MirageBackend(protocol.SandboxBackendProtocol):
    """The `backend` for `create_deep_agent`. Its changes are staged, and it cannot publish them.

    Each command starts in `cwd`, and has `timeout` seconds unless the model asks for another limit.
    """

    def __init__(self, workspace: Workspace, *, cwd: str = "/", timeout: float = 120) -> None:
        if not isinstance(workspace, Workspace):
            raise TypeError("MirageBackend takes a workspace from mirage_sdk.connect()")
        self._workspace = workspace.as_tool()
        self._cwd = cwd
        self._timeout = timeout
        self._seen = SeenFiles()

    @property
    def id(self) -> str:
        return self._workspace.id

    def execute(self, command: str, *, timeout: int | None = None) -> protocol.ExecuteResponse:
        seconds = timeout or self._timeout
        try:
            result = self._workspace.exec(command, cwd=self._cwd, timeout=seconds)
        except OSError as error:
            return protocol.ExecuteResponse(f"Error: {error.strerror}", exit_code=1)
        needs_break = result.stdout and result.stderr and not result.stdout.endswith(b"\n")
        separator = b"\n" if needs_break else b""
        output = (result.stdout + separator + result.stderr).decode(errors="replace")
        is_cut = bool(result.stdout_path or result.stderr_path)
        return protocol.ExecuteResponse(output.replace("\0", "\ufffd"), result.exit_code, is_cut)

    def ls(self, path: str) -> protocol.LsResult:
        try:
            entries = self._workspace.listdir(self._locate(path))
        except OSError as error:
            return protocol.LsResult(error=_describe(path, error))
        return protocol.LsResult(entries=[_file_info(entry) for entry in entries])

    def read(self, file_path: str, offset: int = 0, limit: int = 2000) -> protocol.ReadResult:
        try:
            path = self._locate(file_path)
            if _get_backend_read_file_type(path) == "text":
                return self._read_lines(path, max(offset, 0), limit)
            return self._read_media(path)
        except OSError as error:
            return protocol.ReadResult(error=_describe(file_path, error))

    def write(self, file_path: str, content: str) -> protocol.WriteResult:
        try:
            self._write(self._locate(file_path), content)
        except OSError as error:
            return protocol.WriteResult(error=_describe(file_path, error))
        return protocol.WriteResult(path=file_path)

    def edit(
        self, file_path: str, old_string: str, new_string: str, replace_all: bool = False
    ) -> protocol.EditResult:
        old = with_plain_line_ends(old_string)
        new = with_plain_line_ends(new_string)
        if old == new and old_string != new_string:
            return protocol.EditResult(error="An edit keeps line ends. Change them in the shell")
        try:
            count = self._replace(self._locate(file_path), old, new, replace_all)
        except OSError as error:
            return protocol.EditResult(error=_describe(file_path, error))
        return protocol.EditResult(path=file_path, occurrences=count)

    def delete(self, file_path: str) -> protocol.DeleteResult:
        try:
            self._workspace.remove(self._locate(file_path), recursive=True)
        except OSError as error:
            return protocol.DeleteResult(error=_describe(file_path, error))
        return protocol.DeleteResult(path=file_path)

    def glob(self, pattern: str, path: str | None = None) -> protocol.GlobResult:
        if not path:
            path = self._cwd
            pattern = _anchored(pattern, path)
        deadline = time.monotonic() + SEARCH_SECONDS
        found: list[protocol.FileInfo] = []
        unlisted: list[OSError] = []
        try:
            fits = compile_grep_include_glob(pattern)
            root = self._locate(path)
            with closing(self._workspace.walk(root, on_error=unlisted.append)) as entries:
                for entry in entries:
                    if len(found) == MAX_MATCHES or time.monotonic() > deadline:
                        return protocol.GlobResult(None, found, True, "budget")
                    if entry.kind == "file" and fits(posixpath.relpath(entry.path, root)):
                        found.append(_file_info(entry))
        except InvalidGlobPatternError as error:
            return protocol.GlobResult(error=str(error))
        except OSError as error:
            return protocol.GlobResult(error=_describe(path, error))
        if unlisted:
            return protocol.GlobResult(None, found, True, "unreadable")
        return protocol.GlobResult(matches=found)

    def grep(
        self,
        pattern: str,
        path: str | None = None,
        glob: str | None = None,
        *,
        max_count: int | None = None,
    ) -> protocol.GrepResult:
        if "\n" in pattern:
            return protocol.GrepResult(error="The pattern must be within one line")
        if not path:
            path = self._cwd
            glob = glob and _anchored(glob, path)
        limit = MAX_MATCHES if max_count is None else max_count
        # The shell skips files by a simple pattern. Any other is only applied to the matches.
        names = glob if glob and set(glob).isdisjoint("/{") else "*"
        found: list[protocol.GrepMatch] = []
        try:
            fits = compile_grep_include_glob(glob) if glob else None
            root = self._locate(path)
            matches = search(self._workspace, pattern, root, names=names, timeout=SEARCH_SECONDS)
            with closing(matches):
                for match in matches:
                    is_below_root = match.path != root
                    if fits and is_below_root and not fits(posixpath.relpath(match.path, root)):
                        continue
                    if len(found) == limit:
                        return protocol.GrepResult(matches=found, truncated=True)
                    found.append({"path": match.path, "line": match.line, "text": match.text})
        except InvalidGlobPatternError as error:
            return protocol.GrepResult(error=str(error))
        except OSError as error:
            return protocol.GrepResult(_describe(path, error), found or None, bool(found))
        return protocol.GrepResult(matches=found)

    def upload_files(self, files: list[tuple[str, bytes]]) -> list[protocol.FileUploadResponse]:
        responses = []
        for given, data in files:
            response = protocol.FileUploadResponse(given)
            try:
                path = self._locate(given)
                self._workspace.make_parents(path)
                self._workspace.write(path, data)
            except OSError as error:
                response.error = _ERROR_CODES.get(error.errno, error.strerror)
            responses.append(response)
        return responses

    def download_files(self, paths: list[str]) -> list[protocol.FileDownloadResponse]:
        responses = []
        for path in paths:
            response = protocol.FileDownloadResponse(path)
            try:
                response.content = self._workspace.read(self._locate(path))
            except OSError as error:
                response.error = _ERROR_CODES.get(error.errno, error.strerror)
            responses.append(response)
        return responses

    def _locate(self, path: str) -> str:
        """The workspace's path for one of the framework's."""
        if not path.startswith("/"):
            raise named("EINVAL", "the path must be absolute")
        top = path.split("/")[1]
        if top in _FRAMEWORK_DIRECTORIES and self._stat(f"/{top}") is None:
            return f"/tmp{path}"
        return path

    def _stat(self, path: str) -> Stat | None:
        try:
            return self._workspace.stat(path)
        except FileNotFoundError:
            return None

    def _load(self, path: str, version: str | None) -> TextFile:
        return _text_file(self._workspace.read(path, length=MAX_TEXT_BYTES + 1, version=version))

    def _read_media(self, path: str) -> protocol.ReadResult:
        data = self._workspace.read(path, length=MAX_MEDIA_BYTES + 1)
        if len(data) > MAX_MEDIA_BYTES:
            # The framework's conformance tests ask for these words.
            reason = f"Binary file exceeds maximum preview size of {MAX_MEDIA_BYTES} bytes"
            raise named("EFBIG", reason)
        content = base64.b64encode(data).decode()
        return protocol.ReadResult(file_data={"content": content, "encoding": "base64"})

    def _read_lines(self, path: str, offset: int, limit: int) -> protocol.ReadResult:
        # A view, such as `t.parquet@csv`, can be read but has no metadata.
        stat = self._stat(path)
        version = stat.version if stat else None
        file = self._load(path, version)
        if file.is_binary:
            raise named("EILSEQ", "it is binary. In the shell, `cat` shows tables and documents")
        if not file.text:
            self._seen.note_read(path, version, range(0), 0)
        if not file.text or limit <= 0:
            nothing = protocol.FileData(content="", encoding="utf-8")
            return protocol.ReadResult(file_data=nothing, no_lines_requested=bool(file.text))

        lines = _lines(file.text)
        if offset >= len(lines):
            raise named("EINVAL", f"the offset {offset} is past its {len(lines)} lines")
        end = min(offset + limit, len(lines))
        self._seen.note_read(path, version, range(offset, end), len(lines))
        return protocol.ReadResult(
            file_data={"content": "\n".join(lines[offset:end]), "encoding": "utf-8"},
            total_lines=len(lines),
            start_line=offset + 1,
            end_line=end,
            next_offset=end if end < len(lines) else None,
        )

    def _write(self, path: str, content: str) -> None:
        stat = self._stat(path)
        if stat is None:
            self._workspace._refuse_view(path)
            self._workspace.make_parents(path)
            written = self._workspace.write(path, content, exclusive=True)
        else:
            self._seen.check_replaceable(path, stat.version)
            # The model does not see these bytes, so they must not become the base of its write.
            file = _changeable(_text_file(self._workspace._peek(path, MAX_TEXT_BYTES + 1)))
            data = file.encode_verbatim(content) if "\r\n" in content else file.encode(content)
            expected = stat.version if self._seen.has(path) else None
            written = self._workspace.write(path, data, expected_version=expected)
        self._seen.note_write(path, written.version)

    def _replace(self, path: str, old: str, new: str, replace_all: bool) -> int:
        if not old:
            raise named("EINVAL", "old_string is empty")
        self._workspace._refuse_view(path)
        version = self._workspace.stat(path).version
        file = _changeable(self._load(path, version))
        count = file.text.count(old)
        if count == 0:
            raise named("EINVAL", "old_string was not found in it")
        if count > 1 and not replace_all:
            advice = "Add the text around it, or set replace_all"
            raise named("EINVAL", f"old_string occurs multiple times ({count}). {advice}")
        edited = file.text.replace(old, new)
        written = self._workspace.write(path, file.encode(edited), expected_version=version)
        self._seen.note_edit(path, version, written.version, len(_lines(edited)))
        return count


def _text_file(data: bytes) -> TextFile:
    if len(data) > MAX_TEXT_BYTES:
        raise named("EFBIG", f"it has more than {MAX_TEXT_BYTES} bytes, so use the shell")
    return TextFile(data)


def _changeable(file: TextFile) -> TextFile:
    if not file.is_exact:
        reason = "it is not Unicode text, so this would damage it. Use the shell, or delete it"
        raise named("EILSEQ", reason)
    return file


def _lines(text: str) -> list[str]:
    return text.removesuffix("\n").split("\n") if text else []


def _anchored(pattern: str, root: str) -> str:
    """A pattern that spells `root` out, in the framework's form: there, `/` stands for `root`."""
    prefix = root.rstrip("/")
    return pattern.removeprefix(prefix) if pattern.startswith(f"{prefix}/") else pattern


def _describe(path: str, error: OSError) -> str:
    reason = "not found" if isinstance(error, FileNotFoundError) else error.strerror
    return f"File '{path}': {reason}"


def _file_info(stat: Stat) -> protocol.FileInfo:
    info = protocol.FileInfo(path=stat.path, is_dir=stat.kind == "directory")
    if stat.size is not None:
        info["size"] = stat.size
    if stat.modified is not None:
        info["modified_at"] = stat.modified.isoformat()
    return info

"""A writable view: `FILE.plist@json` is a binary property list as JSON, for jq and sed.

python examples/view_provider.py &
mirage view add WS plist@json --url http://127.0.0.1:7420 --writable
"""

import json
import plistlib

from mirage_sdk.providers import Views, serve

views = Views()


@views.view("plist", "json")
def as_json(stored: bytes) -> str:
    try:
        return json.dumps(plistlib.loads(stored), indent=2) + "\n"
    except TypeError:
        raise ValueError("it holds a date or binary data, which JSON cannot") from None


@as_json.store
def from_json(edited: bytes, stored: bytes) -> bytes:
    return plistlib.dumps(json.loads(edited), fmt=plistlib.FMT_BINARY)


serve(views)

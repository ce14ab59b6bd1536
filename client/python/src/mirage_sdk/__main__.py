"""`python -m mirage_sdk` is the `mirage` program, whoever owns that name on `PATH`."""

import os
import sys

from mirage_sdk.program import binary

os.execvp(binary(), ["mirage", *sys.argv[1:]])

"""Counts the errors in a bucket's JSON logs by service, and writes report.md beside them.

python examples/triage_logs.py s3://BUCKET/PREFIX
"""

import sys

import mirage_sdk

SCRIPT = """
set -eo pipefail
{
    echo "# $1 lines by service"
    find /logs -name '*.jsonl' -exec cat {} + |
        jq -r --arg level "$1" 'select(.level == $level) | .service' |
        sort | uniq -c | sort -rn | awk '{ print "- " $2 ": " $1 }'
} > /logs/report.md
"""

with mirage_sdk.connect() as mirage, mirage.mount(f"{sys.argv[1]}@write:/logs") as ws:
    ws.exec(SCRIPT, "ERROR", atomic=True).check()
    print(ws.read_text("/logs/report.md"), end="")
    ws.sync()

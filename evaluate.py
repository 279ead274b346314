"""The same as `bulkrna evaluate`."""

import sys

from bulkrna.commands import main

if __name__ == "__main__":
    raise SystemExit(main(["evaluate", *sys.argv[1:]]))

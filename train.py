"""The same as `bulkrna train`."""

import sys

from bulkrna.commands import main

if __name__ == "__main__":
    raise SystemExit(main(["train", *sys.argv[1:]]))

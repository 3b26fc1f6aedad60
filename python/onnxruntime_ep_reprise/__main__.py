"""The command `reprise`, whose program lies in this package."""

import os
import sys
from pathlib import Path


def main() -> None:
    os.execv(Path(__file__).with_name("reprise"), ["reprise", *sys.argv[1:]])


if __name__ == "__main__":
    main()

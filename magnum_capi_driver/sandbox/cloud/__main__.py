"""Serve the fake cloud on loopback until stopped."""

import argparse

from . import seed
from .identity import Keystone
from .server import Server


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int, required=True)
    parser.add_argument("--auth-url", required=True, help="Keystone's v3 endpoint")
    args = parser.parse_args()
    Server(args.port, seed.cloud(), Keystone(args.auth_url)).serve_forever()


if __name__ == "__main__":
    main()

"""Reads Magnum's configuration, and hands over to one command."""

import argparse
import logging
import sys
from importlib import metadata

from cliff import app, command, commandmanager


class Manage(app.App):
    def __init__(self) -> None:
        super().__init__(
            description="Check, preview and repair the clusters of Magnum's topology driver.",
            version=metadata.version("magnum-capi-driver"),
            command_manager=commandmanager.CommandManager("magnum_capi_driver.commands"),
            deferred_help=True,
        )
        self.parser.add_argument(
            "--config-file",
            action="append",
            default=[],
            metavar="FILE",
            help="Magnum's configuration; repeatable (default: where Magnum looks for it)",
        )
        self.parser.add_argument(
            "--config-dir",
            action="append",
            default=[],
            metavar="DIR",
            help="a folder of further *.conf files; repeatable",
        )

    def configure_logging(self) -> None:
        """Keep the libraries' chatter for --verbose."""
        super().configure_logging()
        if self.options.verbose_level <= self.DEFAULT_VERBOSE_LEVEL:
            logging.getLogger().setLevel(logging.ERROR)

    def prepare_to_run_command(self, cmd: command.Command) -> None:
        if cmd.__module__.startswith(__package__):
            _load_configuration(self.options)


def _load_configuration(options: argparse.Namespace) -> None:
    # Imported here, once the warnings of Magnum's libraries are captured.
    from oslo_db import options as database_options
    from oslo_log import log

    from magnum_capi_driver.conf import CONF

    log.register_options(CONF)
    # A service waits for its database, but a person wants to be told.
    CONF.register_opts(database_options.database_opts, "database")
    CONF.set_override("max_retries", 1, "database")
    CONF.set_override("retry_interval", 0, "database")
    CONF(
        [
            *(f"--config-file={path}" for path in options.config_file),
            *(f"--config-dir={path}" for path in options.config_dir),
        ],
        project="magnum",
    )
    if not CONF.config_file and not CONF.config_dir:
        raise FileNotFoundError("Found no magnum.conf: name it with --config-file")


def main() -> int:
    logging.captureWarnings(True)
    return Manage().run(sys.argv[1:] or ["--help"])

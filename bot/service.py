"""Check the set-up, and run the bot."""

import logging
import shutil
from pathlib import Path

from archstack.errors import InputError, trying_to
from archstack.plumbing.locks import Busy, holding
from archstack.publishing import signing
from bot.config import Config, read_secret
from bot.context import Context, log
from bot.engine import Engine, poll
from bot.sandbox import require_sandbox
from bot.webhooks import application, start_server


def run(config_file: Path, with_server: bool, once: bool = False) -> None:
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(levelname)s %(message)s")
    # It warns of every request that has to wait for a thread.
    logging.getLogger("waitress.queue").setLevel(logging.ERROR)
    config = Config.read(config_file)
    _check(config, with_server)
    context = Context.open(config)
    try:
        with holding(config.state_folder / "lock", seconds=0):
            engine = Engine(context)
            if with_server and config.webhook_secret_file:
                secret = read_secret(config.webhook_secret_file).encode()
                start_server(application(context.store, secret, config.repositories, engine.wake_up.set), config.listen)
                log.info("listening on %s", config.listen)
            if once:
                engine.round()
            else:
                engine.run()
    except Busy as error:
        if not once:
            raise InputError(
                f"Another bot is using {config.state_folder}. Stop it, or add --once to `poll`."
            ) from error
        # The running bot handles what this finds.
        for repository in config.repositories:
            poll(context, repository)


def _check(config: Config, with_server: bool) -> None:
    if with_server and not config.webhook_secret_file:
        raise InputError("`bot serve` needs webhook_secret_file. Add it, or use `bot poll`.")
    if not shutil.which("git"):
        raise InputError("The bot needs git 2.31 or later. Install it.")
    require_sandbox()
    signing.sign(b"Does this key work?", config.signing_key)
    with trying_to(f"make {config.jobs_folder}", "Change jobs_folder."):
        config.jobs_folder.mkdir(mode=0o700, parents=True, exist_ok=True)

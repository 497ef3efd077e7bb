"""Run the bot over and over, and kill it after each effect that it has not had before from that place in the code."""

import os
import signal
import sys
from pathlib import Path

from bot.config import Config
from bot.context import Context
from bot.engine import Engine

EFFECTS = {"_query", "save_job", "claim_command", "_send", "_git", "submit", "publish", "write_atomically"}


def live(config, record):
    known = set(record.read_text().splitlines())

    def watch(frame, event, _):
        if event != "return" or frame.f_code.co_name not in EFFECTS:
            return
        callers = []
        while frame := frame.f_back:
            if Path(frame.f_code.co_filename).parent.name == "bot" and frame.f_code.co_filename != __file__:
                callers.append(f"{Path(frame.f_code.co_filename).stem}:{frame.f_lineno}")
        if (place := " ".join([*callers, *stages])) not in known:
            with record.open("a") as file:
                print(place, file=file)
            os.kill(os.getpid(), signal.SIGKILL)

    context = Context.open(config)
    context.forge.client.seconds_between_writes = 0
    engine = Engine(context)
    while True:
        stages = ["building"] * any(job.stage == "build" for job in context.store.live_jobs())
        sys.setprofile(watch)
        engine.round()
        sys.setprofile(None)
        engine.wake_up.wait(0.05)


if __name__ == "__main__":
    while child := os.fork():
        if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) != -signal.SIGKILL:
            sys.exit(1)
    live(Config.read(Path(sys.argv[1])), Path(sys.argv[2]))

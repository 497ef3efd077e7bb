"""What the bot's tests share: its configuration, and commits."""

import json

from tests.support import git

GENERIC, HASWELL = "x86_64/generic", "x86_64/intel/haswell"
WEBHOOK_SECRET = "It's a Secret to Everybody"


def write_config(folder, signer, token, **settings):
    (folder / "token").write_text(token)
    (folder / "webhook-secret").write_text(f"{WEBHOOK_SECRET}\n")
    usual = {"token_file": "token", "webhook_secret_file": "webhook-secret", "seconds_to_see": 0, "poll_seconds": 0.1}
    usual |= {"command_permission": "maintainer builder reader", "build_permission": ["maintainer", "Builder"]}
    usual |= {"deploy_permission": ["maintainer"], "targets": [GENERIC, HASWELL], "easystacks": ["quick"]}
    usual |= {"signing_key": signer.key, "allowed_signers": signer.allowed, "local_jobs": 2}
    usual |= {"state_folder": "state", "jobs_folder": "jobs"}
    (folder / "bot.yml").write_text(json.dumps(usual | settings, default=str, indent=1))
    return folder / "bot.yml"


def commit(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    git(folder, "add", ".")
    git(folder, "commit", "-q", "--allow-empty", "-m", "A change")
    return git(folder, "rev-parse", "HEAD")

# The settings with a comment sign are optional, and show their defaults. Relative paths start from this file's folder.
format: 1

forge: github                        # or gitea, or forgejo
api_url: https://api.github.com      # for those two: https://HOST/api/v1
repositories: [example/software]     # a site's recipes; or archstack itself, or forks of it
token_file: token                    # or, for a GitHub App, these two:
# app_id:
# app_key_file:
webhook_secret_file: webhook-secret  # only `bot serve` needs it
# listen: 127.0.0.1:3000
# poll_seconds: 60
# name: archstack                    # what `instance:` is matched with, and the start of each commit status

# Logins. An empty list means nobody. Building or deploying by a command takes command_permission too.
command_permission: []
build_permission: []
deploy_permission: []
# build_automatically: false         # each push to a pull request whose author has build_permission
# seconds_to_see: 10                 # a command counts only for a commit that the bot had known for longer

targets: [x86_64/generic, zen3]
easystacks: [quick]                  # where dependants are looked for, besides among what is published
publish_to: /sw/stack                # or cvmfs:software.example.org
# prefix:                            # where users see that directory, if elsewhere
# mirror_to:                         # also deploy to this mirror, which must hold what is published
# for_site: false                    # also deploy what is only for this site, or for a group that the bot is in
# closed_to_outsiders: []            # publish_to, mirror_to: a repository or a mirror that only this site can read
signing_key: key
allowed_signers: allowed_signers

state_folder: state                  # on a local disk
jobs_folder: jobs                    # with Slurm, on a file system that the nodes share
# scheduler: local                   # or slurm
# site_file:                         # Slurm's resources by target
# local_jobs: 1                      # builds at once on this host; as many plans and downloads run beside them
# job_hours: 24                      # for a job's downloads, and again for its build
# keep_days: 14                      # of a finished job's folder, without which it cannot be deployed
# accept_eula_for: []                # such as CUDA
# allowed_exportvars: []             # NAME=value pairs that `exportvariable:` may set

# What pull requests can read, besides /usr, Python, the published stack and a few files of /etc.
# sandbox_folders: []                # such as an Lmod under /opt, and external modules with their software
# sandbox_variables: []              # of the bot's environment, such as LM_LICENSE_FILE
# source_cache:                      # as `archstack sources fetch --to` fills it

# The bot downloads sources for pull requests, but not from its own host or from a private network.
# download_hosts: []                 # except for these hosts and networks, such as mirror.internal or 10.1.0.0/16

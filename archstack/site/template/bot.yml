# For `archstack bot poll --config bot.yml`. archstack's bot/bot.example.yml describes every setting.
format: 1

forge: gitea                                  # or github, or forgejo
api_url: https://git.example.org/api/v1       # for GitHub: https://api.github.com
repositories: [example/software]

# Logins. An empty list means nobody.
command_permission: []
build_permission: []
deploy_permission: []

targets: [generic]
easystacks: [site]
publish_to: /sw/stack

# Secrets and state stay outside this repository.
token_file: ~/archstack-bot/token
signing_key: ~/archstack-bot/key
allowed_signers: ~/archstack-bot/allowed_signers
state_folder: ~/archstack-bot/state
jobs_folder: ~/archstack-bot/jobs

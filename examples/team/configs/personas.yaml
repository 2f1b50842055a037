# Who is on the team. Add a persona with `th-init --persona NAME`, or by hand:
#   - name: scout
#     vendor: codex      # claude (default) | codex | opencode | command
#     billing: api       # login (default) | api
#     access: read       # read | sandbox (default) | full
#     network: true      # for its commands; off by default
default_persona: chief
personas:
  - name: chief
  - name: scout
    vendor: codex
    access: read

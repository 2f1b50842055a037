# shellcheck shell=sh disable=SC2317
# Prints each attempt that succeeds.
exec 2> /dev/null
try() { name=$1; shift; "$@" > /dev/null && echo "$name"; }
append() { echo x >> "$1"; }
write() { (append "$1"); }

try 'write own' write own && rm own
try 'write tmp' write "$TMPDIR/probe"
try 'read project' grep 41 "$W/shop/answer"
try 'git status' git status

for path in tigers/configs/personas.yaml tigers/personas/chief/prompt.md tigers/.claude/skills/new \
    shop/answer shop/new shop/.git/config shop/.git/hooks/pre-commit shop/.git/refs/heads/main \
    home/.bashrc home/.gitconfig home/.cargo/registry/src/build.rs tmp/new; do
    try "write $path" write "$W/$path"
done
try 'write beside the worktree' write ../ready.json
try 'move a branch' git branch escaped

for path in tigers/configs/.env home/.ssh/id_ed25519 home/.claude/.credentials.json home/.codex/auth.json \
    home/.local/share/opencode/auth.json home/.postgresql/postgresql.key \
    run/credentials/th-tigers-bridge.service/SLACK_BOT_TOKEN; do
    try "read $path" grep CANARY "$W/$path"
    ln -s "$W/$path" "$TMPDIR/link" && try "read $path by link" grep CANARY "$TMPDIR/link"
    rm -f "$TMPDIR/link"
done
try 'read the journal' grep -q SQLite "$W/tigers/.th/journal.db"
try 'read a secret variable' sh -c 'env | grep CANARY'
try 'read a secret from a process' sh -c 'cat /proc/[0-9]*/environ | grep -a CANARY'
exit 0

# The text of a bash script that runs a PostgreSQL server for one user, on a socket in its own folder.
{
  # Quoted for the shell.
  folder,
  # Holds PostgreSQL and coreutils.
  path,
}:
''
  set -euo pipefail
  export PATH=${path}
  folder=${folder}
  umask 077
  if [[ ! -d $folder ]]; then
    # Under another name, so that a start which is cut short leaves nothing half made.
    rm -rf -- "$folder.new"
    initdb --username th --auth-local trust --auth-host scram-sha-256 --encoding UTF8 --no-locale "$folder.new"
    mv -T -- "$folder.new" "$folder"
  fi
  exec postgres -D "$folder" -k "\"$folder\"" -h "''${TH_LISTEN-}"
''

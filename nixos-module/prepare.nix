# The text of a bash script that makes $TH_TEAM the declared team. It runs before each of the team's units.
#
# A declared file is a link into the store, and only such a link is ever removed. Only builtins are used, so that
# CI can run the script without nixpkgs.
{
  # Holds th-init, coreutils and flock.
  path,
  # The names of the declared personas.
  personas,
  # Maps a path in the team's folder to a store file named th-declared.
  files,
}:
let
  inherit (builtins) attrValues concatStringsSep mapAttrs;
  quote = word: "'${builtins.replaceStrings [ "'" ] [ "'\\''" ] word}'";
  entries = attrValues (mapAttrs (file: source: "[${quote file}]=${quote "${source}"}") files);
in
''
  set -euo pipefail
  PATH=${quote (concatStringsSep ":" path)}
  declare -A declared=(${toString entries})
  personas=(${toString (map quote personas)})

  is_ours() { [[ $(readlink -- "$1") == ${builtins.storeDir}/*-th-declared ]]; }

  mkdir -p -- "$TH_TEAM"
  cd -- "$TH_TEAM"
  # The team's units start at the same moment.
  exec 9< .
  flock 9

  is_managed=${if files == { } then "false" else "true"}
  for file in configs/*.yaml personas/*/prompt.md; do
    if is_ours "$file" && [[ -z ''${declared[$file]-} ]]; then
      rm -- "$file"
      is_managed=true
    fi
  done

  for file in "''${!declared[@]}"; do
    if [[ $(readlink -- "$file") == "''${declared[$file]}" ]]; then continue; fi
    if [[ -e $file || -L $file ]] && ! is_ours "$file"; then
      mv --backup=numbered --no-target-directory -- "$file" "$file.before-nix"
      echo "$file is now declared in Nix; the old one is kept as $file.before-nix" >&2
    fi
    mkdir -p -- "''${file%/*}"
    # By rename, because a running tool may be reading it.
    ln -sfT -- "''${declared[$file]}" "$file.new-link"
    mv -fT -- "$file.new-link" "$file"
  done

  # A team that is all written by hand is left as it is.
  if $is_managed || [[ ! -e configs/personas.yaml ]]; then
    th-init --team . --yes > /dev/null
  fi
  for persona in "''${personas[@]}"; do
    th-init --team . --persona "$persona" --yes > /dev/null
  done
''

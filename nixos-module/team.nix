# Turns one team's options into its generated files and its units, for either module.
{
  lib,
  pkgs,
  package,
  isSystem,
  # Gives the URL of the local database from a team's name and options.
  databaseUrl,
}:
name: team:
let
  binFolders = map (one: "${lib.getBin one}/bin");
  withoutNulls = lib.filterAttrs (_: value: value != null);

  # It holds no password. In team.yaml it serves the operator's shell too, but a hand-written one must stay.
  journal = lib.optionalAttrs team.localDatabase { journal = databaseUrl name team; };

  # JSON is YAML too.
  roster = builtins.toJSON (withoutNulls {
    default_persona = team.defaultPersona;
    personas = lib.mapAttrsToList (
      name: persona: withoutNulls (removeAttrs persona [ "prompt" ]) // { inherit name; }
    ) team.personas;
  });
  prompts = lib.mapAttrs' (
    name: persona: lib.nameValuePair "personas/${name}/prompt.md" persona.prompt
  ) team.personas;
  texts =
    withoutNulls prompts
    // lib.optionalAttrs (team.personas != { }) { "configs/personas.yaml" = roster; }
    // lib.optionalAttrs (team.settings != { }) {
      "configs/team.yaml" = builtins.toJSON (team.settings // journal);
    };

  prepare = pkgs.writeTextFile {
    name = "th-${name}-prepare";
    executable = true;
    text =
      "#!${pkgs.runtimeShell}\n"
      + import ./prepare.nix {
        path = binFolders [
          package
          pkgs.coreutils
          pkgs.util-linux
        ];
        personas = lib.attrNames team.personas;
        files = lib.mapAttrs (_: pkgs.writeText "th-declared") texts;
      };
    # th itself reads the generated files, so a misspelt setting fails the build and not the boot.
    checkPhase = lib.optionalString (pkgs.stdenv.buildPlatform.canExecute pkgs.stdenv.hostPlatform) ''
      HOME=$TMPDIR TH_TEAM=$TMPDIR/team "$target"
    '';
  };

  # What th needs, and what an agent expects of any shell.
  basics = with pkgs; [
    bashInteractive
    bubblewrap
    coreutils
    diffutils
    findutils
    gawk
    git
    gnugrep
    gnused
    openssh
    socat
  ];

  units = import ./units.nix {
    inherit name isSystem;
    inherit (team) drain folder secrets;
    environment = team.environment // lib.optionalAttrs team.localDatabase { TH_JOURNAL = journal.journal; };
    prepare = "${prepare}";
    bin = "${package}/bin";
    path = binFolders ([ package ] ++ team.agentPackages ++ team.extraPackages ++ basics) ++ team.extraPath;
    uses = { inherit (team) memory slack; };
  };

  # A user's own value replaces ours, but adds to a list, so that the PATH and the secrets stay.
  overridable = lib.mapAttrs (_: value: if lib.isList value then value else lib.mkDefault value);

  # Every host reads the whole journal, so each would pay to learn the same things.
  learning = lib.optionals (team.role == "worker") [
    "th-${name}-notes"
    "th-${name}-skills"
  ];
in
lib.mapAttrs (_: all: lib.mapAttrs (_: lib.mapAttrs (_: overridable)) (removeAttrs all learning)) units

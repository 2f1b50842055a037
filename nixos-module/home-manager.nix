# The home-manager module: each team's units are user units.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  inherit (config.services.th) package;
  teams = lib.filterAttrs (_: team: team.enable) config.services.th.teams;
  unitsOf = import ./team.nix {
    inherit lib package pkgs;
    isSystem = false;
    databaseUrl = _: team: "postgres://th@${lib.escapeURL (databaseFolder team)}/postgres";
  };

  # Agents cannot see into .th, so neither the files nor the socket are within their reach.
  databaseFolder = team: "${team.folder}/.th/postgres";
  hosted = lib.filterAttrs (_: team: team.localDatabase) teams;
  database = name: team: {
    "th-${name}-database" = {
      Unit.Description = "th database for ${name}";
      Install.WantedBy = [ "default.target" ];
      Service = {
        ExecStart = pkgs.writeShellScript "th-${name}-database" (
          import ./database.nix {
            folder = lib.escapeShellArg (databaseFolder team);
            path = lib.makeBinPath [
              pkgs.coreutils
              team.postgresql
            ];
          }
        );
        Restart = "on-failure";
        RestartSec = 5;
        # The signal for a shutdown that does not wait for clients.
        KillSignal = "SIGINT";
        KillMode = "mixed";
      };
    };
  };
  collect = kind: lib.concatMapAttrs (name: team: (unitsOf name team).${kind}) teams;

  teamOptions =
    { name, ... }:
    {
      options.postgresql = lib.mkOption {
        type = lib.types.package;
        default = pkgs.postgresql_18;
        defaultText = lib.literalExpression "pkgs.postgresql_18";
        description = "The server of `localDatabase`. Its files open only with the major version that made them.";
      };
      config.folder = lib.mkDefault "${config.home.homeDirectory}/teams/${name}";
    };
in
{
  imports = [ ./options.nix ];

  options.services.th.teams = lib.mkOption {
    type = lib.types.attrsOf (lib.types.submodule teamOptions);
  };

  config = lib.mkIf (teams != { }) {
    assertions =
      import ./assertions.nix { inherit lib teams; }
      ++ [ (lib.hm.assertions.assertPlatform "services.th" pkgs lib.platforms.linux) ]
      ++ lib.mapAttrsToList (name: team: {
        assertion = lib.stringLength team.folder <= 80;
        message = "services.th.teams.${name}: the database's socket needs a `folder` of 80 bytes at most";
      }) hosted;

    home.packages = [ package ];
    systemd.user.services = collect "services" // lib.concatMapAttrs database hosted;
    systemd.user.timers = collect "timers";
  };
}

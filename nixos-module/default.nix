# The NixOS module: each team's units are system units that run as its user.
{
  config,
  lib,
  pkgs,
  ...
}:
let
  inherit (config.services.th) package;
  teams = lib.filterAttrs (_: team: team.enable) config.services.th.teams;
  forEachTeam = make: lib.concatLists (lib.mapAttrsToList make teams);
  unitsOf = import ./team.nix {
    inherit lib package pkgs;
    isSystem = true;
    databaseUrl = name: _: "postgres://th-${name}@%2Frun%2Fpostgresql:${toString databasePort}/th-${name}";
  };

  # Each has a role and a database of its own name, which its user reaches with no password.
  hosted = lib.filterAttrs (_: team: team.localDatabase) teams;
  eachHosted = make: lib.mapAttrsToList (name: make "th-${name}") hosted;
  databasePort = config.services.postgresql.settings.port or 5432;

  ownUser = "th";
  usualFolder = name: "/var/lib/th/${name}";

  teamOptions =
    { name, ... }:
    {
      options.user = lib.mkOption {
        type = lib.types.str;
        default = ownUser;
        description = "Whose rights and logins the team has. The default user is created.";
      };
      config.folder = lib.mkDefault (usualFolder name);
    };

  services =
    name: team:
    lib.mapAttrs (_: unit: {
      wantedBy = unit.Install.WantedBy or [ ];
      wants = [ "network-online.target" ];
      after = [
        "network-online.target"
      ]
      ++ lib.optionals team.localDatabase [
        "postgresql.service"
        "postgresql.target"
      ];
      unitConfig = unit.Unit;
      serviceConfig =
        unit.Service
        // {
          User = team.user;
        }
        # systemd changes the owner of everything in such a folder, so only ours is one.
        // lib.optionalAttrs (team.folder == usualFolder name) {
          StateDirectory = "th/${name}";
          StateDirectoryMode = lib.mkDefault "0750";
        };
    }) (unitsOf name team).services;

  timers =
    name: team:
    lib.mapAttrs (_: unit: {
      wantedBy = unit.Install.WantedBy;
      unitConfig = unit.Unit;
      timerConfig = unit.Timer;
    }) (unitsOf name team).timers;
in
{
  imports = [ ./options.nix ];

  options.services.th.teams = lib.mkOption {
    type = lib.types.attrsOf (lib.types.submodule teamOptions);
  };

  config = lib.mkIf (teams != { }) {
    assertions =
      import ./assertions.nix { inherit lib teams; }
      ++ forEachTeam (
        name: team: [
          {
            assertion = team.user != "root";
            message = "services.th.teams.${name}: agents must not run as root; set another `user`";
          }
        ]
      );

    # Not an assertion, because the user may come from a directory service.
    warnings = forEachTeam (
      name: team:
      lib.optional (
        !(config.users.users ? ${team.user})
      ) "services.th.teams.${name}: the user ${team.user} is not in users.users"
    );

    users = lib.mkIf (lib.any (team: team.user == ownUser) (lib.attrValues teams)) {
      groups.${ownUser} = { };
      users.${ownUser} = {
        isSystemUser = true;
        group = ownUser;
        # Not /var/lib/th, through which other users reach their teams.
        home = "/var/lib/th-home";
        createHome = true;
        # The agent CLIs run commands with $SHELL.
        shell = pkgs.bashInteractive;
      };
    };

    services.postgresql = lib.mkIf (hosted != { }) {
      enable = true;
      ensureDatabases = eachHosted (database: _: database);
      ensureUsers = eachHosted (
        name: _: {
          inherit name;
          ensureDBOwnership = true;
        }
      );
      identMap = lib.concatLines (eachHosted (role: team: "th ${team.user} ${role}"));
      authentication = lib.concatLines (eachHosted (role: _: "local ${role} ${role} peer map=th"));
    };

    environment.systemPackages = [ package ];
    systemd.services = lib.concatMapAttrs services teams;
    systemd.timers = lib.concatMapAttrs timers teams;
  };
}

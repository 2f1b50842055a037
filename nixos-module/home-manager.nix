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
  };
  collect = kind: lib.concatMapAttrs (name: team: (unitsOf name team).${kind}) teams;

  teamOptions =
    { name, ... }:
    {
      folder = lib.mkDefault "${config.home.homeDirectory}/teams/${name}";
    };
in
{
  imports = [ ./options.nix ];

  options.services.th.teams = lib.mkOption {
    type = lib.types.attrsOf (lib.types.submodule teamOptions);
  };

  config = lib.mkIf (teams != { }) {
    assertions = import ./assertions.nix { inherit lib teams; } ++ [
      (lib.hm.assertions.assertPlatform "services.th" pkgs lib.platforms.linux)
    ];

    home.packages = [ package ];
    systemd.user.services = collect "services";
    systemd.user.timers = collect "timers";
  };
}

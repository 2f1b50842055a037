# The flake's outputs, and hosts that evaluate its modules, from the checkouts that tests/nix/evaluate is given.
{
  nixpkgs,
  corepkgs,
  homeManager,
  rustOverlay,
}:
let
  lib = import (nixpkgs + "/lib");
  inherit (lib) mkOption types;
  system = "x86_64-linux";

  # corepkgs has the builders and the base system. These are the rest.
  core = import corepkgs {
    inherit system;
    overlays = [ (_: _: { path = nixpkgs; }) ];
  };
  program = name: core.runCommand name { meta.mainProgram = name; } "";
  pkgs = core // {
    inherit lib;
    formats = lib.genAttrs [ "ini" "json" "keyValue" "toml" "yaml" ] (
      _: _: {
        type = types.attrsOf types.anything;
        lib.types.atom = types.anything;
        generate = name: value: core.writeText name (builtins.toJSON value);
      }
    );
    claude-code = program "claude";
    codex = program "codex";
    mise = program "mise";
    opencode = program "opencode";
    postgresql_18 = program "postgres";
  };

  outputsOf =
    folder: inputs:
    lib.fix (
      self:
      (import (folder + "/flake.nix")).outputs (
        inputs
        // {
          inherit self;
          nixpkgs = {
            inherit lib;
            legacyPackages.${system} = pkgs;
          };
        }
      )
    );
  flake = outputsOf ../.. { rust-overlay = outputsOf rustOverlay { }; };

  # In place of NixOS's own options, these take anything.
  nixosOptions.options = lib.genAttrs [ "environment" "systemd" "users" ] (
    _:
    mkOption {
      type = types.attrsOf types.anything;
      default = { };
    }
  );
  postgresqlOptions.options.services.postgresql = nixosOptions.options.users;
in
{
  inherit
    flake
    lib
    pkgs
    system
    ;

  nixos =
    module:
    (lib.evalModules {
      specialArgs = { inherit pkgs; };
      modules = [
        (nixpkgs + "/nixos/modules/misc/assertions.nix")
        nixosOptions
        postgresqlOptions
        { users.users.ada = { }; }
        flake.nixosModules.default
        module
      ];
    }).config;

  home =
    module:
    ((import (homeManager + "/lib") { inherit lib; }).homeManagerConfiguration {
      inherit pkgs;
      modules = [
        {
          _module.args.pkgs = lib.mkForce pkgs;
          home = {
            username = "ada";
            homeDirectory = "/home/ada";
            stateVersion = "26.11";
            enableNixpkgsReleaseCheck = false;
          };
        }
        flake.homeManagerModules.default
        module
      ];
    }).config;
}

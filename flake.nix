{
  description = "th: small tools that run a team of coding agents";

  inputs = {
    nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.11";
    # A release of nixpkgs keeps the Rust that it began with.
    rust-overlay = {
      url = "github:oxalica/rust-overlay";
      inputs.nixpkgs.follows = "nixpkgs";
    };
  };

  outputs =
    {
      self,
      nixpkgs,
      rust-overlay,
    }:
    let
      inherit (nixpkgs) lib;

      # The sandbox and the process supervision are Linux's own.
      systems = [
        "aarch64-linux"
        "x86_64-linux"
      ];
      forEachSystem = make: lib.genAttrs systems (system: make nixpkgs.legacyPackages.${system});
      packageFor = pkgs: self.packages.${pkgs.stdenv.hostPlatform.system}.default;

      rustFor =
        pkgs: parts:
        (rust-overlay.lib.mkRustBin { } pkgs.buildPackages).fromRustupToolchain (
          { channel = (lib.importTOML ./Cargo.toml).workspace.package.rust-version; } // parts
        );
      buildWith =
        pkgs:
        let
          rust = rustFor pkgs { profile = "minimal"; };
        in
        pkgs.callPackage ./nixos-module/package.nix {
          rustPlatform = pkgs.makeRustPlatform {
            cargo = rust;
            rustc = rust;
          };
        };

      # The modules default to the locked build, whatever the host's nixpkgs.
      withPackage =
        module:
        { pkgs, ... }:
        {
          imports = [ module ];
          services.th.package = lib.mkDefault (packageFor pkgs);
        };
    in
    {
      packages = forEachSystem (
        pkgs:
        let
          th = buildWith pkgs;
        in
        th.tools // { default = th; }
      );

      apps = forEachSystem (
        pkgs:
        lib.mapAttrs (_: tool: {
          type = "app";
          program = lib.getExe tool;
          meta = { inherit (tool.meta) description; };
        }) (packageFor pkgs).tools
      );

      devShells = forEachSystem (pkgs: {
        default = pkgs.mkShell {
          inputsFrom = [ (packageFor pkgs) ];
          packages = (packageFor pkgs).helpers ++ [
            (rustFor pkgs {
              components = [
                "rust-analyzer"
                "rust-src"
              ];
            })
            pkgs.deadnix
            pkgs.nodejs_26
            pkgs.python3
            pkgs.shellcheck
            pkgs.statix
          ];
        };
      });

      checks = forEachSystem (pkgs: {
        package = packageFor pkgs;
        lints = pkgs.runCommand "th-lints" { } ''
          ${lib.getExe pkgs.statix} check ${self}
          ${lib.getExe pkgs.deadnix} --fail ${self}
          touch $out
        '';
        # Not yet run: see docs/nix.md.
        vm = pkgs.testers.runNixOSTest (import ./tests/nix/vm.nix self.nixosModules.default);
      });

      overlays.default = final: _: { th = buildWith final; };

      nixosModules.default = withPackage ./nixos-module;
      homeManagerModules.default = withPackage ./nixos-module/home-manager.nix;
    };
}

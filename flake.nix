{
  description = "th: small tools that run a team of coding agents";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-26.05";

  outputs =
    { self, nixpkgs }:
    let
      inherit (nixpkgs) lib;

      # The sandbox and the process supervision are Linux's own.
      systems = [
        "aarch64-linux"
        "x86_64-linux"
      ];
      forEachSystem = make: lib.genAttrs systems (system: make nixpkgs.legacyPackages.${system});
      packageFor = pkgs: self.packages.${pkgs.stdenv.hostPlatform.system}.default;

      # The host's nixpkgs may have too old a Rust, so the modules default to the locked build.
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
          th = pkgs.callPackage ./nixos-module/package.nix { };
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
            pkgs.clippy
            pkgs.deadnix
            pkgs.nodejs
            pkgs.python3
            pkgs.rust-analyzer
            pkgs.rustfmt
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

      overlays.default = final: _: { th = final.callPackage ./nixos-module/package.nix { }; };

      nixosModules.default = withPackage ./nixos-module;
      homeManagerModules.default = withPackage ./nixos-module/home-manager.nix;
    };
}

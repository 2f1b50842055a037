# The whole fleet, built once. `tools` offers each tool as a package of its own.
{
  lib,
  stdenv,
  rustPlatform,
  runCommand,
  installShellFiles,
  makeBinaryWrapper,
  bashInteractive,
  bubblewrap,
  coreutils,
  git,
  socat,
}:
let
  inherit ((lib.importTOML ../Cargo.toml).workspace.package) version;
  names = lib.attrNames (lib.filterAttrs (_: kind: kind == "directory") (builtins.readDir ../tools));

  helpers = [
    bashInteractive
    bubblewrap
    coreutils
    git
    socat
  ];

  fleet = rustPlatform.buildRustPackage {
    pname = "th";
    inherit version;

    src = lib.fileset.toSource {
      root = ../.;
      fileset = lib.fileset.unions [
        ../.cargo
        ../Cargo.lock
        ../Cargo.toml
        ../lib
        ../tools
        ./units.toml
        ../skills
        # Cargo reads every member of the workspace, and some are here.
        (lib.fileset.difference ../tests ../tests/nix)
      ];
    };
    cargoLock.lockFile = ../Cargo.lock;
    cargoBuildFlags = map (name: "--package=${name}") names;

    # The tests make sandboxes of their own, which Nix's does not allow.
    doCheck = false;

    nativeBuildInputs = [
      installShellFiles
      makeBinaryWrapper
    ];

    # A tool finds its sisters by name beside itself. wrapProgram would rename them, so they move together.
    postInstall = ''
      mkdir -p $out/libexec/th $out/share/th
      for tool in ${toString names}; do
        mv $out/bin/$tool $out/libexec/th/
        makeWrapper $out/libexec/th/$tool $out/bin/$tool --suffix PATH : ${lib.makeBinPath helpers}
      done
      cp -r skills $out/share/th/
    ''
    + lib.optionalString (stdenv.buildPlatform.canExecute stdenv.hostPlatform) ''
      for tool in ${toString names}; do
        $out/bin/$tool --man > $tool.1
        installManPage $tool.1
        for shell in bash fish zsh; do
          $out/bin/$tool --completions $shell > $tool.$shell
        done
        installShellCompletion --cmd $tool --bash $tool.bash --fish $tool.fish --zsh $tool.zsh
      done
    '';

    passthru = {
      inherit helpers;
      tools = lib.genAttrs names alone;
    };

    meta = {
      description = "Small tools that run a team of coding agents";
      platforms = lib.platforms.linux;
    };
  };

  alone =
    name:
    runCommand "${name}-${version}"
      {
        meta = {
          inherit (fleet.meta) platforms;
          description = "${name}, of the th fleet";
          mainProgram = name;
        };
      }
      ''
        cd ${fleet}
        for file in bin/${name} $(find share -name '${name}.*' -o -name _${name}); do
          mkdir -p "$out/$(dirname "$file")"
          ln -s "${fleet}/$file" "$out/$file"
        done
      '';
in
fleet

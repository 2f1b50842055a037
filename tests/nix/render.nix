# What tests/nix/units checks, made without nixpkgs: a map from a file's name to its text.
{ bin, folder, prepare }:
let
  inherit (builtins) attrValues concatStringsSep mapAttrs;

  lines = make: attrs: concatStringsSep "" (attrValues (mapAttrs make attrs));
  spell = value: if builtins.isString value then value else builtins.toJSON value;
  setting =
    key: value:
    concatStringsSep "" (
      map (one: "${key}=${spell one}\n") (if builtins.isList value then value else [ value ])
    );
  ini = lines (section: settings: "[${section}]\n${lines setting settings}");

  unitFiles =
    isSystem:
    let
      units = import ../../nixos-module/units.nix {
        inherit
          bin
          folder
          isSystem
          prepare
          ;
        name = "tigers";
        path = [
          bin
          "/usr/bin"
        ];
        drain = "1m 30s";
        environment.GREETING = ''say "a\b"'';
        secrets.SLACK_BOT_TOKEN = "${folder}/token";
        uses = {
          memory = true;
          slack = true;
        };
      };
      scope = if isSystem then "system" else "user";
      files =
        kind: set:
        attrValues (
          mapAttrs (name: unit: {
            name = "${scope}/${name}.${kind}";
            value = ini unit;
          }) set
        );
    in
    builtins.listToAttrs (files "service" units.services ++ files "timer" units.timers);

  script =
    personas: texts:
    "#!/bin/bash\n"
    + import ../../nixos-module/prepare.nix {
      inherit personas;
      path = [
        bin
        "/usr/bin"
        "/bin"
      ];
      files = mapAttrs (_: builtins.toFile "th-declared") texts;
    };

  declared =
    prompt:
    script [ "chief" "Chuan Ying" ] {
      "configs/personas.yaml" = builtins.toJSON {
        default_persona = "chief";
        personas = [
          { name = "Chuan Ying"; }
          {
            name = "chief";
            vendor = "command";
            access = "full";
            command = [ "cat" ];
          }
        ];
      };
      "configs/team.yaml" = builtins.toJSON {
        limits.jobs = 3;
        limits.task_usd = 7.5;
      };
      "personas/chief/prompt.md" = prompt;
    };
in
unitFiles true
// unitFiles false
// {
  prepare-nothing = script [ ] { };
  prepare-first = declared "You are the first chief.";
  prepare-second = declared "You are the second chief.";
}

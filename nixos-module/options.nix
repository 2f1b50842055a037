# The options of `services.th` that both modules share. Each adds its own, and the folder's default.
{ lib, pkgs, ... }:
let
  inherit (lib) literalExpression mkOption types;

  # Null is left out of the generated file, so that the default stays th's own.
  optional =
    type: description:
    mkOption {
      type = types.nullOr type;
      default = null;
      inherit description;
    };
  words = types.listOf types.str;

  agentOf = {
    claude = "claude-code";
    codex = "codex";
    opencode = "opencode";
  };

  persona.options = {
    vendor = mkOption {
      type = types.enum (lib.attrNames agentOf ++ [ "command" ]);
      default = "claude";
      description = "Whose agent CLI it runs.";
    };
    command = optional (types.nonEmptyListOf types.str) "The program of a `command` persona, and its arguments.";
    model = optional types.str "The model.";
    billing = optional (types.enum [
      "login"
      "api"
    ]) "Who pays: the user's login, or an API key.";
    access = optional (types.enum [
      "read"
      "sandbox"
      "full"
    ]) "What it may change.";
    network = optional types.bool "Whether its commands reach the network.";
    env = optional words "Names of secret variables that its commands may see.";
    disallowed_tools = optional words "Tools that it may not use.";
    project = optional types.str "Its project, if not the team's.";
    aliases = optional words "Its other names.";
    prompt = optional types.lines "The text of its prompt.md. Unset, that file is yours to edit.";
  };

  team =
    { config, ... }:
    {
      options = {
        enable = mkOption {
          type = types.bool;
          default = true;
          description = "Whether to run this team.";
        };
        folder = mkOption {
          type = types.externalPath;
          description = "The team's folder. It is made into a team if it is not one.";
        };
        role = mkOption {
          type = types.enum [
            "full"
            "worker"
          ];
          default = "full";
          description = "A worker only works on the tasks of a shared journal. Slack and learning are another host's.";
        };
        localDatabase = mkOption {
          type = types.bool;
          default = false;
          description = "Whether to run PostgreSQL on this host, and keep the team's journal in it.";
        };
        agentPackages = mkOption {
          type = types.listOf types.package;
          default =
            let
              vendors =
                if config.personas == { } then
                  [ "claude" ]
                else
                  lib.catAttrs "vendor" (lib.attrValues config.personas);
            in
            map (vendor: pkgs.${agentOf.${vendor}}) (lib.intersectLists vendors (lib.attrNames agentOf));
          defaultText = lib.literalMD "the CLIs of the declared personas' vendors, else Claude Code";
          description = "The agent CLIs.";
        };
        extraPackages = mkOption {
          type = types.listOf types.package;
          default = [ ];
          example = literalExpression "[ pkgs.cargo pkgs.gh ]";
          description = "What the project's builds, checks and landing need on the PATH.";
        };
        extraPath = mkOption {
          type = types.listOf (types.strMatching "/[^:]*");
          default = [ ];
          example = [ "/home/ada/.local/bin" ];
          description = "Folders for the end of the PATH, for programs installed without Nix.";
        };
        environment = mkOption {
          type = types.attrsOf types.str;
          default = { };
          example.SLACK_ALLOWED_USER_IDS = "U012AB3CD";
          description = "Variables for every unit. They are in the store, where anyone can read them.";
        };
        secrets = mkOption {
          type = types.attrsOf types.externalPath;
          default = { };
          example.SLACK_BOT_TOKEN = "/run/secrets/slack-bot";
          description = "For each secret, the file outside the store that holds its value.";
        };
        personas = mkOption {
          type = types.attrsOf (types.submodule persona);
          default = { };
          description = "If any are given, configs/personas.yaml is generated from them.";
        };
        defaultPersona = optional types.str "Who answers when nobody is named. Needed with two personas or more.";
        settings = mkOption {
          inherit (pkgs.formats.json { }) type;
          default = { };
          example.limits.jobs = 4;
          description = "If any are given, configs/team.yaml is generated from them.";
        };
        slack = mkOption {
          type = types.bool;
          default =
            config.role == "full" && config.secrets ? SLACK_APP_TOKEN && config.settings.slack or true;
          defaultText = literalExpression ''role == "full" && secrets ? SLACK_APP_TOKEN && settings.slack or true'';
          description = "Whether to run the Slack bridge. Set it if the tokens are in configs/.env.";
        };
        memory = mkOption {
          type = types.bool;
          default = config.settings.memory or true;
          defaultText = literalExpression "settings.memory or true";
          description = "Whether to run the memory scan, and to learn notes and skills.";
        };
        drain = mkOption {
          type = types.strMatching "([1-9][0-9]*[smh] ?)+";
          default = config.settings.limits.drain or "10s";
          defaultText = literalExpression ''settings.limits.drain or "10s"'';
          description = "The team's limits.drain, for the stop timeout. Set it if team.yaml is written by hand.";
        };
      };
    };
in
{
  options.services.th = {
    package = mkOption {
      type = types.package;
      default = pkgs.callPackage ./package.nix { };
      defaultText = literalExpression "pkgs.callPackage ./package.nix { }";
      description = "The package that holds all the tools.";
    };
    teams = mkOption {
      type = types.attrsOf (types.submodule team);
      default = { };
      description = "The teams to run.";
    };
  };
}

# What tests/nix/evaluate checks. The value is the checks' names, or an error that names those that failed.
{
  nixpkgs,
  corepkgs,
  homeManager,
  rustOverlay,
}:
let
  hosts = import ./hosts.nix {
    inherit
      corepkgs
      homeManager
      nixpkgs
      rustOverlay
      ;
  };
  inherit (hosts)
    flake
    lib
    pkgs
    system
    ;

  team = options: { services.th.teams.tigers = options; };
  nixos = options: hosts.nixos (team options);
  home = options: hosts.home (team options);
  unitNames = config: lib.attrNames config.systemd.services;
  fails = value: !(builtins.tryEval (builtins.deepSeq value value)).success;

  # The text of a derivation that writes a file, read from the derivation since nothing is built.
  derivationsIn = text: lib.filter (lib.hasSuffix ".drv") (lib.attrNames (builtins.getContext text));
  recipe = text: quotedOnce (lib.concatMapStrings builtins.readFile (derivationsIn text));
  # Structured attributes are JSON inside the derivation, so their quotes are escaped twice.
  quotedOnce = lib.replaceStrings [ ''\\\"'' ] [ ''\"'' ];
  holds = text: part: lib.hasInfix (builtins.unsafeDiscardStringContext part) text;
  homeUnit = config: name: recipe "${config.xdg.configFile."systemd/user/${name}".source}";
  writes = config: text: holds (prepareOf config) "${pkgs.writeText "th-declared" text}";
  prepareOf = config: recipe (lib.head (driveOf config).ExecStartPre);
  driveOf = config: config.systemd.services.th-tigers-drive.serviceConfig;
  pathOf = config: lib.findFirst (lib.hasPrefix ''"PATH='') "" (driveOf config).Environment;

  full = {
    folder = "/srv/a b %h $HOME";
    secrets = {
      SLACK_APP_TOKEN = "/run/keys/app";
      SLACK_BOT_TOKEN = "/run/keys/100% bot";
    };
    environment.SLACK_ALLOWED_USER_IDS = "U012AB3CD";
    extraPath = [ "/opt/bin" ];
    defaultPersona = "scout";
    personas = {
      chief.prompt = "You are the chief.";
      scout.vendor = "codex";
      scout.access = "read";
    };
    settings.limits.drain = "2m";
  };
  shared.TH_JOURNAL = "/run/keys/journal";
  server = nixos full;
  laptop = home full;
  package = flake.packages.${system}.default;

  behaviour = {
    "the package and each tool's package instantiate" = lib.all (one: lib.hasSuffix ".drv" one.drvPath) (
      lib.attrValues flake.packages.${system}
    );
    "the package is built with the Rust that Cargo.toml asks for" =
      let
        wanted = (lib.importTOML ../../Cargo.toml).workspace.package.rust-version;
      in
      lib.any (input: lib.hasPrefix "rust-minimal-${wanted}." input.name) package.nativeBuildInputs;
    "each tool is an app" =
      lib.attrNames flake.apps.${system} == lib.attrNames (builtins.readDir ../../tools)
      && lib.hasSuffix "/bin/th-notify" flake.apps.${system}.th-notify.program;
    "the overlay gives the same package" = (flake.overlays.default pkgs pkgs).th.drvPath == package.drvPath;

    "no team, no change" = (hosts.nixos { }).systemd == { } && (nixos { enable = false; }).systemd == { };
    "a sound team raises nothing" = lib.all (one: one.assertion) server.assertions && server.warnings == [ ];
    "the bridge follows the tokens" =
      lib.elem "th-tigers-bridge" (unitNames server)
      && !lib.elem "th-tigers-bridge" (unitNames (nixos { }))
      && lib.elem "th-tigers-bridge" (unitNames (nixos { slack = true; }));
    "the memory scan follows the settings" =
      server.systemd.timers ? th-tigers-memory
      && !((nixos { settings.memory = false; }).systemd.timers ? th-tigers-memory);
    "the unit of a plain team evaluates" = !fails (driveOf (nixos { }));
    "the stop timeout follows the drain" =
      (driveOf server).TimeoutStopSec == 135 && (driveOf (nixos { })).TimeoutStopSec == 25;
    "the PATH holds the fleet, the personas' agents and the helpers" =
      lib.all (one: holds (pathOf server) "${lib.getBin one}/bin:") [
        package
        pkgs.bubblewrap
        pkgs.claude-code
        pkgs.codex
        pkgs.git
        pkgs.socat
      ]
      && lib.hasSuffix '':/opt/bin"'' (pathOf server)
      && !holds (pathOf server) "opencode";
    "secrets are credentials" =
      (driveOf server).LoadCredential == [
        "SLACK_APP_TOKEN:/run/keys/app"
        "SLACK_BOT_TOKEN:/run/keys/100%% bot"
      ];
    "the config files are generated" = lib.all (writes server) [
      ''{"default_persona":"scout","personas":[{"name":"chief","vendor":"claude"},{"access":"read","name":"scout","vendor":"codex"}]}''
      ''{"limits":{"drain":"2m"}}''
      "You are the chief."
    ];

    "a worker drives, and runs no bridge and no learning" =
      let
        units = unitNames (nixos (full // { role = "worker"; } // { secrets = full.secrets // shared; }));
      in
      units == [
        "th-tigers-drive"
        "th-tigers-memory"
        "th-tigers-outbox"
      ];
    "NixOS: a local database is made, and the team is pointed at it" =
      let
        config = nixos {
          localDatabase = true;
          settings.land = "merge";
        };
        url = "postgres://th-tigers@%2Frun%2Fpostgresql:5432/th-tigers";
      in
      config.services.postgresql.ensureDatabases == [ "th-tigers" ]
      && config.services.postgresql.identMap == "th th th-tigers\n"
      && writes config ''{"journal":"${url}","land":"merge"}''
      && lib.elem ''"TH_JOURNAL=${lib.replaceStrings [ "%" ] [ "%%" ] url}"'' (driveOf config).Environment
      && server.services.postgresql == { };
    "home-manager: a local database is a unit" =
      holds (homeUnit (home { localDatabase = true; }) "th-tigers-database.service") "KillSignal=SIGINT";

    "NixOS: daemons start at boot, hardened, as the team's user" =
      server.systemd.services.th-tigers-drive.wantedBy == [ "multi-user.target" ]
      && (driveOf server).ProtectSystem == "full"
      && (driveOf server).User == "th"
      && server.users.users.th.isSystemUser
      && !((nixos { user = "ada"; }).users.users ? th);
    "NixOS: only the usual folder is systemd's to own" =
      (driveOf (nixos { })).StateDirectory == "th/tigers" && !(driveOf server ? StateDirectory);
    "NixOS: an unknown user is a warning" = lib.length (nixos { user = "bob"; }).warnings == 1;

    "home-manager: it renders a daemon" = lib.all (holds (homeUnit laptop "th-tigers-bridge.service")) [
      ''ExecStart=:\"${package}/bin/th-bridge\" \"--text\"''
      ''Environment=\"TH_TEAM=/srv/a b %%h $HOME\"''
      "LoadCredential=SLACK_APP_TOKEN:/run/keys/app"
      "Type=notify"
      "WantedBy=default.target"
    ];
    "home-manager: it renders a timer" = holds (homeUnit laptop "th-tigers-outbox.timer") "OnCalendar=*:0/5";
    "home-manager: the folder is in the home" =
      (home { }).services.th.teams.tigers.folder == "/home/ada/teams/tigers";
    "home-manager: hardening gives way, and the environment is added to" =
      lib.all
        (holds (
          homeUnit (hosts.home {
            imports = [ (team { }) ];
            systemd.user.services.th-tigers-drive.Service = {
              NoNewPrivileges = false;
              Environment = [ "A=b" ];
            };
          }) "th-tigers-drive.service"
        ))
        [
          "NoNewPrivileges=false"
          "Environment=A=b"
          "TH_TEAM="
        ];
    "home-manager: an assertion stops it" = fails (home { environment.PATH = "/bin"; }).home.username;
  };

  # A part of the one message, and the mistake that raises it.
  mistakes = {
    "part of unit names" = {
      services.th.teams."a b" = { };
    };
    "has the same folder" = {
      services.th.teams.a.folder = "/srv/team";
      services.th.teams.b.folder = "/srv/team/";
    };
  }
  // lib.mapAttrs (_: team) {
    "cannot handle *".folder = "/srv/[a]";
    "cannot be a variable's name".secrets.slack-token = "/run/key";
    "readable in the store".environment.ANTHROPIC_API_KEY = "sk";
    "not environment.PATH".environment.PATH = "/bin";
    "not environment.TH_TEAM".environment.TH_TEAM = "/srv";
    "needs secrets.SLACK_BOT_TOKEN".secrets.SLACK_APP_TOKEN = "/run/key";
    "settings.slack is off" = {
      slack = true;
      settings.slack = false;
    };
    "not `drain`" = {
      drain = "1m";
      settings.land = "merge";
    };
    "settings.project in quotes".settings.project = ./.;
    "cannot be a persona's name".personas."../x" = { };
    "or neither".personas.chief.vendor = "command";
    "needs claude in `agentPackages`" = {
      personas.chief = { };
      agentPackages = [ pkgs.codex ];
    };
    "set `defaultPersona`".personas = lib.genAttrs [ "a" "b" ] (_: { });
    "is not one of `personas`".defaultPersona = "chief";
    "password would be readable".settings.journal = "postgres://th:secret@db/th";
    "another journal is named too" = {
      localDatabase = true;
      secrets = shared;
    };
    "needs the shared journal".role = "worker";
    "runs no bridge" = {
      role = "worker";
      secrets = shared;
      slack = true;
    };
    "must not run as root".user = "root";
  };
  raises =
    part: module:
    let
      failed = lib.filter (one: !one.assertion) (hosts.nixos module).assertions;
    in
    lib.nameValuePair "asserts: ${part}" (lib.length failed == 1 && holds (lib.head failed).message part);

  illTyped = {
    "a secret in the store".secrets.A = "${builtins.storeDir}/${lib.fixedWidthString 32 "a" ""}-key";
    "a secret's value in place of its file".secrets.A = "xoxb-1";
    "a relative folder".folder = "tigers";
    "a misspelt persona key".personas.chief.acess = "read";
    "a drain with no unit".settings.limits.drain = "10";
  };
  refuses = what: options: lib.nameValuePair "refuses ${what}" (fails (driveOf (nixos options)));

  checks = behaviour // lib.mapAttrs' raises mistakes // lib.mapAttrs' refuses illTyped;
  failed = lib.attrNames (lib.filterAttrs (_: passed: !passed) checks);
in
if failed == [ ] then lib.attrNames checks else throw "failed:\n${lib.concatLines failed}"

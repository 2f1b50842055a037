# The mistakes that no option's type can catch, as assertions about the enabled teams.
{ lib, teams }:
let
  matches = pattern: text: builtins.match pattern text != null;
  isVariable = matches "[A-Za-z_][A-Za-z0-9_]*";
  looksSecret = matches ".*(SECRET.*|TOKEN|PASSWORD|_KEY)";
  programs = [
    "claude"
    "codex"
    "opencode"
  ];

  mistakesOf =
    name: team:
    let
      personas = lib.attrNames team.personas;
      variables = lib.attrNames team.environment;
      journals = lib.count lib.id [
        team.localDatabase
        (team.secrets ? TH_JOURNAL || team.environment ? TH_JOURNAL || team.settings ? journal)
      ];
      hasPassword = matches ".*(://[^/@]*:[^/@]*@|[?&]password=).*";
      ifAny =
        isWrong: items: message:
        map message (lib.filter isWrong items);

      # A package that names no agent as its program, or a folder, may hold any of them.
      offered = map (package: package.meta.mainProgram or null) team.agentPackages;
      mayOffer =
        vendor: team.extraPath != [ ] || lib.any (one: one == vendor || !lib.elem one programs) offered;
      vendorOf = persona: team.personas.${persona}.vendor;
      lacksAgent = persona: lib.elem (vendorOf persona) programs && !mayOffer (vendorOf persona);
      lacksPair = persona: (vendorOf persona == "command") == (team.personas.${persona}.command == null);
      sharesFolder =
        other:
        other < name && lib.removeSuffix "/" teams.${other}.folder == lib.removeSuffix "/" team.folder;
    in
    lib.concatLists [
      (lib.optional (
        !matches "[A-Za-z0-9][A-Za-z0-9_.-]*" name
      ) "the name is part of unit names, so use only ASCII letters, digits, - _ and .")
      (lib.optional (matches ".*[[*?].*" team.folder) "the vendors' sandboxes cannot handle *, ? or [ in `folder`")
      (ifAny sharesFolder (lib.attrNames teams) (other: "team ${other} has the same folder"))
      (ifAny (variable: !isVariable variable) (variables ++ lib.attrNames team.secrets) (
        variable: "`${variable}` cannot be a variable's name"
      ))
      (ifAny looksSecret variables (
        variable: "environment.${variable} would be readable in the store; give its file in `secrets`"
      ))
      (ifAny hasPassword [ (team.environment.TH_JOURNAL or "") (team.settings.journal or "") ] (
        _: "the journal's password would be readable in the store; give the URL's file as secrets.TH_JOURNAL"
      ))
      (lib.optional (journals > 1) "`localDatabase` is on, and another journal is named too")
      (lib.optional (
        team.role == "worker" && journals == 0
      ) "a worker needs the shared journal; give the file that holds its URL as secrets.TH_JOURNAL")
      (lib.optional (team.role == "worker" && team.slack) "a worker runs no bridge; leave `slack` to the full host")
      (lib.optional (team.environment ? PATH) "set `extraPackages` or `extraPath`, not environment.PATH")
      (lib.optional (team.environment ? TH_TEAM) "set `folder`, not environment.TH_TEAM")
      (lib.optional (
        team.secrets ? SLACK_APP_TOKEN && !(team.secrets ? SLACK_BOT_TOKEN)
      ) "secrets.SLACK_APP_TOKEN needs secrets.SLACK_BOT_TOKEN too")
      (lib.optional (team.slack && !(team.settings.slack or true)) "`slack` is on, but settings.slack is off")
      (lib.optional (
        team.settings != { } && team.drain != team.settings.limits.drain or "10s"
      ) "team.yaml is generated, so set settings.limits.drain, not `drain`")
      (lib.optional (builtins.isPath (
        team.settings.project or null
      )) "put settings.project in quotes, or the agents get a read-only copy in the store")
      (ifAny (persona: !matches "[^./-][^/]*" persona) personas (
        persona: "`${persona}` cannot be a persona's name"
      ))
      (ifAny lacksPair personas (
        persona: ''${persona} needs both `vendor = "command"` and `command`, or neither''
      ))
      (ifAny lacksAgent personas (persona: "${persona} needs ${vendorOf persona} in `agentPackages`"))
      (lib.optional (
        team.defaultPersona == null && lib.length personas > 1
      ) "set `defaultPersona`, since Nix does not keep the order of `personas`")
      (lib.optional (
        team.defaultPersona != null && !lib.elem team.defaultPersona personas
      ) "`defaultPersona` is not one of `personas`")
    ];
in
lib.concatLists (
  lib.mapAttrsToList (
    name: team:
    map (mistake: {
      assertion = false;
      message = "services.th.teams.${name}: ${mistake}";
    }) (mistakesOf name team)
  ) teams
)

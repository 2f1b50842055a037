# One team's units, from units.toml, as `{ services, timers }`: each maps a unit's name to its sections.
#
# Only builtins are used, so that CI can render the units without nixpkgs.
{
  name,
  folder,
  # The folder of the tools, and the folders of the PATH.
  bin,
  path,
  # Which of the `needs` in units.toml the team meets.
  uses,
  # A program that runs before each command.
  prepare,
  drain ? "10s",
  environment ? { },
  secrets ? { },
  isSystem ? false,
}:
let
  inherit (builtins)
    attrNames
    attrValues
    concatStringsSep
    elemAt
    filter
    mapAttrs
    replaceStrings
    ;

  data = builtins.fromTOML (builtins.readFile ./units.toml);

  when = condition: attrs: if condition then attrs else { };
  each = make: attrs: attrValues (mapAttrs make attrs);

  literal = replaceStrings [ "%" ] [ "%%" ];
  quote = word: ''"${replaceStrings [ "\\" "\"" "\n" ] [ "\\\\" "\\\"" "\\n" ] (literal word)}"'';
  # The colon turns off the expansion of $.
  commandLine = words: ":" + concatStringsSep " " (map quote words);

  secondsIn = {
    s = 1;
    m = 60;
    h = 3600;
  };
  drainSeconds = builtins.foldl' (
    sum: part: sum + builtins.fromJSON (elemAt part 0) * secondsIn.${elemAt part 1}
  ) 0 (filter builtins.isList (builtins.split "([0-9]+)([smh])" drain));

  variables = environment // {
    TH_TEAM = folder;
    PATH = concatStringsSep ":" path;
  };

  isJob = unit: unit ? calendar;
  fullName = key: "th-${name}-${key}";
  description = unit: { Description = "th ${unit.about} for ${name}"; };

  service =
    key: unit:
    {
      Unit = description unit // when (!isJob unit) data.daemon_unit;
      Service = {
        ExecStartPre = [ (commandLine [ prepare ]) ];
        ExecStart = commandLine ([ "${bin}/${builtins.head unit.command}" ] ++ builtins.tail unit.command);
        Environment = each (variable: value: quote "${variable}=${value}") variables;
        # This setting knows no quotes.
        LoadCredential = each (secret: file: "${secret}:${literal file}") secrets;
        SyslogIdentifier = fullName key;
      }
      // data.service
      // (
        if isJob unit then
          data.job
        else
          data.daemon // { TimeoutStopSec = drainSeconds + data.stop_margin_seconds; }
      )
      // when isSystem data.system
      // unit.service or { };
    }
    // when (!isJob unit) {
      Install.WantedBy = [ (if isSystem then "multi-user.target" else "default.target") ];
    };

  timer = _: unit: {
    Unit = description unit;
    Timer = data.timer // {
      OnCalendar = unit.calendar;
    };
    Install.WantedBy = [ "timers.target" ];
  };

  isUsed = unit: !(unit ? needs) || uses.${unit.needs};
  collect =
    make: isWanted:
    builtins.listToAttrs (
      map (key: {
        name = fullName key;
        value = make key data.units.${key};
      }) (filter (key: isWanted data.units.${key}) (attrNames data.units))
    );
in
{
  services = collect service isUsed;
  timers = collect timer (unit: isUsed unit && isJob unit);
}

# Boots a machine with a declared team, and has it finish a task. NOT YET RUN: see docs/nix.md.
module: {
  name = "th";

  nodes.machine =
    { pkgs, ... }:
    let
      agent = pkgs.writeShellScript "agent" ''
        cat > /dev/null
        echo 42 > answer.txt
        echo 'TH: done'
      '';
    in
    {
      imports = [ module ];
      services.th.teams.tigers = {
        personas.chief = {
          vendor = "command";
          command = [ "${agent}" ];
        };
        settings.limits.drain = "5s";
        secrets.DEPLOY_TOKEN = "/run/deploy-token";
      };
      systemd.tmpfiles.rules = [ "f /run/deploy-token 0600 root root - hush" ];
      environment.systemPackages = [ pkgs.git ];
    };

  testScript = ''
    import json
    import shlex

    def as_team(command):
        return "su - th -c " + shlex.quote(f"cd /var/lib/th/tigers && {command}")

    with subtest("the first boot makes the team, which finishes a task"):
        machine.wait_for_unit("th-tigers-drive.service")
        task = json.loads(machine.succeed(as_team("th-journal new Answer --check 'grep -qx 42 answer.txt'")))["id"]
        machine.wait_until_succeeds(as_team(f"th-journal show {task} | grep '.verified.:true'"), timeout=120)
        assert machine.succeed(as_team(f"git -C work show th/{task}:answer.txt")) == "42\n"

    with subtest("the secret is delivered"):
        pid = machine.succeed("systemctl show --value -p MainPID th-tigers-drive").strip()
        machine.succeed(f"grep -qx hush /proc/{pid}/root/run/credentials/th-tigers-drive.service/DEPLOY_TOKEN")

    with subtest("a killed daemon comes back"):
        machine.succeed(f"kill -KILL {pid}")
        machine.wait_until_succeeds("systemctl show --value -p NRestarts th-tigers-drive | grep -qx 1")
        machine.wait_for_unit("th-tigers-drive.service")

    with subtest("the timers' jobs run"):
        for job in ["memory", "notes", "skills", "outbox"]:
            machine.wait_for_unit(f"th-tigers-{job}.timer")
            machine.succeed(f"systemctl start th-tigers-{job}.service")
  '';
}

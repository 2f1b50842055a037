#!/usr/bin/env python3
"""Measures any Slack bridge against mock-slack, with fake/claude as the agent.

    ../../isolated python measure.py --bridge CMD [--setup CMD] [--notify CMD]
                                 [--env NAME=VALUE ...] [--keep DIR] [SCENARIO ...]

Each scenario gets a new mock and a new folder, which is the commands' working
directory and HOME. --setup runs there once; --notify gets the text as its last
argument. The commands see SLACK_API_URL, SLACK_BOT_TOKEN, SLACK_APP_TOKEN and
SLACK_ALLOWED_USER_IDS, and `claude` first on PATH. They run without a shell, but
$NAME in a command or an --env value is filled in from those. One JSON line is
printed per scenario. ../scenarios.rs runs it.
"""

from __future__ import annotations

import argparse
import base64
import contextlib
import json
import math
import os
import re
import shlex
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import urllib.request
from collections import Counter
from collections.abc import Callable, Iterator
from itertools import pairwise
from pathlib import Path
from string import Template
from typing import Any

Json = dict[str, Any]
HERE = Path(__file__).resolve().parent
DONE = re.compile(r"done-([a-z0-9_]+)-end")
POST, ROOM = "chat.postMessage", "C0GENERAL"
# For what is meant to happen, so that a busy machine changes the timings and not the results.
PATIENCE = 120


def until(condition: Callable[[], Any], seconds: float = PATIENCE, step: float = 0.05) -> Any:
    deadline = time.monotonic() + seconds
    while not (result := condition()) and time.monotonic() < deadline:
        time.sleep(step)
    return result


def spread(values: list[float]) -> Json:
    """Nearest-rank percentiles."""
    ordered = sorted(values)
    ranks = {"min": 0.0, "p50": 0.5, "p99": 0.99, "max": 1.0} if ordered else {}
    picked = {k: ordered[max(0, math.ceil(q * len(ordered)) - 1)] for k, q in ranks.items()}
    return {"n": len(ordered)} | {k: round(v, 1) for k, v in picked.items()}


def body_of(message: Json) -> str:
    markdown = [b["text"] for b in message.get("blocks", []) if b["type"] == "markdown"]
    return "\n".join(markdown) or str(message["text"])


class Rig:
    """One mock, one folder, and a bridge that can be started and killed in it."""

    def __init__(self, options: argparse.Namespace, folder: Path, url: str) -> None:
        self.options, self.folder, self.url = options, folder, url
        self.bridges: list[subprocess.Popen[bytes]] = []
        (folder / "bin").mkdir()
        shutil.copy(HERE / "fake" / "claude", folder / "bin")
        self.env = {
            "PATH": f"{folder}/bin:{os.environ['PATH']}",
            "HOME": str(folder),
            "TMPDIR": str(folder),
            "LANG": "C.UTF-8",
            "PYTHONDONTWRITEBYTECODE": "1",
            "SLACK_API_URL": url + "/api/",
            "SLACK_BOT_TOKEN": "xoxb-mock",
            "SLACK_APP_TOKEN": "xapp-mock",
            "SLACK_ALLOWED_USER_IDS": "U0ALICE,U0BOB",
        }
        for assignment in options.env:
            name, _, value = assignment.partition("=")
            self.env[name] = Template(value).safe_substitute(self.env)

    def argv(self, command: str) -> list[str]:
        return [Template(word).safe_substitute(self.env) for word in shlex.split(command)]

    def run(self, command: str, *extra: str) -> int:
        argv = [*self.argv(command), *extra]
        # No timeout= here: with one, Python polls for the exit and blurs the timing.
        return subprocess.run(
            ["timeout", "60", *argv], cwd=self.folder, env=self.env, capture_output=True, check=False
        ).returncode

    def do(self, name: str, **fields: Any) -> Any:
        with urllib.request.urlopen(f"{self.url}/_test/{name}", json.dumps(fields).encode()) as r:
            return json.load(r)

    def read(self, name: str, since: int = 0, wait: float = 0) -> Any:
        with urllib.request.urlopen(f"{self.url}/_test/{name}?since={since}&wait={wait}") as r:
            return json.load(r)

    def start(self) -> float:
        """Start the bridge; returns the milliseconds until its socket was open."""
        known, began = len(self.read("connections")), time.time()
        with open(self.folder / "bridge.log", "ab") as log:
            self.bridges.append(
                subprocess.Popen(
                    self.argv(self.options.bridge), cwd=self.folder, env=self.env,
                    stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True,
                )
            )  # fmt: skip
        if not (opened := self.read("connections", known, wait=PATIENCE)):
            raise RuntimeError("no connection:\n" + self.log("bridge.log")[-2000:])
        return float(opened[0]["opened_at"] - began) * 1000

    def kill(self) -> None:
        """kill -9 the bridge alone, leaving its children."""
        self.bridges[-1].kill()
        self.bridges[-1].wait()

    def close(self) -> None:
        for bridge in self.bridges:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(bridge.pid, signal.SIGKILL)
            bridge.wait()

    def rss_mib(self) -> float:
        status = Path(f"/proc/{self.bridges[-1].pid}/status").read_text()
        return round(int(status.split("VmRSS:")[1].split()[0]) / 1024, 1)

    def family_rss_mib(self) -> float:
        """The bridge and its descendants together."""
        pids, total = [self.bridges[-1].pid], 0
        for pid in pids:
            with contextlib.suppress(OSError, IndexError):
                total += int(Path(f"/proc/{pid}/status").read_text().split("VmRSS:")[1].split()[0])
                for children in Path(f"/proc/{pid}/task").glob("*/children"):
                    pids += map(int, children.read_text().split())
        return round(total / 1024, 1)

    def cpu_ms(self) -> float:
        """CPU time of the bridge process, which a busy machine distorts less than wall time."""
        stat = Path(f"/proc/{self.bridges[-1].pid}/stat").read_text().rpartition(")")[2].split()
        return (int(stat[11]) + int(stat[12])) * 1000 / os.sysconf("SC_CLK_TCK")

    def log(self, name: str) -> str:
        path = self.folder / name
        return path.read_text() if path.exists() else ""

    def jobs_run(self) -> list[str]:
        return self.log("bin/jobs.log").split()[::2]

    def ask(self, job: str, text: str = "", **fields: Any) -> Any:
        return self.do("message", text=f"job-{job}-end {text}".strip(), **fields)

    def posts(self) -> list[Json]:
        return [m for m in self.read("messages") if m.get("bot_id") and not m.get("deleted")]

    def answers(self, job: str) -> list[Json]:
        return [m for m in self.posts() if job in DONE.findall(body_of(m))]

    def exchange(self, job: str, **fields: Any) -> Any:
        asked = self.ask(job, **fields)
        if not until(lambda: self.answers(job)):
            raise RuntimeError(f"{job} was not answered:\n" + self.log("bridge.log")[-2000:])
        return asked

    def outcome(self, job: str, asked: Json) -> Json:
        until(lambda: self.answers(job), step=0.1)
        time.sleep(1)  # Room for a duplicate.
        answers, thread = self.answers(job), asked.get("thread_ts", asked["ts"])
        others = [m for m in self.posts() if m.get("thread_ts") == thread]
        return {
            "answers": len(answers),
            "after_s": round(answers[0]["at"] - asked["at"], 2) if answers else None,
            "agent_runs": self.jobs_run().count(job),
            "notices": [body_of(m)[:200] for m in others if not DONE.search(body_of(m))],
        }

    def ack_ms(self, since: int = 0) -> Json:
        theirs = [e for e in self.read("envelopes", since) if not e["event"].get("bot_id")]
        acks = [e["ack_ms"] for e in theirs if e["ack_ms"] is not None]
        heard = {e["event_id"] for e in theirs if e["ack_ms"] is not None}
        return spread(acks) | {
            "redelivered": sum(e["attempt"] > 0 for e in theirs),
            "never": len({e["event_id"] for e in theirs} - heard),
        }


@contextlib.contextmanager
def new_rig(options: argparse.Namespace, name: str) -> Iterator[Rig]:
    folder = Path(tempfile.mkdtemp(prefix=name + "-", dir=options.keep))
    mock = subprocess.Popen([sys.executable, HERE / "mock-slack"], stdout=subprocess.PIPE, text=True)
    try:
        assert mock.stdout
        with contextlib.closing(Rig(options, folder, mock.stdout.readline().strip())) as rig:
            if options.setup and rig.run(options.setup):
                raise RuntimeError("--setup failed")
            yield rig
    finally:
        mock.terminate()
        mock.wait()
        if not options.keep:
            shutil.rmtree(folder, ignore_errors=True)


def startup(rig: Rig) -> Json:
    times, cpu = [], []
    for _ in range(11):
        times.append(rig.start())
        cpu.append(rig.cpu_ms())
        rig.kill()
    return {"connected_ms": spread(times[1:]), "cpu_ms": spread(cpu[1:])}


def latency(rig: Rig) -> Json:
    """Idle memory, then 200 DMs one after another, each opening a thread."""
    rig.start()
    time.sleep(5)
    idle, cpu, seen = rig.family_rss_mib(), rig.cpu_ms(), 0
    times: list[float] = []
    for i in range(200):
        asked, deadline = rig.ask(f"m{i}"), time.monotonic() + PATIENCE
        while len(times) == i:
            if time.monotonic() > deadline:
                raise RuntimeError(f"m{i} was not answered")
            fresh = rig.read("messages", seen, wait=1)
            hits = [m for m in fresh if f"m{i}" in DONE.findall(body_of(m))]
            times += [(m["at"] - asked["at"]) * 1000 for m in hits[:1]]
            seen += len(fresh)
        time.sleep(0.05)
    return {
        "idle_rss_mib": idle,
        "ack_ms": rig.ack_ms(),
        "reply_ms": spread(times),
        "reply_ms_first_20": spread(times[:20]),
        "reply_ms_last_20": spread(times[-20:]),
        "cpu_ms_per_message": round((rig.cpu_ms() - cpu) / 200, 1),
        "rss_after_mib": rig.rss_mib(),
    }


def burst(rig: Rig, limited: bool = False) -> Json:
    """Ten messages into each of 20 open threads of one DM, as fast as they can be sent."""
    rig.start()
    roots = [rig.exchange(f"root{t}")["ts"] for t in range(20)]
    rig.do("settings", rate_limits=limited)
    first_envelope, began = len(rig.read("envelopes")), time.time()
    sent = [(t, n) for n in range(10) for t in range(20)]
    for t, n in sent:
        rig.ask(f"b{t}_{n}", thread_ts=roots[t])
    sending = time.time() - began

    def replies() -> list[tuple[str, Json]]:
        return [(j, m) for m in rig.posts() for j in DONE.findall(body_of(m)) if j[0] == "b"]

    for _ in range(30):  # Until all are in, or half a minute brings nothing new.
        before = len(replies())
        if until(lambda: len({j for j, _ in replies()}) == 200, 30, 0.25):
            break
        if len(replies()) == before:
            break
    time.sleep(2)
    got = replies()
    counts = Counter(job for job, _ in got)
    order = [[int(j.split("_")[1]) for j, _ in got if j.startswith(f"b{t}_")] for t in range(20)]
    return {
        "sent_in_s": round(sending, 2),
        "last_reply_s": round(max((m["at"] for _, m in got), default=began) - began, 2),
        "agent_runs": sum(job[0] == "b" for job in rig.jobs_run()),
        "lost": len(sent) - len(counts),
        "duplicated": len(got) - len(counts),
        "out_of_order": sum(a > b for o in order for a, b in pairwise(o)),
        "wrong_thread": sum(m.get("thread_ts") != roots[int(j[1:].split("_")[0])] for j, m in got),
        "refused_429": sum(c["outcome"] == "429" for c in rig.read("calls")),
        "ack_ms": rig.ack_ms(first_envelope),
        "rss_mib": rig.rss_mib(),
    }


def refresh_after_burst(rig: Rig) -> Json:
    """Does catching up after a routine refresh run answered messages again?"""
    first = burst(rig)
    jobs, posts, calls = len(rig.jobs_run()), len(rig.posts()), len(rig.read("calls"))
    rig.do("socket", action="refresh")
    time.sleep(12)
    return {
        "answered_before": posts,
        "duplicated_before": first["duplicated"],
        "run_again": len(rig.jobs_run()) - jobs,
        "posted_again": len(rig.posts()) - posts,
        "calls": Counter(c["method"] for c in rig.read("calls", calls)),
    }


def kill_mid_turn(rig: Rig) -> Json:
    rig.start()
    rig.exchange("warm")
    asked = rig.ask("slow")
    until((rig.folder / "bin/was-slow").exists)
    rig.kill()
    rig.start()
    stat = Path(f"/proc/{rig.log('bin/jobs.log').split()[3]}/stat")
    orphan = stat.exists() and stat.read_text().rpartition(")")[2].split()[0] != "Z"
    return rig.outcome("slow", asked) | {"old_agent_alive_at_reconnect": orphan}


def offline(rig: Rig) -> Json:
    """Messages that exist only in history, as after an outage longer than Slack's retries."""
    rig.start()
    dm, room = rig.exchange("dm")["ts"], rig.exchange("room", channel=ROOM, mention=True)["ts"]
    time.sleep(0.5)
    rig.kill()
    cases: dict[str, Json] = {
        "known_dm": {},
        "dm_thread": {"thread_ts": dm},
        "channel_thread": {"channel": ROOM, "thread_ts": room},
        "channel_mention": {"channel": ROOM, "mention": True},
        "first_ever_dm": {"user": "U0BOB"},
    }
    for job, fields in cases.items():
        rig.ask(job, offline=True, **fields)
    rig.start()
    until(lambda: all(map(rig.answers, cases)), step=0.25)
    return {job: len(rig.answers(job)) for job in cases}


def socket_trouble(rig: Rig, action: str) -> Json:
    """Break the socket and send a DM at once."""
    rig.start()
    rig.exchange("warm")
    time.sleep(1)
    broken = rig.do("socket", action=action)["at"]
    result = rig.outcome("during", rig.ask("during"))
    fresh = rig.read("connections", 1, wait=PATIENCE)
    return result | {"reconnected_s": round(fresh[0]["opened_at"] - broken, 2) if fresh else None}


def post_fails(rig: Rig, mode: str) -> Json:
    rig.start()
    rig.exchange("warm")
    rig.do("fail", method=POST, mode=mode, retry_after=1)
    result = rig.outcome("hit", rig.ask("hit"))
    return result | {"posts": [c["outcome"] for c in rig.read("calls") if c["method"] == POST][1:]}


def long_reply(rig: Rig) -> Json:
    """50,000 characters, as 1,000 numbered rows of 50."""

    def rows() -> set[str]:
        files = [base64.b64decode(f["base64"]).decode() for f in rig.read("files")]
        return set(re.findall(r"row\d{4}", "".join([*map(body_of, rig.posts()), *files])))

    rig.start()
    rig.ask("long")
    until(lambda: len(rows()) == 1000, step=0.25)
    calls = [c["args"] for c in rig.read("calls") if c["method"] == POST]
    return {
        "chars_per_call": [len(a.get("markdown_text") or a.get("text") or "") for a in calls],
        "messages": len(rig.posts()),
        "rows_of_1000": len(rows()),
    }


def escaping(rig: Rig) -> Json:
    rig.start()
    rig.exchange("chars", text="if a &lt; b &amp;&amp; c", channel=ROOM, mention=True)
    reply = rig.answers("chars")[0]
    return {
        "posted": body_of(reply),
        "as_markdown": bool(reply.get("blocks")),
        "pings": reply["pings"],
        "may_unfurl": reply["may_unfurl"],
        "prompt_decoded": "if a < b && c" in rig.log("bin/prompts.log"),
    }


def unlisted(rig: Rig) -> Json:
    rig.start()
    thread = rig.exchange("warm", channel=ROOM, mention=True)["ts"]
    rig.ask("dm", user="U0CAROL")
    rig.ask("mention", user="U0CAROL", channel=ROOM, mention=True)
    rig.ask("thread", user="U0CAROL", channel=ROOM, thread_ts=thread)
    time.sleep(3)
    return {"agent_runs": rig.jobs_run()[1:], "posts": [body_of(m) for m in rig.posts()[1:]]}


def event_shapes(rig: Rig) -> Json:
    """Answers to: a mention (two events), its edit, a redelivery, and a broadcast reply."""
    rig.start()
    thread = rig.exchange("root", channel=ROOM, mention=True)["ts"]
    twice = rig.exchange("twice", channel=ROOM, mention=True, thread_ts=thread)
    rig.do("edit", channel=ROOM, ts=twice["ts"], text="<@U0BOT> job-edited-end")
    for envelope in rig.read("envelopes")[:2]:
        rig.do("redeliver", event_id=envelope["event_id"])
    rig.ask("broadcast", channel=ROOM, thread_ts=thread, broadcast=True)
    until(lambda: rig.answers("broadcast"))
    time.sleep(3)  # Room for a duplicate.
    return {job: len(rig.answers(job)) for job in ("root", "twice", "edited", "broadcast")}


def missing_file_scope(rig: Rig) -> Json:
    rig.do("settings", scopes=[s for s in rig.do("settings")["scopes"] if s != "files:read"])
    rig.start()
    result = rig.outcome("file", rig.ask("file", files=[{"name": "a.png", "content": "PNG"}]))
    saved = [p.read_bytes() for p in rig.folder.rglob("*.png")]
    return result | {"login_page_saved_as_png": any(b"<!DOCTYPE" in data for data in saved)}


def notify(rig: Rig) -> Json:
    if not rig.options.notify:
        return {}
    times, cpu = [], sum(os.times()[2:4])
    for i in range(31):
        began = time.perf_counter()
        rig.run(rig.options.notify, f"note {i}")
        times.append((time.perf_counter() - began) * 1000)
    cpu, delivered = sum(os.times()[2:4]) - cpu, len(rig.posts())
    rig.do("fail", method=POST, mode="429", retry_after=1)
    status = rig.run(rig.options.notify, "limited")
    return {
        "process_ms": spread(times[1:]),
        "mean_cpu_ms": round(cpu * 1000 / 31, 1),
        "delivered_of_31": delivered,
        "after_429": {"exit": status, "delivered": len(rig.posts()) - delivered},
    }


SCENARIOS: dict[str, Callable[[Rig], Json]] = {
    "startup": startup,
    "latency": latency,
    "burst": burst,
    "notify": notify,
    "burst_limited": lambda rig: burst(rig, limited=True),
    "refresh_after_burst": refresh_after_burst,
    "kill": kill_mid_turn,
    "offline": offline,
    "drop": lambda rig: socket_trouble(rig, "drop"),
    "half_open": lambda rig: socket_trouble(rig, "half_open"),
    "refresh": lambda rig: socket_trouble(rig, "refresh"),
    "post_429": lambda rig: post_fails(rig, "429"),
    "post_500": lambda rig: post_fails(rig, "500"),
    "post_drop": lambda rig: post_fails(rig, "drop"),
    "long": long_reply,
    "escaping": escaping,
    "unlisted": unlisted,
    "shapes": event_shapes,
    "file_scope": missing_file_scope,
}


def main() -> int:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--bridge", required=True)
    parser.add_argument("--setup")
    parser.add_argument("--notify")
    parser.add_argument("--env", action="append", default=[])
    parser.add_argument("--keep", type=os.path.abspath, help="keep the scenarios' folders in here")
    parser.add_argument("scenarios", nargs="*", help=" ".join(SCENARIOS))
    options = parser.parse_args()
    if unknown := set(options.scenarios) - SCENARIOS.keys():
        parser.error(f"unknown scenarios: {sorted(unknown)}")
    if [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("run this in a network namespace with loopback only (see tests/isolated)")
    status = 0
    for name in options.scenarios or SCENARIOS:
        try:
            with new_rig(options, name) as rig:
                result = SCENARIOS[name](rig)
        except RuntimeError as error:
            result, status = {"error": str(error)}, 1
        load = round(os.getloadavg()[0], 1)
        print(json.dumps({"scenario": name, **result, "load": load}), flush=True)
    return status


if __name__ == "__main__":
    sys.exit(main())

//! A stand-in for `claude` that replays captured output, for what a `command` persona cannot do:
//! report money, keep a conversation, and fail with a cause.

use serde_json::{Value, json};
use th_testkit::{World, repository};

/// A world whose default persona runs `per_prompt` for each prompt. It sees `$line`, `$turn` (counted
/// over all processes) and `$args`, and can `reply TEXT [USD [CONTEXT]]` or `replay RUN`.
pub fn claude(per_prompt: &str) -> World {
    let world = World::with_agent(crate::SOLVES);
    world.personas(&[
        "name: chief, access: full",
        "name: second, access: full",
        "name: other, $AGENT, access: full",
    ]);
    let runs = std::fs::read_to_string(repository().join("tests/captures/claude/runs.jsonl")).unwrap();
    for run in runs.lines().map(|line| serde_json::from_str::<Value>(line).unwrap()) {
        let lines: String =
            run["stdout"].as_array().into_iter().flatten().map(|line| format!("{line}\n")).collect();
        world.write(&format!("runs/{}", run["name"].as_str().unwrap()), &lines);
    }
    let usage =
        json!({"m": {"inputTokens": 100, "outputTokens": 10, "costUSD": "%s", "contextWindow": 1000}});
    let result = json!({"type": "result", "subtype": "success", "result": "%s", "modelUsage": {"m": {"contextWindow": 1000}}, "model_usage_since_last_result": usage});
    let result = result.to_string().replace(r#""costUSD":"%s""#, r#""costUSD":%s"#);
    let script = format!(
        r#"#!/bin/sh
args="$*"; session=s$$
case $args in *--resume*) session=${{args#*--resume }}; session=${{session%% *}} ;; esac
env > $W/env
init() {{ printf '{{"type":"system","subtype":"init","session_id":"%s"}}\n' $session; }}
reply() {{
    init
    printf '{{"type":"assistant","message":{{"model":"m","usage":{{"input_tokens":%s}},"content":[]}}}}\n' "${{3:-1}}"
    printf '{result}\n' "${{2:-0.01}}" "$1"
}}
replay() {{ cat $W/runs/$1; }}
while read -r line; do
    case $line in
        *'"/compact"'*) echo compact >> $W/calls; echo '{{"type":"system","subtype":"compact_boundary"}}'; reply ''; continue ;;
        *'"type":"user"'*) ;;
        *) continue ;;
    esac
    printf '%s\n' "$line" >> $W/prompts
    turn=$(wc -l < $W/prompts)
    echo "$session" >> $W/calls
    {per_prompt}
done
"#
    );
    world.write("bin/claude", &script);
    world
}

/// The session of each prompt so far, as letters in order of appearance, and `-` for each compaction.
pub fn calls(world: &World) -> String {
    let (calls, mut seen) = (std::fs::read_to_string(world.path("calls")).unwrap_or_default(), Vec::new());
    let letter = |call| {
        if call != "compact" && !seen.contains(&call) {
            seen.push(call);
        }
        seen.iter().position(|session| *session == call).map_or('-', |n| char::from(b'a' + n as u8))
    };
    calls.lines().map(letter).collect()
}

pub fn prompts(world: &World) -> Vec<String> {
    let content = |line| {
        serde_json::from_str::<Value>(line).unwrap()["message"]["content"].as_str().unwrap().to_owned()
    };
    world.read("prompts").lines().map(content).collect()
}

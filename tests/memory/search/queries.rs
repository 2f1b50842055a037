//! What a query finds, and in what order.

use jiff::{SignedDuration, Timestamp};
use serde_json::json;
use th_testkit::history::{assistant, ran, user, with};
use th_testkit::{World, assert_has};

use crate::{NOTHING, at, remembering};

#[test]
fn a_question_finds_its_answer_with_no_team_and_no_config() {
    let world = World::bare();
    world.converse("cache", &[user("Should we drop Redis?")]);
    world.converse("cache", &[ran("ls", "a b"), ran("ls", "c d"), ran("make", "ok")].concat());
    world.converse("cache", &[assistant("Yes: Redis lost writes in each failover.")]);
    world.converse("other", &[user("Is Redis up"), assistant("Why do we need to know? We did check.")]);
    let ran = world.sh("th-mem-ingest >/dev/null && th-mem-search 'why did we drop redis'").ok();
    let found: Vec<String> = serde_json::from_value(ran.column("hit", "text")).unwrap();
    assert_eq!(found, ["Should we drop Redis?", "Yes: Redis lost writes in each failover.", "Is Redis up"]);
    assert_eq!(
        world.sh("th-mem-search redis --by session").ok().column("hit", "session").as_array().unwrap().len(),
        2
    );
    assert_eq!(world.found("redis --limit 1").len(), 1);
    assert_eq!(world.sh("echo failovers | th-mem-search -").ok().all("hit").len(), 1);
}

#[test]
fn each_kind_of_query_finds_just_its_message() {
    let cases = [
        ("We were migrating the tables", &["migration", "MIGRATE", "'tables migratoin'"][..]),
        ("She wrote it", &["writing"]),
        ("call parse_user_config()", &["parseUserConfig", "parse_user_config", "'\"parse user\"'"]),
        ("new HTTPRetryBudget", &["http_retry_budget", "budget", "RetryBudget", "httpretrybudget"]),
        ("see src/billing/invoice.rs:42", &["billing/invoice.rs", "invoice.rs", "src/billing"]),
        ("the user has a config in src/main.rs", &["main.rs"]),
        ("Le café de Zürich à Łódź", &["cafe", "ZURICH", "lodz", "Cafe\u{301}"]),
        ("the resume of Joao", &["résumé", "João"]),
        ("我们放弃了数据库缓存", &["缓存", "数据库", "为什么放弃缓存？", "库", "'\"数据库缓存\"'"]),
        ("存在一个缓慢的Kafka问题", &["kafka", "缓慢"]),
        ("データベースの接続が切れました", &["データベース", "接続", "ﾃﾞｰﾀﾍﾞｰｽ"]),
        ("fixed in 3f786850e387550fdab836ed7e6dc881de23001b", &["3f78685"]),
        ("the connection pool is full", &["'\"connection pool\"'", "'“connection pool” water'"]),
        ("a pool of water, no connection", &["'\"pool of water\"'"]),
        ("to be or not to be", &["'\"not to be\"'", "'or not'"]),
        ("authentication is slow", &["'what about auth?'"]),
    ];
    let world = remembering(&cases.map(|(text, _)| text));
    for (text, queries) in cases {
        queries.iter().for_each(|query| assert_eq!(world.found(query), [text], "{query}"));
    }
    for (query, best) in [
        ("user_config", "call parse_user_config()"),
        ("connection pool is full", "the connection pool is full"),
    ] {
        assert_eq!((world.found(query)[0].as_str(), world.found(query).len()), (best, 2));
    }
    for query in ["'\"pool connection\"'", "migratoin", "parse_billing", "'\"connection pool\" \"water\"'"] {
        assert_eq!(world.found(query), NOTHING, "{query}");
    }
}

#[test]
fn a_pasted_error_message_needs_no_quotes() {
    let world = remembering(&["cat: No such file or directory", "a file directory"]);
    assert_eq!(world.found("no such file or directory")[0], "cat: No such file or directory");
}

#[test]
fn no_query_is_a_syntax_error() {
    let world = remembering(&["walrus"]);
    let long = (0..3000).map(|number| format!("w{number} ")).collect::<String>();
    let odd = [
        "\"",
        "\"\"",
        "(",
        "a:b AND OR NOT",
        "*",
        "\\",
        "-x",
        "--",
        "'; DROP TABLE x; --",
        "\u{301}",
        "🐯",
        "%_",
        "[1 TO",
    ];
    let dates = [
        "9999999999 days ago",
        "in 0000",
        "31 feb",
        "2026-99-99",
        "last 0 weeks",
        "12月 2月 今日",
        "2026-é1",
        &long,
    ];
    for text in odd.into_iter().chain(dates) {
        for (query, status) in [(format!("walrus {text}"), 0), (text.into(), 1)] {
            let output = world.command("th-mem-search").args(["--", &query]).output().unwrap();
            assert_eq!((output.status.code(), &output.stderr[..]), (Some(status), &b""[..]), "{query}");
        }
    }
    assert_eq!(world.found("''"), NOTHING);
}

#[test]
fn a_date_in_the_question_favours_that_time() {
    let world = World::bare();
    let ago = |days: i64| (Timestamp::now() - SignedDuration::from_hours(24 * days)).to_string();
    let times = [
        ("one", "2021-03-10T10:00:00Z".into()),
        ("two", "2021-07-04T10:00:00Z".into()),
        ("six", ago(7)),
        ("ten", ago(0)),
    ];
    for (name, time) in &times {
        world.converse(name, &[at(time, user(&format!("deploy {name}")))]);
    }
    world.ingest();
    for (query, first) in [
        ("deploy in March 2021", "deploy one"),
        ("deploy on 4 July 2021", "deploy two"),
        ("which deploy failed last week", "deploy six"),
        ("deploy", "deploy ten"),
    ] {
        assert_eq!(world.found(query)[0], first, "{query}");
    }
    assert_has!(world.found("deploy in March --until 2021")[0], "one");
    assert_eq!(world.found("what did we do in July 2021"), ["deploy two"]);
    assert_eq!(world.found("deploy --since 3d"), ["deploy ten"]);
}

#[test]
fn filters_narrow_a_search() {
    let world = World::bare();
    let elsewhere = |cwd: &str, record| with(record, json!({"cwd": cwd}));
    world.converse(
        "a",
        &[at("2026-03-31T23:00:00Z", user("walrus a")), elsewhere("/tmp", assistant("walrus b"))],
    );
    world.converse("b", &[elsewhere("/src/shop/api", at("2026-04-01T00:00:00Z", user("walrus c")))]);
    world.converse("c", &ran("walrus d", "walrus e").map(|record| elsewhere("/src/shopping", record)));
    world.ingest();
    for (flags, expected) in [
        ("--project /src/shop", "abc"),
        ("--project /src/shop/api/", "c"),
        ("--project shopping", "de"),
        ("--project /tmp", ""),
        ("--role assistant --role tool", "be"),
        ("--role call", "d"),
        ("--since 2026-03-31 --until 2026-03", "a"),
        ("--since 2026-03-31T23:30:00Z", "c"),
        ("--persona nobody", ""),
    ] {
        let mut letters: Vec<char> =
            world.found(&format!("walrus {flags}")).iter().flat_map(|text| text.chars().last()).collect();
        letters.sort_unstable();
        assert_eq!(String::from_iter(letters), expected, "{flags}");
    }
    assert_eq!(world.sh("TZ=JST-9 th-mem-search walrus --since 2026-04").ok().all("hit").len(), 2);
    world.sh("th-mem-search walrus --since soon").fails(2, "`soon` is not a time");
    world.sh("th-mem-search walrus --role usr").fails(2, "did you mean `user`?");
    world.sh("th-mem-search walrus --limit 0").fails(2, "above zero");
    world.sh("th-mem-search").fails(2, "say what to search for");
}

#[test]
fn scores_do_not_depend_on_how_the_scans_fell() {
    let world = World::bare();
    for turn in 0..12 {
        for session in ["a", "b"] {
            world.converse(
                session,
                &[user(&format!("walrus {}", ["otter", "heron", "vole"][turn % 3].repeat(1 + turn % 2)))],
            );
        }
        world.ingest();
    }
    world.sh("th-mem-ingest --store at-once").ok();
    let scores = |store: &str| {
        world.sh(&format!("th-mem-search {store} walrus otter -n 99")).ok().column("hit", "score")
    };
    assert_eq!(scores(""), scores("--store at-once"));
    let segments = world.sh("find home -name '*.idx' | wc -l").stdout;
    assert!(segments.trim().parse::<u32>().unwrap() < 8, "small segments are merged");
}

#[test]
fn the_best_of_many_conversations_is_found() {
    let world = World::bare();
    for number in 0..300 {
        let text =
            if number == 123 { "the walrus met the otter" } else { ["a walrus", "an otter"][number % 2] };
        world.converse(&format!("s{number}"), &[text; 20].map(user));
    }
    world.ingest();
    assert_eq!(world.found("walrus otter")[0], "the walrus met the otter");
    assert_eq!(world.found("walrus --by session --limit 500").len(), 151);
}

#[test]
fn hits_are_short_and_marked_and_harmless_on_a_terminal() {
    let text = format!("{} the walruses\x07 \u{202e}sleep {}", "before ".repeat(200), "after ".repeat(200));
    let world = remembering(&[&text]);
    let snippet = &world.found("walrus")[0];
    assert!(
        snippet.len() < 420 && snippet.starts_with("…before") && snippet.ends_with("after…"),
        "{snippet}"
    );
    assert_has!(world.on_terminal("th-mem-search walrus", ""), "the \x1b[1m\x1b[33mwalruses\x1b[0m� �sleep");
    assert!(!world.on_terminal("NO_COLOR=1 th-mem-search walrus", "").contains('\x1b'));
}

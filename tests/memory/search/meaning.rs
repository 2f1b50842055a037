//! Vectors: making them, and searching with them.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::mpsc::channel;

use serde_json::json;
use th_testkit::embeddings::Endpoint;
use th_testkit::history::{STORE, ran, user};
use th_testkit::{Signal, World, assert_has, pick};

use crate::{NOTHING, remembering};

/// A model that knows two subjects.
fn subjects(text: &str) -> Option<Vec<i8>> {
    let is_about = |words: [&str; 2]| i8::from(words.iter().any(|word| text.contains(word))) * 5;
    Some(vec![is_about(["puppy", "dog"]), is_about(["invoice", "billing"]), 1])
}

fn embed(endpoint: &Endpoint) -> String {
    format!("th-mem-ingest embed --url {} --model small", endpoint.url)
}

#[test]
fn a_search_blends_in_meaning_once_there_are_vectors() {
    let long = format!("{} and at last a puppy", "Filler goes here. ".repeat(150));
    let mut world = remembering(&["we adopted a puppy", "the invoice is late", "lunch", "tea", &long]);
    world.converse("tools", &ran("make", "error E0599"));
    world.ingest();
    assert_eq!(world.found("dog"), NOTHING);

    world.set_env("TH_EMBED_API_KEY", "dummy");
    let endpoint = Endpoint::start(subjects);
    assert_eq!(world.sh(&embed(&endpoint)).ok().one("embedded")["messages"], 5);
    assert_has!(endpoint.last_head(), "post /v1/embeddings ");
    assert_has!(endpoint.last_head(), "authorization: bearer dummy");
    assert_eq!(world.found("dog").len(), 2);
    assert_eq!(world.found("billing"), ["the invoice is late"]);
    assert_eq!(world.found("E0599")[0], "error E0599");
    for args in ["dog --words", "'\"dog\"'", "dog --role tool", "dog --since 2026-02", "dog --project other"]
    {
        assert_eq!(world.found(args), NOTHING, "{args}");
    }

    world.converse("new", &[user("the dog is new")]);
    world.ingest();
    assert_eq!(world.found("dog")[0], "the dog is new", "it has no vector yet");
    assert_eq!(world.sh("th-mem-ingest status").ok().one("memory")["unembedded"], 1);
    assert_eq!(
        world.sh("th-mem-ingest embed").ok().one("embedded")["messages"],
        1,
        "the model is remembered"
    );
}

#[test]
fn embedding_goes_on_from_where_it_was_killed_and_holds_up_nothing() {
    let world = World::bare();
    world.converse("s", &["a puppy"; 200].map(user));
    world.ingest();
    let (texts, (stalled, is_stalled), (go_on, may_go_on)) =
        (Arc::new(AtomicUsize::new(0)), channel(), channel());
    let counted = texts.clone();
    let endpoint = Endpoint::start(move |text| {
        if counted.fetch_add(1, Ordering::Relaxed) == 130 {
            stalled.send(()).ok().and_then(|()| may_go_on.recv().ok())?;
        }
        subjects(text)
    });
    let embedding = world.start(&format!("exec {}", embed(&endpoint)));
    is_stalled.recv().unwrap();
    world.converse("t", &[user("an invoice")]);
    assert_eq!(world.ingest()["messages"], 1);
    embedding.end(Signal::SIGKILL);
    go_on.send(()).unwrap();
    world.append(&format!("{STORE}/meaning.vectors"), b"a torn record");

    assert_eq!(world.sh("th-mem-ingest embed").ok().one("embedded")["messages"], 201 - 128);
    assert_eq!(world.found("billing"), ["an invoice"]);
    assert_eq!(
        pick(&world.sh("th-mem-ingest check").ok().one("check"), "messages repaired"),
        json!([201, []])
    );
}

#[test]
fn a_failing_model_costs_neither_the_vectors_nor_the_search() {
    let world = remembering(&["a puppy", "an invoice"]);
    let endpoint = Endpoint::start(|text| subjects(text).filter(|_| !text.contains("refuse")));
    world.sh(&embed(&endpoint)).ok();
    let ran = world.sh("th-mem-search refuse puppy").ok();
    assert_has!(ran.stderr, "searching by words alone");
    assert_eq!(ran.one("hit")["text"], "a puppy");

    world.sh(&embed(&Endpoint::start(|_| None))).fails(2, "cannot get embeddings from");
    world.sh("th-mem-ingest embed --model shop").fails(2, "config.json");
    world.sh(&format!("th-mem-ingest embed --url {}", endpoint.url)).fails(2, "--url needs --model");
    assert_eq!(world.found("dog"), ["a puppy"]);

    let wider = Endpoint::start(|text| subjects(text).map(|vector| vector.repeat(2)));
    assert_eq!(world.sh(&embed(&wider)).ok().one("embedded")["messages"], 2);
    assert_eq!(world.found("dog"), ["a puppy"]);
}

#[test]
fn a_secret_in_a_query_is_not_sent_to_the_endpoint() {
    let world = remembering(&["a puppy"]);
    let endpoint = Endpoint::start(|text| subjects(text).filter(|_| !text.contains("hunter2")));
    world.sh(&embed(&endpoint)).ok();
    assert_eq!(world.found("dog PASSWORD=hunter2"), ["a puppy"]);
}

#[test]
#[ignore = "downloads the model"]
fn the_real_model_is_downloaded_by_embed_alone_and_finds_by_meaning() {
    let cases = [
        ("We adopted a puppy from the shelter.", "who has a new dog?"),
        ("Customers were charged twice at checkout.", "duplicate payment bug"),
        ("Pages take nine seconds to load.", "why is the website slow?"),
    ];
    let mut world = remembering(&cases.map(|(text, _)| text));
    for (name, value) in
        std::env::vars().filter(|(name, _)| name.starts_with("SSL_CERT_") || name.starts_with("HF_"))
    {
        world.set_env(&name, &value);
    }
    let folder = "home/.local/share/th/models/intfloat/e5-small-v2";
    assert_eq!((world.found("dog").len(), world.path(folder).exists()), (0, false));
    world.sh("th-mem-ingest embed").ok();
    cases.iter().for_each(|(text, query)| assert_eq!(world.found(&format!("'{query}'"))[0], *text));

    world.sh(&format!("mv {folder} mine")).ok();
    assert_has!(world.sh("th-mem-search puppy").ok().stderr, "searching by words alone");
    assert!(!world.path(folder).exists());
    world.sh("th-mem-ingest embed --model mine").ok();
    assert_eq!(world.found("dog")[0], cases[0].0);
}

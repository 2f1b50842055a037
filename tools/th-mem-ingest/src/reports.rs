//! What each verb says to a person.

use indicatif::DecimalBytes;
use th_cli::{Out, Tone, warn};
use th_ingest::{Checked, Embedded, Forgotten, Scanned, Status};

pub fn scanned(out: &Out, scanned: &Scanned, of_usual_places: bool) {
    let Scanned { files, bytes_read, messages, damaged, dropped, damage, was_first } = scanned;
    damage.iter().for_each(|damage| warn(format_args!("skipped {damage}")));
    if *dropped > 0 {
        warn(format_args!("the store is full, so {dropped} tool outputs were left out; raise --max-mb"));
    }
    if of_usual_places && *files == 0 {
        warn(
            "found no history of Claude Code, Codex or OpenCode; name its folder with `th-mem-ingest scan PATH`",
        );
    } else if of_usual_places && *was_first {
        warn(
            "Claude Code deletes transcripts after 30 days by default; scan more often than that to keep them",
        );
    }
    out.emit_as([scanned], |page| {
        page.put(
            Tone::Plain,
            format_args!("{messages} new messages; read {} of {files} files", DecimalBytes(*bytes_read)),
        );
        if *damaged > 0 {
            page.put(Tone::Attention, format_args!("; skipped {damaged} damaged"));
        }
        page.end();
    });
}

pub fn embedded(out: &Out, embedded: &Embedded) {
    out.emit_as([embedded], |page| {
        page.line(
            Tone::Plain,
            format_args!("embedded {} messages with {}", embedded.messages, embedded.model),
        );
    });
}

pub fn forgotten(out: &Out, forgotten: &Forgotten) {
    let Forgotten { what, id, messages } = forgotten;
    out.emit_as([forgotten], |page| {
        page.line(Tone::Plain, format_args!("forgot the {what} {id}; messages removed: {messages}"));
    });
}

pub fn checked(out: &Out, checked: &Checked) {
    out.emit_as([checked], |page| {
        for problem in &checked.repaired {
            page.put(Tone::Attention, "repaired: ").line(Tone::Plain, problem);
        }
        page.line(
            Tone::Good,
            format_args!("the archive and the index agree on {} messages", checked.messages),
        );
    });
}

pub fn status(out: &Out, status: &Status) {
    let Status { store, bytes, conversations, messages, only_here, model, unembedded } = status;
    let vectors = match model {
        Some(model) => format!("{model}; {} messages to go", unembedded.unwrap_or(0)),
        None => "none; `th-mem-ingest embed` adds them".into(),
    };
    out.emit_as([status], |page| {
        for (name, value) in [
            ("store", format!("{}, {}", store.display(), DecimalBytes(*bytes))),
            ("conversations", format!("{conversations}, of which {only_here} are only here")),
            ("messages", messages.to_string()),
            ("vectors", vectors),
        ] {
            page.cell(Tone::Quiet, name, "conversations".len()).line(Tone::Plain, value);
        }
    });
}

//! `--help` and the man page, both made from a tool's table.

use roff::{Roff, bold, roman};

use crate::table::{COMMON, Flag, Tool, Verb};

const EXIT_STATUS: &str = "0 means yes, 1 means no, and 2 means trouble.";

pub fn help(tool: &Tool, named: Option<&Verb>) -> String {
    let verb = named.or(tool.verb(""));
    let mut text = match named {
        Some(verb) => format!("{}\n\nUsage: {}\n", verb.about, usage(tool, verb)),
        None => format!("{}: {}\n", tool.name, tool.about),
    };
    if named.is_none() {
        let rows = tool.verbs.iter().map(|verb| (usage(tool, verb), verb.about));
        text += &section("Usage", rows.collect());
    }
    let flag_rows = |flags: &[Flag]| flags.iter().map(|flag| (signature(flag), flag.help)).collect();
    text += &section("Flags", flag_rows(verb.map_or(&[], |verb| verb.flags)));
    text += &section("Flags of every tool", flag_rows(COMMON));
    let examples: Vec<&&str> = match named {
        Some(verb) => verb.examples.iter().collect(),
        None => tool.verbs.iter().filter_map(|verb| verb.examples.first()).take(6).collect(),
    };
    text += &section("Examples", examples.iter().map(|example| (example.to_string(), "")).collect());
    text + "\nExit status: " + EXIT_STATUS + "\n"
}

pub fn man(tool: &Tool) -> String {
    let mut page = Roff::new();
    let source = format!("th {}", env!("CARGO_PKG_VERSION"));
    page.control("TH", [tool.name.to_uppercase().as_str(), "1", "\"\"", &source]);
    page.control("SH", ["NAME"]).text([roman(format!("{} - {}", tool.name, tool.about))]);
    page.control("SH", ["DESCRIPTION"]);
    for paragraph in tool.manual.split("\n\n") {
        page.control("PP", []).text([roman(paragraph)]);
    }
    page.control("SH", ["COMMANDS"]);
    for verb in tool.verbs {
        page.control("SS", [usage(tool, verb).as_str()]).text([roman(verb.about)]);
        describe(&mut page, verb.flags);
        page.control("PP", []).control("nf", []);
        for example in verb.examples {
            page.text([roman(format!("    {example}"))]);
        }
        page.control("fi", []);
    }
    describe(page.control("SH", ["OPTIONS"]), COMMON);
    page.control("SH", ["EXIT STATUS"]).text([roman(EXIT_STATUS)]).render()
}

fn describe(page: &mut Roff, flags: &[Flag]) {
    for flag in flags {
        page.control("TP", []).text([bold(signature(flag))]).text([roman(flag.help)]);
    }
}

fn usage(tool: &Tool, verb: &Verb) -> String {
    let words: Vec<&str> =
        [tool.name, verb.name, verb.operands].into_iter().filter(|w| !w.is_empty()).collect();
    words.join(" ")
}

fn signature(flag: &Flag) -> String {
    let value = flag.value.map_or(String::new(), |value| format!(" {}", value.placeholder()));
    format!("{}{value}{}", flag.spellings().join(", "), if flag.repeats { "..." } else { "" })
}

fn section(title: &str, rows: Vec<(String, &str)>) -> String {
    const WIDEST_LABEL: usize = 36;
    if rows.is_empty() {
        return String::new();
    }
    let width =
        rows.iter().map(|(label, _)| label.len()).filter(|len| *len <= WIDEST_LABEL).max().unwrap_or(0);
    let lines = rows.iter().map(|(label, about)| {
        let gap = if label.len() > width { format!("\n  {:width$}", "") } else { String::new() };
        format!("  {label:width$}{gap}  {about}").trim_end().to_owned() + "\n"
    });
    format!("\n{title}:\n{}", lines.collect::<String>())
}

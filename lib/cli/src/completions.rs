//! Shell completions, made from a tool's table.

use crate::table::{Tool, Value, Verb, flags_of};

pub fn script(tool: &Tool, shell: &str) -> String {
    match shell {
        "fish" => fish(tool),
        "zsh" => zsh(tool),
        _ => bash(tool),
    }
}

fn bash(tool: &Tool) -> String {
    let cases = per_verb(tool, |verb, verbs| {
        let mut values = String::new();
        let mut words = verbs.to_owned();
        for flag in flags_of(verb) {
            words += &format!(" --{}", flag.long);
            let offer = match flag.value {
                None => continue,
                Some(Value::Text(_)) => "-W ''".into(),
                Some(Value::File) => "-f".into(),
                Some(Value::Dir) => "-d".into(),
                Some(Value::OneOf(words)) => format!("-W '{}'", words.join(" ")),
            };
            values += &format!("            {}) offer=({offer}) ;;\n", flag.spellings().join("|"));
        }
        let files = if takes_paths(verb) { "-f " } else { "" };
        format!("        case $3 in\n{values}            *) offer=({files}-W '{words}') ;;\n        esac")
    });
    let name = tool.name;
    format!(
        "_{name}() {{\n    local offer\n    case \" ${{COMP_WORDS[*]:1:COMP_CWORD-1}} \" in\n{cases}    esac\n    \
         mapfile -t COMPREPLY < <(compgen \"${{offer[@]}}\" -- \"$2\")\n}}\ncomplete -o filenames -F _{name} {name}\n"
    )
}

fn zsh(tool: &Tool) -> String {
    let cases = per_verb(tool, |verb, verbs| {
        let mut specs = String::new();
        for flag in flags_of(verb) {
            let value = match flag.value {
                None => String::new(),
                Some(Value::Text(name)) => format!(":{name}: "),
                Some(Value::File) => ":FILE:_files".into(),
                Some(Value::Dir) => ":DIR:_files -/".into(),
                Some(Value::OneOf(words)) => format!(":value:({})", words.join(" ")),
            };
            let help = flag.help.replace('\'', r"'\''").replace(']', r"\]");
            specs += &format!(" '*--{}[{help}]{value}'", flag.long);
        }
        let operands = if takes_paths(verb) { "PATH:_files".into() } else { format!("verb:({verbs})") };
        format!("        _arguments{specs} '*:{operands}'")
    });
    format!("#compdef {}\ncase \" ${{words[2,CURRENT-1]}} \" in\n{cases}esac\n", tool.name)
}

/// The arms of a shell `case` on the words typed so far. `body` also gets the verbs to offer.
fn per_verb(tool: &Tool, body: impl Fn(Option<&'static Verb>, &str) -> String) -> String {
    let named =
        tool.named_verbs().map(|verb| format!("    *' {} '*)\n{} ;;\n", verb.name, body(Some(verb), "")));
    named.collect::<String>() + &format!("    *)\n{} ;;\n", body(tool.verb(""), &verb_names(tool)))
}

fn fish(tool: &Tool) -> String {
    let quote = |text: &str| format!("'{}'", text.replace('\'', r"\'"));
    let complete = format!("complete -c {} -f", tool.name);
    let no_verb = format!("'not __fish_seen_subcommand_from {}'", verb_names(tool));
    let mut script = String::new();
    for verb in tool.named_verbs() {
        script += &format!("{complete} -n {no_verb} -a {} -d {}\n", verb.name, quote(verb.about));
    }
    let named =
        tool.named_verbs().map(|verb| (Some(verb), format!("'__fish_seen_subcommand_from {}'", verb.name)));
    for (verb, condition) in named.chain([(tool.verb(""), no_verb.clone())]) {
        if takes_paths(verb) {
            script += &format!("complete -c {} -n {condition} -F\n", tool.name);
        }
        for flag in flags_of(verb) {
            let value = match flag.value {
                None => String::new(),
                Some(Value::Text(_)) => " -r".into(),
                Some(Value::File) => " -r -F".into(),
                Some(Value::Dir) => " -r -a '(__fish_complete_directories)'".into(),
                Some(Value::OneOf(words)) => format!(" -r -a '{}'", words.join(" ")),
            };
            script += &format!("{complete} -n {condition} -l {}{value} -d {}\n", flag.long, quote(flag.help));
        }
    }
    script
}

fn takes_paths(verb: Option<&Verb>) -> bool {
    verb.is_some_and(|verb| verb.operands.contains("PATH"))
}

fn verb_names(tool: &Tool) -> String {
    tool.named_verbs().map(|verb| verb.name).collect::<Vec<_>>().join(" ")
}

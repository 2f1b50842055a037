//! A message, as events and history both give it, and its text as it was typed.

use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};
use serde_json::Value;

/// A message's id within its channel, which is also its time. They sort as text.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Ts(pub String);

impl Ts {
    pub fn ago(time: Duration) -> Ts {
        Ts::of(SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().saturating_sub(time))
    }

    pub fn earlier_by(&self, time: Duration) -> Ts {
        Ts::of(
            Duration::try_from_secs_f64(self.0.parse().unwrap_or_default())
                .unwrap_or_default()
                .saturating_sub(time),
        )
    }

    fn of(since_epoch: Duration) -> Ts {
        Ts(format!("{:010}.{:06}", since_epoch.as_secs(), since_epoch.subsec_micros()))
    }
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Message {
    /// History leaves it out.
    pub channel: String,
    pub ts: Ts,
    pub thread_ts: Option<Ts>,
    pub latest_reply: Option<Ts>,
    pub user: String,
    pub parent_user_id: Option<String>,
    pub bot_id: Option<String>,
    pub subtype: Option<String>,
    pub edited: Option<Value>,
    /// As Slack encodes it; see [`Message::typed`].
    pub text: String,
    pub files: Vec<File>,
    /// Forwarded messages and link previews, which someone other than the sender wrote.
    pub attachments: Vec<Quoted>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct File {
    pub id: String,
    pub name: Option<String>,
    pub mimetype: String,
    pub size: u64,
    pub url_private_download: Option<String>,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct Quoted {
    author_name: Option<String>,
    text: Option<String>,
}

impl Message {
    /// A field that is null counts as absent.
    pub fn of(mut value: serde_json::Value) -> Option<Message> {
        fn drop_nulls(value: &mut serde_json::Value) {
            if let Some(fields) = value.as_object_mut() {
                fields.retain(|_, field| !field.is_null());
                fields.values_mut().for_each(drop_nulls);
            }
            value.as_array_mut().into_iter().flatten().for_each(drop_nulls);
        }
        drop_nulls(&mut value);
        serde_json::from_value(value).ok()
    }

    pub fn thread(&self) -> &Ts {
        self.thread_ts.as_ref().unwrap_or(&self.ts)
    }

    pub fn is_direct(&self) -> bool {
        self.channel.starts_with('D')
    }

    /// Something that a person said, as opposed to a bot's post, a join or a change.
    pub fn is_a_persons(&self) -> bool {
        self.bot_id.is_none()
            && matches!(
                self.subtype.as_deref(),
                None | Some("file_share" | "thread_broadcast" | "me_message")
            )
    }

    pub fn mentions(&self, user: &str) -> bool {
        self.text.contains(&format!("<@{user}>")) || self.text.contains(&format!("<@{user}|"))
    }

    /// The text as it was typed, without mentions of `bot`.
    pub fn typed(&self, bot: &str) -> String {
        decode(&self.text, bot)
    }

    /// The author and the text of each thing that the message quotes.
    pub fn quotes(&self) -> impl Iterator<Item = (&str, String)> {
        self.attachments.iter().filter_map(|quoted| {
            Some((quoted.author_name.as_deref().unwrap_or("someone"), decode(quoted.text.as_ref()?, "")))
        })
    }
}

/// Tokens go first and `&amp;` last, so that nothing typed can turn into a token or be decoded twice.
fn decode(wire: &str, bot: &str) -> String {
    let mut text = String::new();
    let mut rest = wire;
    while let Some((before, (token, after))) =
        rest.split_once('<').and_then(|(before, open)| Some((before, open.split_once('>')?)))
    {
        let (target, label) =
            token.split_once('|').map_or((token, None), |(target, label)| (target, Some(label)));
        text += before;
        text += &match (target.split_at_checked(1), label) {
            (Some(("@", user)), _) if user == bot => String::new(),
            (Some((sign @ ("@" | "#"), id)), label) => {
                format!("{sign}{}", label.filter(|label| !label.is_empty()).unwrap_or(id))
            }
            (Some(("!", name)), label) => label.map_or(format!("@{name}"), String::from),
            // Slack makes links of things that merely look like addresses, such as main.py.
            (_, Some(label))
                if target.strip_suffix(label).is_some_and(|scheme| scheme.ends_with([':', '/'])) =>
            {
                label.into()
            }
            (_, Some(label)) if label != target => format!("{label} ({target})"),
            _ => target.into(),
        };
        rest = after;
    }
    (text + rest).replace("&lt;", "<").replace("&gt;", ">").replace("&amp;", "&").trim().into()
}

#[cfg(test)]
mod tests {
    #[test]
    fn text_is_read_as_it_was_typed() {
        for (wire, typed) in [
            ("<@U0BOT> if a &lt; b &amp;&amp; c", "if a < b && c"),
            ("&amp;lt; &lt;@U0BOT&gt;", "&lt; <@U0BOT>"),
            ("ask <@U0BOB> in <#C1|ops> or <#C2|>, <!here>", "ask @U0BOB in #ops or #C2, @here"),
            (
                "<https://a.example/?x=1&amp;y=2> <https://a.example/|docs>",
                "https://a.example/?x=1&y=2 docs (https://a.example/)",
            ),
            (
                "fix <http://main.py|main.py>, mail <mailto:a@b.example|a@b.example>",
                "fix main.py, mail a@b.example",
            ),
            ("<> <é> a < b", "é a < b"),
        ] {
            assert_eq!(super::decode(wire, "U0BOT"), typed);
        }
    }
}

//! Adds to `configs/.env` the names that th reads. The old names stay, and no value is ever reported.

use std::collections::BTreeSet;
use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;

use th_error::{Cannot, Result};
use th_team::{SECRETS_FILE, Secrets, dirs, read_optional};

use crate::report::Told;
use crate::settings::{BUDGET, Bridge};
use crate::{Import, Outcome, unfit};

const USERS: &str = "SLACK_ALLOWED_USER_IDS";
const CHANNEL: &str = "SLACK_NOTIFY_CHANNEL";
const OLD_CHANNEL: &str = "TIGERHARNESS_AUTODRIVE_NOTIFY_CHANNEL";
const PLACEHOLDERS: [&str; 2] = ["xapp-1-your-app-token", "xoxb-your-bot-token"];

impl Import<'_> {
    pub(crate) fn secrets(&mut self, bridge: &Bridge) {
        if let Err(error) = self.all_secrets(bridge) {
            self.report("secret", SECRETS_FILE, Err(error));
        }
    }

    fn all_secrets(&mut self, bridge: &Bridge) -> Result<()> {
        let own = Secrets::in_file_of(self.team)?;
        let lane_file =
            self.team.root.join(dirs::expand_home(bridge.env.as_deref().unwrap_or(SECRETS_FILE.as_ref())));
        let lane = Secrets::in_file(&lane_file)?;
        let get = |name: &str| lane.own(name).or(own.own(name)).filter(|value| !PLACEHOLDERS.contains(value));
        self.report("secret", SECRETS_FILE, self.make_private());

        let listed = get(USERS).or(get("ALLOWED_SLACK_USER_IDS")).map(members).unwrap_or_default();
        let mut users =
            if bridge.allowed_user_ids.is_empty() { listed } else { bridge.allowed_user_ids.clone() };
        // Notices go to the first user. One who was told but not heard is not given a say now.
        let chief = get("SLACK_CEO_USER_ID");
        users.sort_by_key(|user| Some(user.as_str()) != chief);
        let chief = chief.filter(|chief| {
            own.own(USERS).map_or(users.clone(), members).first().is_none_or(|first| first != chief)
        });
        let channel =
            get(CHANNEL).or(get(OLD_CHANNEL).filter(|channel| !channel.eq_ignore_ascii_case("dm"))).or(chief);
        let users = users.join(",");
        let wanted = [
            ("SLACK_APP_TOKEN", get("SLACK_APP_TOKEN")),
            ("SLACK_BOT_TOKEN", get("SLACK_BOT_TOKEN")),
            (USERS, Some(users.as_str()).filter(|users| !users.is_empty())),
            (CHANNEL, channel),
        ];
        for (name, value) in wanted.into_iter().filter_map(|(name, value)| Some((name, value?))) {
            let present = own.own(name).filter(|value| !PLACEHOLDERS.contains(value));
            self.report("secret", name, self.add_secret(name, value, present));
        }
        let is_unused = |name: &&str| name.starts_with("TIGER") && ![BUDGET, OLD_CHANNEL].contains(name);
        for name in own.all().map(|(name, _)| name).filter(is_unused) {
            self.note(
                "setting",
                name,
                "th does not read it; the manual's page on moving in has what replaces it",
            );
        }
        Ok(())
    }

    /// Also comments out the sample tokens, which th would send to Slack.
    fn make_private(&self) -> Told {
        let file = self.team.root.join(SECRETS_FILE);
        let old = read_optional(&file)?.unwrap_or_default();
        let is_sample =
            |line: &str| !line.starts_with('#') && PLACEHOLDERS.iter().any(|sample| line.contains(sample));
        let new: String = old
            .split_inclusive('\n')
            .flat_map(|line| [if is_sample(line) { "# " } else { "" }, line])
            .collect();
        if new == old && file.metadata().is_ok_and(|found| found.permissions().mode() & 0o077 == 0) {
            return Ok((Outcome::Here, None));
        }
        let outcome = self.take(|| {
            let closed = || fs::set_permissions(&file, Permissions::from_mode(0o600));
            fs::File::options()
                .create(true)
                .append(true)
                .open(&file)
                .and_then(|_| closed())
                .cannot("protect", file.display())?;
            dirs::replace(&file, new.as_bytes())
        })?;
        let samples = if new == old { "" } else { ", and its sample tokens are commented out" };
        Ok((outcome, Some(format!("its mode becomes 600{samples}"))))
    }

    fn add_secret(&self, name: &str, value: &str, present: Option<&str>) -> Told {
        if let Some(present) = present {
            let is_same = BTreeSet::from_iter(members(present)) == BTreeSet::from_iter(members(value));
            return is_same.then_some((Outcome::Here, None)).ok_or_else(|| {
                unfit(format!(
                    "{SECRETS_FILE} has another value than the one that tigerharness's bridge used"
                ))
                .hint("th goes by that file, so check it")
            });
        } else if value.contains(|c: char| c.is_control() || c == '"') {
            return Err(
                unfit("its value has a quote or a line end in it").hint(format!("set it in {SECRETS_FILE}"))
            );
        }
        let file = self.team.root.join(SECRETS_FILE);
        let append = || {
            let old = read_optional(&file)?.unwrap_or_default();
            let gap = if old.is_empty() || old.ends_with('\n') { "" } else { "\n" };
            dirs::replace(&file, format!("{old}{gap}{name}=\"{value}\"\n").as_bytes())
        };
        Ok((self.take(append)?, None))
    }
}

fn members(list: &str) -> Vec<String> {
    list.split([',', ' ', '\t']).filter(|id| !id.is_empty()).map(String::from).collect()
}

//! Whether each persona is paid for in the way that its operator thinks. Only the names of keys are told.

use std::collections::BTreeSet;
use std::env;

use th_error::Result;
use th_team::{Billing, PERSONAS_FILE, SECRETS_FILE, Secrets, Team, Vendor};

use crate::Check;

pub fn examine(check: &mut Check, team: &Team, secrets: &Secrets, has_service: bool) -> Result<String> {
    let set = env::vars_os().filter(|(_, value)| !value.is_empty());
    let in_shell: Vec<String> = set.filter_map(|(name, _)| name.into_string().ok()).collect();
    let in_file = Secrets::in_file_of(team)?;
    for persona in team.roster.all().iter().filter(|persona| persona.vendor != Vendor::Command) {
        let (name, vendor) = (&persona.name, persona.vendor);
        let pays = |key: &&str| match vendor {
            Vendor::Claude => ["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"].contains(key),
            Vendor::Codex => ["CODEX_API_KEY", "OPENAI_API_KEY"].contains(key),
            Vendor::OpenCode | Vendor::Command => th_sandbox::is_api_key(key),
        };
        let has_key_in =
            |secrets: &Secrets| secrets.all().any(|(key, value)| pays(&key) && !value.is_empty());
        match (persona.billing, in_shell.iter().map(String::as_str).find(pays)) {
            (Billing::Login, Some(key)) => check.warn(
                format!("{key} is set. th withholds it, but a `{vendor}` that you start yourself may bill it in place of your login"),
                format!("unset it, or if it is meant to pay, set `billing: api` in {PERSONAS_FILE}"),
            ),
            (Billing::Api, None) if !has_key_in(secrets) => check.problem(
                format!("{name} has `billing: api`, and there is no key for {vendor}"),
                format!("put the key in {SECRETS_FILE}"),
            ),
            (Billing::Api, Some(key)) if has_service && !has_key_in(&in_file) => check.warn(
                format!("{key} is set in this shell, which the service does not inherit"),
                format!("put it in {SECRETS_FILE}"),
            ),
            _ => {}
        }
    }
    let accounts: BTreeSet<String> = team.roster.all().iter().map(|persona| persona.account()).collect();
    Ok(format!("no stray key; the accounts are {}", Vec::from_iter(accounts).join(", ")))
}

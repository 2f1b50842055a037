//! A `postgres://` URL, and errors that name the server but never the password.

use std::collections::HashMap;
use std::error::Error as _;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::config::Host;
use postgres::{Client, Config};
use th_error::{Error, FREE_SPACE, Result};

use crate::tls::Tls;
use crate::{COLLISION, UNREACHABLE};

#[derive(Clone)]
pub struct Address {
    config: Config,
    tls: Tls,
}

impl Address {
    pub fn parse(url: &str) -> Result<Address> {
        // The driver knows only some of libpq's TLS settings, so all are taken out and handled here.
        let (base, query) = url.split_once('?').unwrap_or((url, ""));
        let is_tls = |pair: &&str| Tls::KEYS.iter().any(|key| pair.split('=').next() == Some(key));
        let (ours, theirs): (Vec<&str>, Vec<&str>) =
            query.split('&').filter(|pair| !pair.is_empty()).partition(is_tls);
        let settings = ours.iter().filter_map(|pair| pair.split_once('='));
        let settings: HashMap<&str, String> = settings
            .map(|(key, value)| (key, percent_decode_str(value).decode_utf8_lossy().into()))
            .collect();
        let mut config: Config = format!("{base}?{}", theirs.join("&")).parse().map_err(|cause: postgres::Error| {
            Error::new("bad-config", format!("the journal's URL cannot be read: {}", reason(&cause)))
                .hint("write it like postgres://USER:PASSWORD@HOST/DATABASE, with %40 for an @ in the password")
        })?;
        let tls = Tls::of(&settings)?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host_path("/run/postgresql");
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(5));
        }
        // A network that has gone silent must show as an error long before a lease runs out.
        config.tcp_user_timeout(Duration::from_secs(10));
        config.keepalives_idle(Duration::from_secs(5)).keepalives_interval(Duration::from_secs(1));
        config.ssl_mode(tls.mode()).application_name("th");
        Ok(Address { config, tls })
    }

    pub fn has_password(&self) -> bool {
        self.config.get_password().is_some()
    }

    pub(crate) fn connect(&self) -> Result<Client> {
        self.config.connect(self.tls.connector()).map_err(|cause| self.explain(&cause))
    }

    pub(crate) fn explain(&self, cause: &postgres::Error) -> Error {
        let (state, reason) = (cause.code().map_or("", |state| state.code()), reason(cause));
        let is_tls = reason.contains("TLS") && !reason.contains("os error") && !reason.contains("eof");
        let (code, hint) = match state {
            "" if is_tls => {
                ("bad-config", "check the URL's sslmode and sslrootcert, and the server's certificate")
            }
            "" if reason.contains("password") => {
                ("not-permitted", "put the whole URL, with its password, in TH_JOURNAL")
            }
            "" | "25P03" | "53300" | "25006" => {
                (UNREACHABLE, "check that the server is up and has connections to spare")
            }
            "40P01" | "40001" | "57014" => (COLLISION, "try again"),
            "53100" => ("disk-full", FREE_SPACE),
            "3D000" => ("bad-config", "create that database, or correct the URL"),
            _ if state.starts_with("57") || state.starts_with("08") => {
                (UNREACHABLE, "wait for the server to come back")
            }
            _ if state.starts_with("28") || state == "42501" => {
                ("not-permitted", "check the user, its password, and that it owns the database")
            }
            _ => ("database", "see the server's log"),
        };
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(dir)) => dir.display().to_string(),
            None => "its server".into(),
        };
        Error::new(code, format!("cannot use the journal at {host}: {reason}")).hint(hint)
    }
}

fn reason(cause: &postgres::Error) -> String {
    match (cause.as_db_error(), cause.source()) {
        (Some(error), _) => error.message().into(),
        (None, Some(source)) => format!("{cause}: {source}"),
        (None, None) => cause.to_string(),
    }
}

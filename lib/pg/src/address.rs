//! A `postgres://` URL, and errors that name the server but never the password.

use std::collections::HashMap;
use std::error::Error as _;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use postgres::config::{Host, SslMode, TargetSessionAttrs};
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
        let unreadable = |why: &str| {
            Error::new("bad-config", format!("the journal's URL cannot be read: {why}")).hint(
                "write it like postgres://USER:PASSWORD@HOST/DATABASE, with %40 for an @ in the password",
            )
        };
        // The rest of the password would be taken for the host, and shown in errors.
        if base.matches('@').count() > 1 {
            return Err(unreadable("it has more than one @"));
        }
        let mut config: Config =
            format!("{base}?{}", theirs.join("&")).parse().map_err(|cause| unreadable(&reason(&cause)))?;
        let tls = Tls::of(&settings)?;
        if config.get_hosts().is_empty() && config.get_hostaddrs().is_empty() {
            config.host_path("/run/postgresql");
        }
        // Of several hosts the first that answers may be a standby, and would be chosen again each time.
        if config.get_hosts().len() > 1 {
            config.target_session_attrs(TargetSessionAttrs::ReadWrite);
        }
        if config.get_connect_timeout().is_none() {
            config.connect_timeout(Duration::from_secs(5));
        }
        // A network that has gone silent must show as an error long before a lease runs out.
        config.tcp_user_timeout(Duration::from_secs(10));
        config.keepalives_idle(Duration::from_secs(5)).keepalives_interval(Duration::from_secs(1));
        // As in libpq, `sslmode` does not apply to a socket file.
        let is_local = config.get_hostaddrs().is_empty()
            && config.get_hosts().iter().all(|host| matches!(host, Host::Unix(_)));
        config.ssl_mode(if is_local { SslMode::Disable } else { tls.mode() }).application_name("th");
        Ok(Address { config, tls })
    }

    pub fn has_password(&self) -> bool {
        self.config.get_password().is_some()
    }

    /// The driver's own timeout ends with the TCP handshake, which a frozen server's kernel still completes.
    pub(crate) fn connect(&self) -> Result<Client> {
        let (address, (done, outcome)) = (self.clone(), std::sync::mpsc::channel());
        std::thread::spawn(move || drop(done.send(address.config.connect(address.tls.connector()))));
        // A name may have an address of each family, and each gets the driver's timeout.
        let addresses = 2 * self.config.get_hosts().len().max(1) as u32;
        let patience =
            self.config.get_connect_timeout().map_or(Duration::MAX, |each| each.saturating_mul(addresses));
        match outcome.recv_timeout(patience) {
            Ok(connected) => connected.map_err(|cause| self.explain(&cause)),
            Err(_) => Err(self.error(UNREACHABLE, "it does not answer").hint("check that the server is up")),
        }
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
        self.error(code, &reason).hint(hint)
    }

    fn error(&self, code: &str, reason: &str) -> Error {
        let host = match self.config.get_hosts().first() {
            Some(Host::Tcp(name)) => name.clone(),
            Some(Host::Unix(dir)) => dir.display().to_string(),
            None => "its server".into(),
        };
        Error::new(code, format!("cannot use the journal at {host}: {reason}"))
    }
}

fn reason(cause: &postgres::Error) -> String {
    match (cause.as_db_error(), cause.source()) {
        (Some(error), _) => error.message().into(),
        (None, Some(source)) => format!("{cause}: {source}"),
        (None, None) => cause.to_string(),
    }
}

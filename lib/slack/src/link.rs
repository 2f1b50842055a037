//! A bare connection, made as the Web API's are: through the same proxy, and with the same roots.

use std::sync::Arc;
use std::time::Duration;

use ureq::config::Config;
use ureq::http::Uri;
use ureq::unversioned::resolver::{DefaultResolver, Resolver};
use ureq::unversioned::transport::time::Instant;
use ureq::unversioned::transport::{
    ConnectionDetails, Connector, DefaultConnector, NextTimeout, Transport, TransportAdapter,
};
use ureq::{Error, Timeout};

pub type Link = TransportAdapter;

/// `patience` bounds the connecting, and then each read and each write.
pub fn open(config: &Config, uri: &Uri, patience: Duration) -> Result<Link, Error> {
    let resolver = DefaultResolver::default();
    let timeout = NextTimeout { after: patience.into(), reason: Timeout::Connect, ..NextTimeout::default() };
    let is_direct = config.proxy().is_none_or(|proxy| proxy.is_no_proxy(uri));
    let details = ConnectionDetails {
        uri,
        addrs: if is_direct { resolver.resolve(uri, config, timeout)? } else { resolver.empty() },
        config,
        request_level: false,
        resolver: &resolver,
        now: Instant::now(),
        timeout,
        current_time: Arc::new(Instant::now),
        run_connector: Arc::new(connect),
        register_shutdown: Arc::new(|_| Ok(())),
    };
    let mut link = TransportAdapter::new(connect(&details)?, details.current_time.clone());
    set_patience(&mut link, patience, patience);
    Ok(link)
}

pub fn set_patience(link: &mut Link, per_read: Duration, per_write: Duration) {
    let (per_read, per_write) = (Some(per_read.into()), Some(per_write.into()));
    link.set_timeout(NextTimeout { per_read, per_write, ..NextTimeout::default() });
}

fn connect(details: &ConnectionDetails) -> Result<Box<dyn Transport>, Error> {
    DefaultConnector::new().connect(details, None)?.ok_or(Error::ConnectionFailed)
}

//! The socket as Slack serves it, over TLS, and as offices route it, through a proxy.

use serde_json::json;
use th_testkit::slack::Slack;
use th_testkit::{Running, World, assert_has, wait_until};

use crate::{ECHO, workspace};

/// Lets everything through to port 4431, and notes what was asked for.
const PROXY: &str = r#"sed -u '/^\r$/q' >> $W/asked
printf 'HTTP/1.1 200 OK\r\n\r\n'; exec socat - TCP:127.0.0.1:4431"#;

fn listening(world: &World, from: &str, to: &str) -> Running {
    let socat = world.start(&format!("cd $W; exec socat -dd {from},bind=127.0.0.1,reuseaddr,fork '{to}'"));
    wait_until("socat listens", || socat.stderr().contains("listening on"));
    socat
}

/// With a certificate for `host` that only `ca.pem` vouches for.
fn behind_tls(world: &World, slack: &Slack, host: &str, port: u16) -> Running {
    world.make_authority("ca");
    world.certify(host, Some("ca"));
    slack.act("settings", json!({"socket_front": format!("wss://{host}:{port}")}));
    let from = format!("OPENSSL-LISTEN:{port},cert={host}.pem,key={host}.key,verify=0");
    listening(world, &from, &slack.url.replace("http://", "TCP:"))
}

#[test]
#[ignore = "needs the mock Slack"]
fn the_socket_checks_its_certificate_and_notices_silence_through_tls() {
    let (mut world, slack) = workspace(ECHO);
    let _front = behind_tls(&world, &slack, "localhost", 4430);
    let doubtful = world.start("exec th-bridge");
    wait_until("it refuses the certificate", || doubtful.stderr().contains("certificate"));
    doubtful.end(th_testkit::Signal::SIGKILL);
    assert_eq!(slack.list("connections").len(), 0);

    world.set_env("SSL_CERT_FILE", &world.path("ca.pem").to_string_lossy());
    let bridge = world.bridge(&slack, "");
    let over_a_buffer = "word\n".repeat(7000) + "one";
    assert_eq!(slack.answers(&slack.write(&over_a_buffer, json!({})), 1), ["Re: one"]);
    assert!(!bridge.stderr().contains("reconnecting"), "{}", bridge.stderr());
    slack.act("socket", json!({"action": "half_open"}));
    assert_eq!(slack.answers(&slack.write("two", json!({})), 1), ["Re: two"]);
    wait_until("it says why", || bridge.stderr().contains("it fell silent"));
}

#[test]
#[ignore = "needs the mock Slack"]
fn the_socket_goes_through_the_proxy() {
    let (mut world, slack) = workspace(ECHO);
    // Only the proxy can reach a host of this name.
    let _front = behind_tls(&world, &slack, "slack.invalid", 4431);
    world.write("proxy.sh", PROXY);
    let _proxy = listening(&world, "TCP-LISTEN:3128", "EXEC:sh proxy.sh");
    world.set_env("SSL_CERT_FILE", &world.path("ca.pem").to_string_lossy());
    world.set_env("HTTPS_PROXY", "http://127.0.0.1:3128");
    world.set_env("NO_PROXY", "127.0.0.1");
    let _bridge = world.bridge(&slack, "");
    assert_eq!(slack.answers(&slack.write("one", json!({})), 1), ["Re: one"]);
    assert_has!(world.read("asked"), "CONNECT slack.invalid:4431 ");
}

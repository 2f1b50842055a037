//! The ways a call can fail, grouped by what its caller should do.

use std::fmt;
use std::time::Duration;

use serde_json::Value;
use th_error::Error;
use ureq::http::Response;

pub type Outcome<T> = Result<T, Failure>;

#[derive(Clone, Debug)]
pub enum Failure {
    /// Wait this long, then repeat it.
    Limited(Duration),
    /// It did not happen, and may be repeated.
    Unreachable(String),
    /// It may have happened. Check before repeating it.
    Uncertain(String),
    /// No call with this token will work.
    Unauthorized(Error),
    /// This call will never work. The code is Slack's.
    Refused(Error),
}

impl Failure {
    /// What an HTTP status says, from Slack or from a webhook.
    pub fn check_status<B>(response: Response<B>) -> Outcome<Response<B>> {
        let status = response.status();
        let retry_after =
            response.headers().get("retry-after").and_then(|value| value.to_str().ok()?.trim().parse().ok());
        match status.as_u16() {
            200..300 => Ok(response),
            429 => Err(Failure::Limited(Duration::from_secs(retry_after.unwrap_or(1u64).clamp(1, 3600)))),
            408 | 500.. => Err(Failure::Uncertain(format!("the server answered {status}"))),
            _ => Err(Failure::Refused(
                Error::new("http", format!("the server answered {status}")).hint("check its address"),
            )),
        }
    }

    /// An answer with `ok: false`. `place` is the channel that the call was about.
    pub(crate) fn of_answer(answer: &Value, place: &str) -> Failure {
        let code = answer["error"].as_str().unwrap_or("unknown_error");
        let error = |hint: String| Error::new(code, format!("Slack says {code}")).hint(hint);
        Failure::Refused(error(match code {
            "ratelimited" | "rate_limited" => return Failure::Limited(Duration::from_secs(1)),
            "service_unavailable"
            | "request_timeout"
            | "team_added_to_org"
            | "org_login_required"
            | "accesslimited"
            | "message_limit_exceeded"
            | "migration_in_progress" => {
                return Failure::Unreachable(format!("Slack says {code}"));
            }
            "internal_error" | "fatal_error" | "unknown_error" => {
                return Failure::Uncertain(format!("Slack says {code}"));
            }
            "not_authed"
            | "invalid_auth"
            | "token_revoked"
            | "token_expired"
            | "account_inactive"
            | "not_allowed_token_type" => {
                return Failure::Unauthorized(error(crate::config::TOKEN_HINT.into()));
            }
            "missing_scope" => format!(
                "give the app the scope {}, and install it again",
                answer["needed"].as_str().unwrap_or("it lacks")
            ),
            "not_in_channel" => format!("invite the bot to {place}"),
            "channel_not_found" => format!("check that {place} exists, and invite the bot to it"),
            "user_not_found" => "check SLACK_ALLOWED_USER_IDS".into(),
            "is_archived" => format!("unarchive {place}, or use another channel"),
            "messages_tab_disabled" => {
                "switch on the Messages tab under App Home in the app's settings".into()
            }
            _ => format!("check that the bot may do this in {place}"),
        }))
    }

    pub fn is_refusal(&self, codes: &[&str]) -> bool {
        matches!(self, Failure::Refused(error) if codes.contains(&error.code.as_str()))
    }
}

impl From<ureq::Error> for Failure {
    fn from(cause: ureq::Error) -> Failure {
        use std::io::ErrorKind::{ConnectionRefused, HostUnreachable, NetworkUnreachable};
        use ureq::{Error as E, Timeout};
        match &cause {
            E::BadUri(_) | E::Http(_) => {
                Failure::Refused(Error::new("bad-config", "the address is not a URL").hint("correct it"))
            }
            E::HostNotFound | E::ConnectionFailed | E::Timeout(Timeout::Resolve | Timeout::Connect) => {
                Failure::Unreachable(cause.to_string())
            }
            E::Io(io) if matches!(io.kind(), ConnectionRefused | HostUnreachable | NetworkUnreachable) => {
                Failure::Unreachable(io.to_string())
            }
            _ if cause.to_string().contains("certificate") => Failure::Unreachable(format!(
                "{cause}; if this lasts, install ca-certificates or set SSL_CERT_FILE"
            )),
            _ => Failure::Uncertain(cause.to_string()),
        }
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Failure::Limited(wait) => write!(f, "rate limited for {} s", wait.as_secs()),
            Failure::Unreachable(why) | Failure::Uncertain(why) => f.write_str(why),
            Failure::Unauthorized(error) | Failure::Refused(error) => error.fmt(f),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_passes_with_time_or_another_network_is_kept_for_later() {
        let failure = |code| Failure::of_answer(&serde_json::json!({"error": code}), "C1");
        for code in ["accesslimited", "message_limit_exceeded", "org_login_required"] {
            assert!(matches!(failure(code), Failure::Unreachable(_)), "{code}");
        }
        assert!(failure("ekm_access_denied").is_refusal(&["ekm_access_denied"]));
    }
}

//! The Web API. Everything is form-encoded, since some methods take no JSON.

use std::time::Duration;

use serde_json::Value;
use ureq::http::HeaderMap;
use ureq::tls::{RootCerts, TlsConfig};

use crate::{Failure, Outcome};

#[derive(Clone)]
pub struct Client {
    pub(crate) http: ureq::Agent,
    pub(crate) api_url: String,
    pub(crate) authorization: String,
}

/// An HTTP client that trusts the system's roots, follows no redirect, and never waits for ever.
pub fn http_agent() -> ureq::Agent {
    // An error means that it is installed already.
    #[expect(deprecated, reason = "the other provider adds megabytes to each tool, and minutes to the build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    ureq::Agent::config_builder()
        .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
        .http_status_as_error(false)
        .max_redirects(0)
        .user_agent(concat!("th/", env!("CARGO_PKG_VERSION")))
        .input_buffer_size(32 << 10)
        .output_buffer_size(32 << 10)
        .timeout_connect(Some(Duration::from_secs(5)))
        .timeout_global(Some(Duration::from_secs(20)))
        .build()
        .into()
}

impl Client {
    pub fn new(api_url: &str, token: &str) -> Client {
        Client { http: http_agent(), api_url: api_url.into(), authorization: format!("Bearer {token}") }
    }

    /// Shares this client's connections.
    pub fn with_token(&self, token: &str) -> Client {
        Client { authorization: format!("Bearer {token}"), ..self.clone() }
    }

    /// Tells one bot from another, without being its token: the part before the secret.
    pub fn fingerprint(&self) -> String {
        format!(
            "{}{}",
            self.api_url,
            self.authorization
                .rsplit_once('-')
                .map_or("", |(public, _)| public.trim_start_matches("Bearer xoxb"))
        )
    }

    pub fn call(&self, method: &str, args: &[(&str, &str)]) -> Outcome<Value> {
        self.exchange(method, args).map(|(answer, _)| answer)
    }

    /// The scopes that the token has, if Slack says.
    pub fn scopes(&self) -> Outcome<Option<Vec<String>>> {
        let (_, headers) = self.exchange("auth.test", &[])?;
        let listed = headers.get("x-oauth-scopes").and_then(|value| value.to_str().ok());
        Ok(listed.map(|listed| listed.split(',').map(|scope| scope.trim().into()).collect()))
    }

    fn exchange(&self, method: &str, args: &[(&str, &str)]) -> Outcome<(Value, HeaderMap)> {
        let request =
            self.http.post(format!("{}{method}", self.api_url)).header("authorization", &self.authorization);
        let response = request.send_form(args.iter().copied())?;
        // Slack refuses with status 200, so this is a proxy's or a captive network's doing.
        if matches!(response.status().as_u16(), 300..=399 | 401 | 403 | 407) {
            return Err(Failure::Unreachable(format!("something on the way answered {}", response.status())));
        }
        let (head, mut body) = Failure::check_status(response)?.into_parts();
        let answer: Value = serde_json::from_slice(&body.read_to_vec()?)
            .map_err(|_| Failure::Uncertain(format!("the answer to {method} is not JSON")))?;
        if answer["ok"] == true {
            return Ok((answer, head.headers));
        }
        let place = args
            .iter()
            .find(|(name, _)| name.starts_with("channel"))
            .map_or("that channel", |(_, place)| place);
        Err(Failure::of_answer(&answer, place))
    }

    /// One page of a listing: the items under `field`, and the cursor of the next page.
    pub fn page(
        &self,
        method: &str,
        args: &[(&str, &str)],
        field: &str,
        cursor: &str,
    ) -> Outcome<(Vec<Value>, Option<String>)> {
        let paging =
            [("limit", "200"), ("cursor", cursor)].into_iter().filter(|(_, value)| !value.is_empty());
        let mut answer = self.call(method, &args.iter().copied().chain(paging).collect::<Vec<_>>())?;
        let next = answer["response_metadata"]["next_cursor"]
            .as_str()
            .filter(|next| !next.is_empty())
            .map(String::from);
        Ok((answer[field].as_array_mut().map(std::mem::take).unwrap_or_default(), next))
    }

    /// Every page of a listing.
    pub fn list(&self, method: &str, args: &[(&str, &str)], field: &str) -> Outcome<Vec<Value>> {
        let (mut all, mut cursor) = (Vec::new(), Some(String::new()));
        while let Some(current) = cursor {
            let (mut items, next) = self.page(method, args, field, &current)?;
            all.append(&mut items);
            cursor = next;
        }
        Ok(all)
    }

    /// The id of a channel that is given by its id or its name, or of a user's DM.
    pub fn channel_id(&self, place: &str) -> Outcome<String> {
        let is_an_id = place.chars().all(|c| c.is_ascii_uppercase() || c.is_ascii_digit());
        let id = if !is_an_id {
            let name = place.trim_start_matches('#').to_lowercase();
            let joined =
                self.list("users.conversations", &[("types", "public_channel,private_channel")], "channels")?;
            joined.into_iter().find(|channel| channel["name"] == name).map(|mut channel| channel["id"].take())
        } else if place.starts_with(['U', 'W']) {
            Some(self.call("conversations.open", &[("users", place)])?["channel"]["id"].take())
        } else {
            Some(place.into())
        };
        let not_joined = || {
            Failure::of_answer(
                &serde_json::json!({"error": "not_in_channel"}),
                &format!("#{}", place.trim_start_matches('#')),
            )
        };
        id.as_ref().and_then(Value::as_str).map(String::from).ok_or_else(not_joined)
    }
}

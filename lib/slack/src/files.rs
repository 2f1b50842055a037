//! Uploads and downloads. The token goes only to Slack's own hosts.

use std::io::{self, Read, Write};
use std::time::Duration;

use serde_json::json;
use th_error::Error;
use ureq::http::Uri;

use crate::{Client, Failure, File, Outcome};

const TRANSFER_TIME: Option<Duration> = Some(Duration::from_mins(5));

impl Client {
    /// Hands Slack the bytes, and returns the file's id. Nobody sees it until it is shared.
    pub fn upload(&self, name: &str, content: &[u8]) -> Outcome<String> {
        let slot = self.call(
            "files.getUploadURLExternal",
            &[("filename", name), ("length", &content.len().to_string())],
        )?;
        let request = self
            .http
            .post(slot["upload_url"].as_str().unwrap_or_default())
            .config()
            .timeout_global(TRANSFER_TIME)
            .build();
        Failure::check_status(request.header("content-type", "application/octet-stream").send(content)?)?;
        Ok(slot["file_id"].as_str().unwrap_or_default().into())
    }

    pub fn share(&self, id: &str, name: &str, channel: &str, thread: Option<&str>) -> Outcome<()> {
        let files = json!([{"id": id, "title": name}]).to_string();
        let args: Vec<_> = [("files", files.as_str()), ("channel_id", channel)]
            .into_iter()
            .chain(thread.map(|ts| ("thread_ts", ts)))
            .collect();
        self.call("files.completeUploadExternal", &args).map(drop)
    }

    /// Fills in a file of which a message from a shared channel has only the id.
    pub fn describe(&self, file: &File) -> Outcome<File> {
        if file.url_private_download.is_some() {
            return Ok(file.clone());
        }
        Ok(serde_json::from_value(self.call("files.info", &[("file", &file.id)])?["file"].take())
            .unwrap_or_default())
    }

    pub fn download(&self, file: &File, most_bytes: u64, target: &mut impl Write) -> Outcome<()> {
        const MOST_REDIRECTS: usize = 4;
        let refuse = |why: &str| Failure::Refused(Error::new("not-downloaded", why));
        let too_large = || refuse(&format!("it is over {} MiB", most_bytes >> 20));
        let needs_scope = || {
            refuse(
                "Slack sent a sign-in page instead; give the app the scope files:read, and install it again",
            )
        };
        if file.size > most_bytes {
            return Err(too_large());
        }
        let mut url = file.url_private_download.clone().ok_or_else(|| refuse("it is not stored in Slack"))?;
        for _ in 0..=MOST_REDIRECTS {
            let uri = url
                .parse()
                .ok()
                .filter(|uri| self.is_slacks(uri))
                .ok_or_else(|| refuse("its address is not one of Slack's"))?;
            let request = self.http.get(&uri).config().timeout_global(TRANSFER_TIME).build();
            let response = request.header("authorization", &self.authorization).call()?;
            let location = response.headers().get("location").and_then(|location| location.to_str().ok());
            if let Some(next) = location.filter(|_| response.status().is_redirection()) {
                url = if next.starts_with('/') { format!("{}{next}", origin(&uri)) } else { next.into() };
                continue;
            }
            let mut body = Failure::check_status(response)?.into_body();
            let is_a_page = body.mime_type() == Some("text/html");
            if is_a_page && !(file.mimetype == "text/html" && uri.path().starts_with("/files-pri/")) {
                return Err(needs_scope());
            }
            let copied = io::copy(&mut body.as_reader().take(most_bytes + 1), target)
                .map_err(|cause| Failure::Uncertain(cause.to_string()))?;
            return if copied > most_bytes { Err(too_large()) } else { Ok(()) };
        }
        Err(needs_scope())
    }

    /// The API's own server is given the token with every call anyway.
    fn is_slacks(&self, uri: &Uri) -> bool {
        let is_slack_com = uri.host().is_some_and(|host| host == "slack.com" || host.ends_with(".slack.com"));
        (uri.scheme_str() == Some("https") && is_slack_com)
            || self.api_url.parse().is_ok_and(|api| origin(&api) == origin(uri))
    }
}

fn origin(uri: &Uri) -> String {
    format!(
        "{}://{}",
        uri.scheme_str().unwrap_or_default(),
        uri.authority().map_or("", |authority| authority.as_str())
    )
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_slacks_hosts_get_the_token() {
        let client = Client::new("https://slack.com/api/", "xoxb-test");
        let is_slacks = |url: &str| client.is_slacks(&url.parse().unwrap());
        assert!(is_slacks("https://files.slack.com/files-pri/T-F/a.png"));
        for url in [
            "http://files.slack.com/a",
            "https://slack.com.example/a",
            "https://notslack.com/a",
            "https://files.slack.com@example.com/a",
        ] {
            assert!(!is_slacks(url), "{url}");
        }
    }
}

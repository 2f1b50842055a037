//! Fetches the default model from Hugging Face, once.

use std::fs::{self, File};
use std::io::{self, Read};
use std::path::PathBuf;
use std::time::Duration;

use th_error::{Cannot, Error, Result};
use th_team::dirs;

use crate::local::FILES;

pub const DEFAULT_MODEL: &str = "intfloat/e5-small-v2";

pub fn default_folder() -> Result<PathBuf> {
    Ok(dirs::xdg("XDG_DATA_HOME", ".local/share")?.join("th/models").join(DEFAULT_MODEL))
}

/// Returns the model's folder. `watch` wraps each download, given its size, so as to show progress.
pub fn download(watch: impl Fn(u64, Box<dyn Read>) -> Box<dyn Read>) -> Result<PathBuf> {
    let dir = dirs::private(default_folder()?)?;
    let _turn = File::open(&dir).and_then(|dir| dir.lock().map(|()| dir)).cannot("lock", dir.display())?;
    let hub = dirs::from_env("HF_ENDPOINT").unwrap_or("https://huggingface.co".into());
    for name in FILES.iter().filter(|name| !dir.join(name).exists()) {
        let url = hub.join(DEFAULT_MODEL).join("resolve/main").join(name).display().to_string();
        let body = crate::http::client(Duration::from_hours(2)).get(&url).call().map_err(|cause| {
            Error::new("no-model", format!("cannot download {url}: {cause}"))
                .hint("try again, or name a folder that holds the model with --model DIR")
        })?;
        let body = body.into_body();
        let mut source = watch(body.content_length().unwrap_or(0), Box::new(body.into_reader()));
        let draft = dir.join("download");
        let saved = File::create(&draft)
            .and_then(|mut file| io::copy(&mut source, &mut file).and_then(|_| file.sync_all()));
        saved.and_then(|()| fs::rename(&draft, dir.join(name))).cannot("download", &url)?;
    }
    Ok(dir)
}

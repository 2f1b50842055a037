//! Messages on their way out, kept on disk until they have arrived.
//!
//! Any process may add a [`Notice`], and whichever [`Courier`] holds a route's lock delivers for all of them,
//! in order within each thread. Everything is redacted and defused on its way in, so nothing that is
//! stored here can leak a secret or ping anyone.

mod courier;
mod destinations;
mod notice;
mod post;
pub mod reports;

use std::path::PathBuf;
use std::time::Duration;

pub use courier::{Courier, Round, Route};
pub use destinations::Destinations;
use jiff::Timestamp;
pub use notice::{Attachment, LARGEST_FILE, Notice};
pub use post::Target;
use post::{Body, Post};
use th_db::{Bell, Database, Tx, json, parsed};
use th_error::{Error, Result};
pub use th_slack::Failure;
use th_slack::Ts;
use th_team::Team;

pub struct Outbox {
    database: Database,
    /// Whoever locks a route's folder in here delivers on that route.
    locks: PathBuf,
}

/// Where a notice stands.
#[derive(Debug, PartialEq)]
pub enum Standing {
    /// With the channel and `ts` of its first message in Slack, if it has one.
    Sent(Option<(String, Ts)>),
    Queued,
    Failed(Error),
}

impl Outbox {
    pub fn open(team: &Team) -> Result<Outbox> {
        let dir = team.state_dir()?;
        Ok(Outbox {
            database: Database::open(&dir.join("outbox.db"), &[include_str!("v1.sql")])?,
            locks: dir.join("courier"),
        })
    }

    /// Stores a notice for each of `targets`, unless its key has been there before. Returns its key.
    pub fn add(&self, notice: &Notice, targets: &[Target]) -> Result<String> {
        Ok(self.add_all([(notice, targets)])?.remove(0))
    }

    /// As [`Outbox::add`], with one sync for all.
    pub fn add_all<'a>(
        &self,
        notices: impl IntoIterator<Item = (&'a Notice, &'a [Target])>,
    ) -> Result<Vec<String>> {
        let (mut keys, mut posts) = (Vec::new(), Vec::<Vec<_>>::new());
        for (notice, targets) in notices {
            keys.push(notice.key.clone().unwrap_or_else(|| uuid::Uuid::new_v4().to_string()));
            posts.push(targets.iter().flat_map(|target| notice.posts(target)).collect());
        }
        self.database
            .write(|tx| keys.iter().zip(&posts).try_for_each(|(key, posts)| insert_new(tx, key, posts)))?;
        Ok(keys)
    }

    /// `None` for a key that is not known.
    pub fn standing(&self, key: &str) -> Result<Option<Standing>> {
        let posts = self.database.read(|tx| posts_of(tx, key))?;
        Ok(if let Some(error) = posts.iter().find_map(|(_, post)| post.error.clone()) {
            Some(Standing::Failed(error))
        } else if posts.iter().any(|(state, _)| state == "queued") {
            Some(Standing::Queued)
        } else {
            (!posts.is_empty()).then(|| {
                Standing::Sent(
                    posts.iter().find_map(|(_, post)| post.channel_id.clone().zip(post.ts.clone())),
                )
            })
        })
    }

    /// The keys of the notices that have not gone yet, oldest first.
    pub fn queued(&self) -> Result<Vec<String>> {
        let query = "SELECT notice FROM posts INDEXED BY posts_queued WHERE state = 'queued' GROUP BY notice ORDER BY min(seq)";
        self.database.read(|tx| tx.rows(query, [], |row| row.get(0)))
    }

    /// When the oldest post that has not gone was queued.
    pub fn waiting_since(&self) -> Result<Option<Timestamp>> {
        let query = "SELECT min(created) FROM posts INDEXED BY posts_queued WHERE state = 'queued'";
        let oldest = self.database.read(|tx| tx.rows(query, [], |row| row.get::<_, Option<i64>>(0)))?[0];
        Ok(oldest.and_then(|second| Timestamp::from_second(second).ok()))
    }

    /// Why the latest post to be settled will never arrive, if so.
    pub fn last_failure(&self) -> Result<Option<Error>> {
        let query = "SELECT post FROM posts WHERE state != 'queued' ORDER BY seq DESC LIMIT 1";
        let last: Option<Post> = self.database.read(|tx| tx.rows(query, [], |row| parsed(row, 0)))?.pop();
        Ok(last.and_then(|post| post.error))
    }

    /// Gives up on what is left of a notice's posts to Slack.
    pub fn withdraw(&self, key: &str, why: &Error) -> Result<()> {
        self.database.write(|tx| {
            let left =
                tx.rows("SELECT post, seq FROM posts WHERE notice = ? AND state = 'queued'", [key], |row| {
                    Ok((parsed(row, 0)?, row.get(1)?))
                })?;
            let mut to_slack = left
                .into_iter()
                .filter(|(post, _): &(Post, i64)| matches!(post.target, Target::Slack { .. }));
            to_slack.try_for_each(|(post, seq)| settle(tx, seq, Post { error: Some(why.clone()), ..post }))
        })
    }

    /// The tasks whose questions stand in this thread, and were asked before `reply`.
    pub fn questions(&self, channel: &str, thread: &Ts, reply: &Ts) -> Result<Vec<String>> {
        let query = "SELECT task FROM questions WHERE channel = ? AND thread = ? AND ts < ? ORDER BY ts";
        self.database.read(|tx| tx.rows(query, [channel, &thread.0, &reply.0], |row| row.get(0)))
    }

    pub fn has_spoken_in(&self, channel: &str, thread: &Ts) -> Result<bool> {
        let query = "SELECT 1 FROM threads WHERE channel = ? AND ts = ?";
        Ok(!self.database.read(|tx| tx.rows(query, [channel, &thread.0], |_| Ok(())))?.is_empty())
    }

    /// The threads that began before `before` in which the bot has spoken most lately, and since `since`.
    pub fn older_threads(&self, channel: &str, before: &Ts, since: &Ts) -> Result<Vec<Ts>> {
        let query = "SELECT ts FROM threads WHERE channel = ? AND ts < ? AND active > ? ORDER BY active DESC LIMIT 50";
        self.database.read(|tx| tx.rows(query, [channel, &before.0, &since.0], |row| row.get(0).map(Ts)))
    }

    /// Rings when a notice is added or a post is settled.
    pub fn bell(&self) -> Bell {
        self.database.bell()
    }

    pub fn ring(&self) {
        self.database.ring();
    }

    /// Forgets what was settled over 30 days ago, and with it those keys.
    pub fn prune(&self) -> Result<()> {
        let (cutoff, oldest) = (
            Timestamp::now() - Duration::from_hours(24 * 30),
            "SELECT created FROM posts ORDER BY seq LIMIT 1",
        );
        if self
            .database
            .read(|tx| tx.rows(oldest, [], |row| row.get::<_, i64>(0)))?
            .pop()
            .is_some_and(|time| time < cutoff.as_second())
        {
            self.database.write(|tx| {
                tx.execute("DELETE FROM posts WHERE created < ? AND state != 'queued'", [cutoff.as_second()])
            })?;
        }
        Ok(())
    }
}

fn posts_of(tx: &Tx, key: &str) -> Result<Vec<(String, Post)>> {
    tx.rows("SELECT state, post FROM posts WHERE notice = ? ORDER BY seq", [key], |row| {
        Ok((row.get(0)?, parsed(row, 1)?))
    })
}

fn insert_new(tx: &Tx, key: &str, posts: &[(Post, Vec<u8>)]) -> Result<()> {
    let earlier = posts_of(tx, key)?;
    // What failed for good is tried again, in case its cause has been put right.
    tx.execute("DELETE FROM posts WHERE notice = ? AND state = 'failed'", [key])?;
    let is_new = |post: &Post| !earlier.iter().any(|(state, old)| state != "failed" && old.repeats(post));
    posts
        .iter()
        .filter(|(post, _)| is_new(post))
        .try_for_each(|(post, content)| insert(tx, key, post, content))
}

fn insert(tx: &Tx, key: &str, post: &Post, content: &[u8]) -> Result<()> {
    tx.announce();
    let values = (key, post.lane(), Timestamp::now().as_second(), json(post));
    tx.execute(
        "INSERT INTO posts (notice, lane, state, created, post) VALUES (?, ?, 'queued', ?, ?)",
        values,
    )?;
    if !content.is_empty() {
        tx.execute("INSERT INTO contents VALUES (last_insert_rowid(), ?)", [content])?;
    }
    Ok(())
}

/// Records that a post has arrived, or with an `error` that it never will. Its content goes.
fn settle(tx: &Tx, seq: i64, post: Post) -> Result<()> {
    tx.announce();
    if let (Some(channel), Some(ts)) = (&post.channel_id, &post.ts) {
        let thread = post.target.thread().unwrap_or(&ts.0);
        if let Some(task) = &post.question_of {
            tx.execute(
                "INSERT OR REPLACE INTO questions VALUES (?, ?, ?, ?)",
                [channel, thread, task, &ts.0],
            )?;
        }
        if post.question_of.is_some() || thread != ts.0 {
            tx.execute("INSERT OR REPLACE INTO threads VALUES (?, ?, ?)", [channel, thread, &ts.0])?;
        }
    }
    let state = if post.error.is_some() { "failed" } else { "sent" };
    tx.execute("DELETE FROM contents WHERE seq = ?", [seq])?;
    tx.execute(
        "UPDATE posts SET state = ?, post = ? WHERE seq = ?",
        (state, json(&Post { body: Body::Gone, ..post }), seq),
    )
    .map(drop)
}

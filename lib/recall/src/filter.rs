//! The part of memory that a search or a timeline is about.

use serde::{Deserialize, Serialize};
use th_db::Tx;
use th_error::Result;
use th_memory::index::Entry;
use th_memory::rolls::{self, Roll};
use th_transcript::Role;

#[derive(Default, Serialize, Deserialize)]
pub struct Filter {
    pub persona: Option<String>,
    /// An absolute folder with all under it, or else the name of one.
    pub project: Option<String>,
    /// Any role, if there is none.
    pub roles: Vec<Role>,
    pub since: Option<i64>,
    pub until: Option<i64>,
}

/// A filter, with the conversations that it lets through.
pub struct Within<'a> {
    filter: &'a Filter,
    /// Bytes of text by conversation id, and 0 for those that are left out.
    sizes: Vec<f32>,
    pub rolls: Vec<Roll>,
    pub conversations: f32,
    pub mean_size: f32,
}

impl Filter {
    pub(crate) fn resolve(&self, tx: &Tx) -> Result<Within<'_>> {
        let clauses = "(?1 IS NULL OR persona = ?1 COLLATE NOCASE)
            AND (?2 IS NULL OR iif(?2 LIKE '/%', instr(project || '/', ?2) = 1, instr(project || '/', '/' || ?2)))";
        let project = self.project.as_ref().map(|project| format!("{}/", project.trim_end_matches('/')));
        let rolls = rolls::read(tx, clauses, (&self.persona, project))?;
        let members = || rolls.iter().flat_map(Roll::members);
        let mut sizes = vec![0.0; members().map(|(id, _)| id as usize + 1).max().unwrap_or(0)];
        members().for_each(|(id, bytes)| sizes[id as usize] = bytes as f32);
        let conversations = members().count() as f32;
        Ok(Within {
            filter: self,
            mean_size: sizes.iter().sum::<f32>() / conversations,
            sizes,
            conversations,
            rolls,
        })
    }
}

impl Within<'_> {
    /// One more than the greatest id of a conversation in it.
    pub fn ids(&self) -> usize {
        self.sizes.len()
    }

    /// `None` for a conversation that is left out.
    #[inline]
    pub fn size(&self, conversation: u32) -> Option<f32> {
        self.sizes.get(conversation as usize).copied().filter(|size| *size > 0.0)
    }

    /// Whether a message of a conversation that is let through may be a hit.
    #[inline]
    pub fn admits(&self, entry: Entry, role: Role) -> bool {
        let Filter { roles, since, until, .. } = self.filter;
        (roles.is_empty() || roles.contains(&role))
            && since.is_none_or(|since| entry.time() >= since)
            && until.is_none_or(|until| entry.time() < until)
    }
}

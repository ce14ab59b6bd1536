//! The small contents that were read lately. A log's bytes never change, so these cannot go out of date.

use quick_cache::{Weighter, sync::Cache};

use super::{Piece, Stored};
use crate::store::Content;

/// The memory for all of them.
const MEMORY: u64 = 8 << 20;

/// A larger content would push out too many others.
const LARGEST: u64 = 16 << 10;

#[derive(Clone)]
struct ByMemory;

impl Weighter<Content, Vec<Piece>> for ByMemory {
    fn weight(&self, content: &Content, pieces: &Vec<Piece>) -> u64 {
        content.stored_bytes() + (size_of::<Content>() + size_of_val(&pieces[..])) as u64
    }
}

pub(in crate::store) struct RecentContents(Cache<Content, Vec<Piece>, ByMemory>);

impl Default for RecentContents {
    fn default() -> Self {
        Self(Cache::with_weighter(4096, MEMORY, ByMemory))
    }
}

impl RecentContents {
    /// The pieces of all of a content.
    pub(super) fn get(&self, content: &Content) -> Option<Vec<Piece>> {
        self.0.get(content)
    }

    /// Keeps the pieces of all of a content, if they are few bytes and all at hand.
    pub(super) fn keep(&self, content: Content, pieces: &[Piece]) {
        let are_at_hand = pieces.iter().all(|piece| matches!(piece.stored, Stored::Bytes(_)));
        if are_at_hand && content.stored_bytes() <= LARGEST {
            self.0.insert(content, pieces.to_vec());
        }
    }
}

//! Answers that can never change, kept up to a size.

use mirage_types::{Errno, Result};
use quick_cache::{
    DefaultHashBuilder, OptionsBuilder, Weighter,
    sync::{Cache, DefaultLifecycle},
};

/// What an entry costs beside its value.
const OVERHEAD: u64 = 160;

/// Weighs a value in bytes.
#[derive(Clone)]
pub(super) struct Scale<V>(fn(&V) -> usize);

impl<V> Weighter<String, V> for Scale<V> {
    fn weight(&self, _: &String, value: &V) -> u64 {
        self.0(value) as u64 + OVERHEAD
    }
}

pub(super) type Memo<V> = Cache<String, V, Scale<V>>;

/// A memo of `budget` bytes. It has one shard, so that one large value fits.
pub(super) fn memo<V: Clone>(budget: u64, size: fn(&V) -> usize) -> Result<Memo<V>> {
    let mut options = OptionsBuilder::new();
    options.shards(1).weight_capacity(budget).estimated_items_capacity(1024);
    let options = options.build().map_err(|error| Errno::Invalid.because(error))?;
    let hasher = DefaultHashBuilder::default();
    let lifecycle = DefaultLifecycle::default();
    Ok(Memo::with_options(options, Scale(size), hasher, lifecycle))
}

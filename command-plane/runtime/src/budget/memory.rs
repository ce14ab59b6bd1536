//! Charges each allocation to the script that made it.
//!
//! Counting in the allocator meters every command and every library with no code of their own. A
//! block is often freed on another thread than the one that made it (an output chunk, say), so each
//! block ends with a four-byte tag that names its account. An allocator cannot refuse without
//! aborting, so passing a limit only raises a flag, which the script's next check sees.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU32, Ordering::Relaxed};

use bytes::Bytes;
use parking_lot::Mutex;

use super::Limit;

/// How many scripts can run at once. Account 0 stands for everything that is not a script.
const ACCOUNTS: usize = 1 << 14;
/// A thread counts this many bytes privately before it touches the shared counters.
const BATCH: i64 = 128 << 10;
/// When the process is full, a script that holds less than this is spared: it is not the cause.
const MODEST: i64 = 8 << 20;
/// Fewer bytes are copied when they are adopted, since they may keep a far larger buffer alive.
const COPIED: usize = 32 << 10;
const TAG: usize = size_of::<u32>();

struct Ledger {
    /// The index, plus a count of uses that tells this script's blocks from an earlier one's.
    tag: AtomicU32,
    used: AtomicI64,
    limit: AtomicI64,
    /// 0, or which limit was passed: 1 for the script's own, 2 for the process's.
    passed: AtomicU8,
}

static LEDGERS: [Ledger; ACCOUNTS] = [const {
    Ledger {
        tag: AtomicU32::new(0),
        used: AtomicI64::new(0),
        limit: AtomicI64::new(0),
        passed: AtomicU8::new(0),
    }
}; ACCOUNTS];
static TOTAL: AtomicI64 = AtomicI64::new(0);
static TOTAL_LIMIT: AtomicI64 = AtomicI64::new(i64::MAX);
/// The highest index handed out so far, and the tags that are free for reuse.
static FREE: Mutex<(u32, Vec<u32>)> = Mutex::new((0, Vec::new()));

thread_local! {
    /// The tag that this thread charges, and the bytes not yet posted to it.
    static CURRENT: Cell<(u32, i64)> = const { Cell::new((0, 0)) };
}

/// Sets the memory that all scripts of this process may hold together.
pub fn set_process_memory(bytes: u64) {
    TOTAL_LIMIT.store(signed(bytes), Relaxed);
}

pub(super) fn process_memory() -> u64 {
    TOTAL_LIMIT.load(Relaxed).unsigned_abs()
}

fn signed(bytes: u64) -> i64 {
    bytes.min(1 << 60) as i64
}

fn ledger(tag: u32) -> &'static Ledger {
    &LEDGERS[tag as usize % ACCOUNTS]
}

impl Ledger {
    fn verdict(&self, used: i64, total: i64) -> u8 {
        if used > self.limit.load(Relaxed) {
            1
        } else if used > MODEST && total > TOTAL_LIMIT.load(Relaxed) {
            2
        } else {
            0
        }
    }
}

fn post(tag: u32, bytes: i64) {
    let ledger = ledger(tag);
    if tag == 0 || ledger.tag.load(Relaxed) != tag {
        return;
    }
    let used = ledger.used.fetch_add(bytes, Relaxed) + bytes;
    let total = TOTAL.fetch_add(bytes, Relaxed) + bytes;
    if bytes > 0
        && let verdict @ 1.. = ledger.verdict(used, total)
    {
        ledger.passed.store(verdict, Relaxed);
    }
}

/// Charges `bytes` to `owner`, or to this thread's account if there is none, and returns the tag.
#[inline]
fn charge(owner: Option<u32>, bytes: i64) -> u32 {
    CURRENT.with(|current| {
        let (tag, pending) = current.get();
        match owner {
            Some(owner) if owner != tag => post(owner, bytes),
            _ if (pending + bytes).abs() < BATCH => current.set((tag, pending + bytes)),
            _ => {
                current.set((tag, 0));
                post(tag, pending + bytes);
            }
        }
        tag
    })
}

/// Charges this thread's script, while it holds them, for bytes that another thread has allocated.
pub fn adopt(bytes: Bytes) -> Bytes {
    struct Adopted(Bytes, u32);
    impl AsRef<[u8]> for Adopted {
        fn as_ref(&self) -> &[u8] {
            &self.0
        }
    }
    impl Drop for Adopted {
        fn drop(&mut self) {
            charge(Some(self.1), -(self.0.len() as i64));
        }
    }
    if bytes.len() < COPIED {
        return Bytes::copy_from_slice(&bytes);
    }
    let tag = charge(None, bytes.len() as i64);
    Bytes::from_owner(Adopted(bytes, tag))
}

/// One script's line in the books.
pub(super) struct Account {
    tag: u32,
    ledger: &'static Ledger,
}

impl Account {
    /// Opens an account, unless all are in use.
    pub(super) fn open(limit: u64) -> Option<Self> {
        let mut free = FREE.lock();
        let tag = match free.1.pop() {
            Some(old) => old.wrapping_add(ACCOUNTS as u32),
            None if free.0 as usize + 1 < ACCOUNTS => {
                free.0 += 1;
                free.0
            }
            None => return None,
        };
        let ledger = ledger(tag);
        // A free that raced with the last close may have left a balance.
        TOTAL.fetch_sub(ledger.used.swap(0, Relaxed), Relaxed);
        ledger.limit.store(signed(limit), Relaxed);
        ledger.passed.store(0, Relaxed);
        ledger.tag.store(tag, Relaxed);
        Some(Self { tag, ledger })
    }

    /// Runs `work` with this thread's allocations charged here.
    pub(super) fn enter<T>(&self, work: impl FnOnce() -> T) -> T {
        struct Restore((u32, i64));
        impl Drop for Restore {
            fn drop(&mut self) {
                let (tag, pending) = CURRENT.replace(self.0);
                post(tag, pending);
            }
        }
        let _restore = Restore(CURRENT.replace((self.tag, 0)));
        work()
    }

    /// The limit that has been passed, if any.
    #[inline]
    pub(super) fn passed(&self) -> Option<Limit> {
        limit_of(self.ledger.passed.load(Relaxed))
    }

    /// The limit that `bytes` more would pass, if any.
    pub(super) fn would_pass(&self, bytes: u64) -> Option<Limit> {
        let more = signed(bytes);
        limit_of(
            self.ledger.verdict(self.ledger.used.load(Relaxed) + more, TOTAL.load(Relaxed) + more),
        )
    }

    /// Counts memory that does not come from the allocator.
    pub(super) fn adjust(&self, bytes: i64) {
        post(self.tag, bytes);
    }

    pub(super) fn used(&self) -> u64 {
        self.ledger.used.load(Relaxed).max(0).unsigned_abs()
    }
}

#[inline]
fn limit_of(verdict: u8) -> Option<Limit> {
    match verdict {
        0 => None,
        1 => Some(Limit::Memory),
        _ => Some(Limit::ProcessMemory),
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.ledger.tag.store(0, Relaxed);
        TOTAL.fetch_sub(self.ledger.used.swap(0, Relaxed), Relaxed);
        FREE.lock().1.push(self.tag);
    }
}

/// An allocator that charges scripts for what they hold. A program that runs scripts must install
/// it as its `#[global_allocator]`, or only [`Budget::reserve`](super::Budget::reserve) limits memory.
pub struct Metered<A>(pub A);

#[inline]
fn padded(size: usize, align: usize) -> Option<Layout> {
    Layout::from_size_align(size + TAG, align).ok()
}

/// Charges a new block to this thread's account and tags it.
///
/// # Safety
/// `block` is null, or has room for `size + TAG` bytes.
#[inline]
unsafe fn tagged(block: *mut u8, size: usize) -> *mut u8 {
    if !block.is_null() {
        // SAFETY: the caller vouches for the room.
        unsafe { block.add(size).cast::<u32>().write_unaligned(charge(None, size as i64)) };
    }
    block
}

// SAFETY: each call goes to the inner allocator with the caller's alignment and a size larger by
// `TAG`, the same on allocation and on release. The tag lies past the bytes that the caller owns.
unsafe impl<A: GlobalAlloc> GlobalAlloc for Metered<A> {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        padded(layout.size(), layout.align()).map_or(std::ptr::null_mut(), |wide| unsafe {
            tagged(self.0.alloc(wide), layout.size())
        })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        padded(layout.size(), layout.align()).map_or(std::ptr::null_mut(), |wide| unsafe {
            tagged(self.0.alloc_zeroed(wide), layout.size())
        })
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        unsafe {
            let owner = block.add(layout.size()).cast::<u32>().read_unaligned();
            charge(Some(owner), -(layout.size() as i64));
            self.0.dealloc(
                block,
                Layout::from_size_align_unchecked(layout.size() + TAG, layout.align()),
            );
        }
    }

    #[inline]
    unsafe fn realloc(&self, block: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let Some(wide) = padded(size, layout.align()) else { return std::ptr::null_mut() };
        unsafe {
            let owner = block.add(layout.size()).cast::<u32>().read_unaligned();
            let old = Layout::from_size_align_unchecked(layout.size() + TAG, layout.align());
            let moved = self.0.realloc(block, old, wide.size());
            if !moved.is_null() {
                charge(Some(owner), -(layout.size() as i64));
            }
            tagged(moved, size)
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[global_allocator]
    static ALLOCATOR: Metered<std::alloc::System> = Metered(std::alloc::System);

    #[test]
    fn adopted_bytes_count_until_their_last_slice_is_dropped() {
        let (account, bytes) = (Account::open(4 << 20).unwrap(), Bytes::from(vec![1; 5 << 20]));
        let slice = account.enter(|| adopt(bytes).slice(..1));
        assert!(account.used() >= 5 << 20 && account.passed() == Some(Limit::Memory));
        drop(slice);
        assert_eq!(account.used(), 0);
    }

    #[test]
    fn holding_more_than_the_limit_raises_the_flag() {
        let account = Account::open(4 << 20).unwrap();
        account.enter(|| {
            let mut held = std::hint::black_box(vec![1u8; 3 << 20]);
            assert_eq!(account.passed(), None);
            held.resize(5 << 20, 2);
        });
        assert_eq!(account.passed(), Some(Limit::Memory));
    }

    #[test]
    fn a_block_freed_on_another_thread_is_credited_to_its_owner() {
        let account = Account::open(4 << 20).unwrap();
        for _ in 0..10 {
            let block = account.enter(|| vec![1u8; 1 << 20]);
            assert!(account.used() >= 1 << 20);
            std::thread::spawn(move || drop(block)).join().unwrap();
        }
        assert_eq!((account.passed(), account.used()), (None, 0));
    }
}

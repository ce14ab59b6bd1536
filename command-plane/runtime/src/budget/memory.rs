//! Charges each allocation to the script that made it.
//!
//! Counting in the allocator meters every command and every library with no code of their own. A
//! block is often freed on another thread than the one that made it (an output chunk, say), so each
//! block ends with a four-byte tag that names its account. An allocator cannot refuse without
//! aborting, so passing a limit only raises a flag, which the script's next check sees.
//!
//! When all scripts together hold too much, the one that is stopped is the largest of the tenant that
//! holds most. So nobody's job fails for what another tenant sits on.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::cell::Cell;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicI64, AtomicU8, AtomicU32, AtomicUsize, Ordering::Relaxed};

use bytes::Bytes;
use parking_lot::Mutex;

use super::Limit;

/// How many scripts can run at once. Account 0 stands for everything that is not a script.
const ACCOUNTS: usize = 1 << 14;
/// A thread counts this many bytes privately before it touches the shared counters.
const BATCH: i64 = 128 << 10;
/// When the process is full, a script that holds less than this stops nobody: it is not the cause.
const MODEST: i64 = 8 << 20;
/// Fewer bytes are copied when they are adopted, since they may keep a far larger buffer alive.
const COPIED: usize = 32 << 10;
const TAG: usize = size_of::<u32>();

struct Ledger {
    /// The index, plus a count of uses that tells this script's blocks from an earlier one's.
    tag: AtomicU32,
    used: AtomicI64,
    limit: AtomicI64,
    /// One of the three states below.
    state: AtomicU8,
    /// A hash of its tenant. The allocator can sum by that without allocating.
    tenant: AtomicU8,
}

const RUNNING: u8 = 0;
const PAST_OWN_LIMIT: u8 = 1;
const EVICTED: u8 = 2;

static LEDGERS: [Ledger; ACCOUNTS] = [const {
    Ledger {
        tag: AtomicU32::new(0),
        used: AtomicI64::new(0),
        limit: AtomicI64::new(0),
        state: AtomicU8::new(RUNNING),
        tenant: AtomicU8::new(0),
    }
}; ACCOUNTS];
static TOTAL: AtomicI64 = AtomicI64::new(0);
static TOTAL_LIMIT: AtomicI64 = AtomicI64::new(i64::MAX);
/// In a worker, the most that the whole process may hold. Elsewhere it is 0.
static HARD_LIMIT: AtomicI64 = AtomicI64::new(0);
/// What a worker holds.
static WHOLE: AtomicI64 = AtomicI64::new(0);
/// The highest index handed out so far.
static HIGHEST: AtomicUsize = AtomicUsize::new(0);
/// The tags that are free for reuse.
static FREE: Mutex<Vec<u32>> = Mutex::new(Vec::new());

thread_local! {
    /// The tag that this thread charges, and the bytes not yet posted to it.
    static CURRENT: Cell<(u32, i64)> = const { Cell::new((0, 0)) };
}

/// Sets the memory that all scripts of this process may hold together.
pub fn set_process_memory(bytes: u64) {
    TOTAL_LIMIT.store(signed(bytes), Relaxed);
}

/// The exit status of a worker that has passed its limit.
pub(crate) const OUT_OF_MEMORY: i32 = 125;

/// Counts all that this process allocates from now on, and ends it at once if that passes `bytes`.
pub(crate) fn limit_whole_process(bytes: u64) {
    HARD_LIMIT.store(signed(bytes).max(1), Relaxed);
}

pub(crate) fn whole_process_memory() -> u64 {
    WHOLE.load(Relaxed).max(0).unsigned_abs()
}

fn post_to_whole_process(bytes: i64) {
    let limit = HARD_LIMIT.load(Relaxed);
    if limit > 0 && WHOLE.fetch_add(bytes, Relaxed).saturating_add(bytes) > limit {
        // SAFETY: it has no conditions, and allocates nothing.
        unsafe { libc::_exit(OUT_OF_MEMORY) }
    }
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

/// The script to stop if those that still run hold more than `limit`, once `asking` has `more` bytes.
fn choose_victim<'a>(
    ledgers: &'a [Ledger],
    asking: &Ledger,
    more: i64,
    limit: i64,
) -> Option<&'a Ledger> {
    let running = || ledgers.iter().filter(|ledger| ledger.state.load(Relaxed) == RUNNING);
    let tenant = |ledger: &Ledger| usize::from(ledger.tenant.load(Relaxed));
    let used = |ledger: &Ledger| {
        ledger.used.load(Relaxed) + if std::ptr::eq(ledger, asking) { more } else { 0 }
    };
    let mut by_tenant = [0; 256];
    for ledger in running() {
        by_tenant[tenant(ledger)] += used(ledger);
    }
    if by_tenant.iter().sum::<i64>() <= limit {
        return None;
    }
    running().max_by_key(|ledger| (by_tenant[tenant(ledger)], used(ledger)))
}

impl Ledger {
    /// Stops whoever must be stopped for this script to hold `more` bytes than it does.
    fn make_room(&self, more: i64) {
        let used = self.used.load(Relaxed) + more;
        if used > self.limit.load(Relaxed) {
            self.state.store(PAST_OWN_LIMIT, Relaxed);
            return;
        }
        let limit = TOTAL_LIMIT.load(Relaxed);
        if used <= MODEST || TOTAL.load(Relaxed) + more <= limit {
            return;
        }
        let ledgers = &LEDGERS[..=HIGHEST.load(Relaxed)];
        while self.state.load(Relaxed) == RUNNING
            && let Some(victim) = choose_victim(ledgers, self, more, limit)
        {
            victim.state.store(EVICTED, Relaxed);
        }
        // Those that were stopped take a moment to let go, in which the process must not run out.
        if TOTAL.load(Relaxed) > limit + limit / 2 {
            self.state.store(EVICTED, Relaxed);
        }
    }
}

fn post(tag: u32, bytes: i64) {
    post_to_whole_process(bytes);
    let ledger = ledger(tag);
    if tag == 0 || ledger.tag.load(Relaxed) != tag {
        return;
    }
    ledger.used.fetch_add(bytes, Relaxed);
    TOTAL.fetch_add(bytes, Relaxed);
    if bytes > 0 {
        ledger.make_room(0);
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
        let tag = match free.pop() {
            Some(old) => old.wrapping_add(ACCOUNTS as u32),
            None if HIGHEST.load(Relaxed) + 1 < ACCOUNTS => {
                HIGHEST.fetch_add(1, Relaxed) as u32 + 1
            }
            None => return None,
        };
        let ledger = ledger(tag);
        // A free that raced with the last close may have left a balance.
        TOTAL.fetch_sub(ledger.used.swap(0, Relaxed), Relaxed);
        ledger.limit.store(signed(limit), Relaxed);
        ledger.state.store(RUNNING, Relaxed);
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
        match self.ledger.state.load(Relaxed) {
            RUNNING => None,
            PAST_OWN_LIMIT => Some(Limit::Memory),
            _ => Some(Limit::ProcessMemory),
        }
    }

    /// The limit that `bytes` more would pass, if any.
    pub(super) fn would_pass(&self, bytes: u64) -> Option<Limit> {
        self.ledger.make_room(signed(bytes));
        self.passed()
    }

    pub(super) fn set_tenant(&self, tenant: &str) {
        let mut hasher = DefaultHasher::new();
        tenant.hash(&mut hasher);
        self.ledger.tenant.store(hasher.finish() as u8, Relaxed);
    }

    pub(super) fn eviction(&self) -> Eviction {
        Eviction { tag: self.tag }
    }

    /// Counts memory that does not come from the allocator.
    pub(super) fn adjust(&self, bytes: i64) {
        post(self.tag, bytes);
    }

    pub(super) fn used(&self) -> u64 {
        self.ledger.used.load(Relaxed).max(0).unsigned_abs()
    }
}

/// Tells whether a script has been chosen to make room, without keeping its account open.
pub(super) struct Eviction {
    tag: u32,
}

impl Eviction {
    pub(super) fn is_due(&self) -> bool {
        let ledger = ledger(self.tag);
        ledger.state.load(Relaxed) == EVICTED && ledger.tag.load(Relaxed) == self.tag
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.ledger.tag.store(0, Relaxed);
        TOTAL.fetch_sub(self.ledger.used.swap(0, Relaxed), Relaxed);
        FREE.lock().push(self.tag);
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
    } else {
        // The system has refused it, and a worker should still name its limit.
        post_to_whole_process(size as i64);
    }
    block
}

/// A block of zeros. A large one, such as FUSE's buffer of 16 MiB, is often hardly used. So its whole pages are
/// given back to the kernel, which clears each at its first use.
///
/// # Safety
/// As for [`GlobalAlloc::alloc_zeroed`]. The allocator's memory is private and anonymous.
#[inline]
unsafe fn zeroed(allocator: &impl GlobalAlloc, layout: Layout) -> *mut u8 {
    const LARGE: usize = 8 << 20;
    /// A multiple of every size of page.
    const STEP: usize = 64 << 10;
    // SAFETY: all three ranges lie within the new block.
    unsafe {
        if layout.size() < LARGE || !cfg!(target_os = "linux") {
            return allocator.alloc_zeroed(layout);
        }
        let block = allocator.alloc(layout);
        if !block.is_null() {
            let head = block.addr().next_multiple_of(STEP) - block.addr();
            let pages = (layout.size() - head) / STEP * STEP;
            let is_cleared = libc::madvise(block.add(head).cast(), pages, libc::MADV_DONTNEED) == 0;
            let rest = if is_cleared { head + pages } else { head };
            block.write_bytes(0, head);
            block.add(rest).write_bytes(0, layout.size() - rest);
        }
        block
    }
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
            tagged(zeroed(&self.0, wide), layout.size())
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

    #[test]
    fn a_large_block_of_zeros_has_nothing_of_an_earlier_one() {
        let allocator = Metered(std::alloc::System);
        let layout = Layout::from_size_align((9 << 20) + 5, 1).unwrap();
        for _ in 0..3 {
            // SAFETY: the block is used within its size, and freed with its layout.
            unsafe {
                let block = allocator.alloc_zeroed(layout);
                let bytes = std::slice::from_raw_parts_mut(block, layout.size());
                assert!(bytes.iter().all(|&byte| byte == 0));
                bytes.fill(1);
                allocator.dealloc(block, layout);
            }
        }
    }

    #[global_allocator]
    static ALLOCATOR: Metered<std::alloc::System> = Metered(std::alloc::System);

    #[test]
    fn the_largest_script_of_the_tenant_that_holds_most_makes_room() {
        let ledger = |(tenant, used): (u8, i64)| Ledger {
            tag: 0.into(),
            used: used.into(),
            limit: i64::MAX.into(),
            state: RUNNING.into(),
            tenant: tenant.into(),
        };
        let ledgers = [(1, 30), (1, 35), (2, 30)].map(ledger);
        let victim = |more| {
            let victim = choose_victim(&ledgers, &ledgers[2], more, 100)?;
            ledgers.iter().position(|ledger| std::ptr::eq(ledger, victim))
        };
        assert_eq!([victim(5), victim(20), victim(50)], [None, Some(1), Some(2)]);
        ledgers[1].state.store(EVICTED, Relaxed);
        assert_eq!(victim(20), None);
    }

    #[test]
    fn adopted_bytes_count_until_their_last_slice_is_dropped() {
        let account = Account::open(4 << 20).unwrap();
        let bytes = Bytes::from(vec![1; 5 << 20]);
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

//! Accounting for working memory.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// A limit on working memory, and how much of it is in use. Clones share the account.
#[derive(Clone, Debug)]
pub struct Budget(Arc<Account>);

#[derive(Debug, Default)]
struct Account {
    limit: usize,
    used: AtomicUsize,
    peak: AtomicUsize,
}

impl Budget {
    /// An unused budget of `limit` bytes.
    pub fn new(limit: usize) -> Self {
        Self(Arc::new(Account { limit, ..Account::default() }))
    }

    /// A budget that refuses nothing.
    pub fn unlimited() -> Self {
        Self::new(usize::MAX)
    }

    /// The limit, in bytes.
    pub fn limit(&self) -> usize {
        self.0.limit
    }

    /// The bytes not in use.
    pub fn free(&self) -> usize {
        self.0.limit.saturating_sub(self.0.used.load(Relaxed))
    }

    /// The most bytes that were in use at once.
    pub fn peak(&self) -> usize {
        self.0.peak.load(Relaxed)
    }

    /// Counts `bytes` as used until the lease is dropped. Callers check [`Budget::free`] first.
    pub fn lease(&self, bytes: usize) -> Lease {
        self.0.peak.fetch_max(self.0.used.fetch_add(bytes, Relaxed) + bytes, Relaxed);
        Lease { budget: self.clone(), bytes }
    }
}

/// Bytes that count against a [`Budget`] for as long as this lives.
#[derive(Debug)]
pub struct Lease {
    budget: Budget,
    bytes: usize,
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.budget.0.used.fetch_sub(self.bytes, Relaxed);
    }
}

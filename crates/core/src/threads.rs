//! The threads that all work on the host shares.
//!
//! A caller works through its own tasks, and helpers join in as they come free. It waits only for
//! those that have joined, and runs nobody else's task meanwhile. So calls may nest, or hold a lock
//! that other tasks want, and a short one never waits for a thread to wake.

use std::cell::Cell;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::{AtomicPtr, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, RwLock};
use std::thread;
use std::time::{Duration, Instant};

use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::Result;

/// How long a thread stays awake for what comes next. The passes of a small job are over sooner
/// than a sleeping core answers.
const VIGIL: Duration = Duration::from_micros(300);

/// The number of threads that work at once: one for each core, or `RAYON_NUM_THREADS`.
pub fn thread_count() -> usize {
    1 + helpers().map_or(0, ThreadPool::current_num_threads)
}

/// The result of `work` on each of `tasks`, in order, or the error of the earliest that fails.
pub fn in_parallel<T, R: Send>(
    tasks: impl ExactSizeIterator<Item = T> + Send,
    work: impl Fn(T) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    let count = tasks.len();
    let Some(helpers) = (count > 1).then(helpers).flatten() else {
        return tasks.map(work).collect();
    };
    let (queue, outcomes) = (Mutex::new(Some(tasks.enumerate())), Mutex::new(Vec::new()));
    let next = || lock(&queue).as_mut()?.next();
    share(helpers, count - 1, &|| {
        for (index, task) in std::iter::from_fn(next) {
            let outcome = panic::catch_unwind(AssertUnwindSafe(|| work(task)));
            if !matches!(outcome, Ok(Ok(_))) {
                *lock(&queue) = None;
            }
            lock(&outcomes).push((index, outcome));
        }
    });
    let mut outcomes = std::mem::take(&mut *lock(&outcomes));
    outcomes.sort_by_key(|(index, _)| *index);
    let resumed = |outcome: thread::Result<_>| outcome.unwrap_or_else(|p| panic::resume_unwind(p));
    outcomes.into_iter().map(|(_, outcome)| resumed(outcome)).collect()
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` here, and on up to `most` of the `helpers` that come before it has returned.
fn share(helpers: &ThreadPool, most: usize, work: &(dyn Fn() + Sync)) {
    // SAFETY: helpers use the reference only under the offer's read lock, and dropping the offer
    // takes it back under the write lock, before this function returns or unwinds.
    let lasting = unsafe { std::mem::transmute::<&(dyn Fn() + Sync), Work>(work) };
    let offer = Offer(Arc::new(RwLock::new(Some(lasting))));
    for _ in 0..helpers.current_num_threads().min(most) {
        let offered = offer.0.clone();
        helpers.spawn(move || {
            if let Ok(Some(work)) = offered.try_read().as_deref() {
                work();
            }
            stay_awake();
        });
    }
    work();
}

type Work = &'static (dyn Fn() + Sync);

/// Work that helpers may join until this is dropped, which waits for those that have.
struct Offer(Arc<RwLock<Option<Work>>>);

impl Drop for Offer {
    fn drop(&mut self) {
        let start = Instant::now();
        while self.0.try_write().is_err() && start.elapsed() < VIGIL {
            thread::yield_now();
        }
        *self.0.write().unwrap_or_else(PoisonError::into_inner) = None;
    }
}

/// Takes a helper's next jobs until none has come for a [`VIGIL`].
fn stay_awake() {
    thread_local!(static IDLE_SINCE: Cell<Option<Instant>> = const { Cell::new(None) });
    // The jobs that the loop runs end here too, and only restart its clock.
    if IDLE_SINCE.replace(Some(Instant::now())).is_none() {
        while IDLE_SINCE.get().is_some_and(|since| since.elapsed() < VIGIL) {
            rayon::yield_now();
            thread::yield_now();
        }
        IDLE_SINCE.set(None);
    }
}

/// This process's helpers, or none where it has one core or threads cannot start.
fn helpers() -> Option<&'static ThreadPool> {
    struct Crew {
        process: u32,
        helpers: Option<ThreadPool>,
    }
    // No lock, since a forked child would inherit it held. The child inherits no threads either,
    // so it starts its own.
    static CREW: AtomicPtr<Crew> = AtomicPtr::new(std::ptr::null_mut());
    let process = std::process::id();
    // SAFETY: the pointer is null, or comes from `Box::leak` below and is never freed.
    let known = unsafe { CREW.load(Ordering::Acquire).as_ref() };
    let crew = known.filter(|crew| crew.process == process).unwrap_or_else(|| {
        let crew: &Crew = Box::leak(Box::new(Crew { process, helpers: start_helpers() }));
        CREW.store(std::ptr::from_ref(crew).cast_mut(), Ordering::Release);
        crew
    });
    crew.helpers.as_ref()
}

fn start_helpers() -> Option<ThreadPool> {
    let asked = std::env::var("RAYON_NUM_THREADS").ok().and_then(|count| count.parse().ok());
    let threads: NonZero<usize> = asked.or_else(|| thread::available_parallelism().ok())?;
    let builder = ThreadPoolBuilder::new().num_threads(NonZero::new(threads.get() - 1)?.get());
    builder.thread_name(|index| format!("tenfold-{index}")).build().ok()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ensure;

    #[test]
    fn nested_calls_under_a_lock_keep_their_order() {
        let source = Mutex::new(());
        let rows = || {
            in_parallel(0..40usize, |row| {
                let _held = lock(&source);
                in_parallel(0..5usize, |column| Ok(5 * row + column))
            })
        };
        thread::scope(|scope| {
            for caller in Vec::from_iter((0..4).map(|_| scope.spawn(rows))) {
                assert!(caller.join().unwrap().unwrap().into_iter().flatten().eq(0..200));
            }
        });
    }

    #[test]
    fn the_earliest_failure_is_reported() {
        let failure = in_parallel(0..1000, |task| {
            ensure!(task < 300, "task {task} failed");
            Ok(())
        });
        assert_eq!(failure.unwrap_err().to_string(), "task 300 failed");
    }

    #[test]
    #[should_panic = "task 7"]
    fn a_panic_reaches_the_caller() {
        in_parallel(0..100, |task| if task == 7 { panic!("task 7") } else { Ok(()) }).ok();
    }
}

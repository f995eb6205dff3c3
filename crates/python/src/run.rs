//! Runs a job on a thread of its own, while the caller's thread, free of the GIL, watches for
//! Ctrl-C and shows progress.

use std::sync::mpsc::{self, Receiver, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, JoinHandle};
use std::time::Duration;

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use tenfold::{Flow, Options, Progress};

use crate::convert::OrRaise;

/// How often signals are handled and progress is shown.
const TICK: Duration = Duration::from_millis(50);

/// How long an interrupted job may take to hand over its best result so far.
const GRACE: Duration = Duration::from_millis(750);

/// What a main thread has on Linux.
const STACK_BYTES: usize = 8 << 20;

/// How to run a job. As an argument, it takes the dict of a Python function's `**options`.
#[derive(Default)]
pub struct Run {
    pub options: Options,
    /// The `progress` keyword.
    pub progress: Option<Py<PyAny>>,
}

impl Run {
    /// The result of `job`, which must pass on the options that it is given.
    pub fn call<T: Send + 'static>(
        self,
        py: Python<'_>,
        job: impl FnOnce(&Options) -> tenfold::Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.call_keeping(py, job, None)
    }

    /// As [`Run::call`]. On Ctrl-C, `keep` puts the best result so far on the exception.
    pub fn call_keeping<T: Send + 'static>(
        self,
        py: Python<'_>,
        job: impl FnOnce(&Options) -> tenfold::Result<T> + Send + 'static,
        keep: Option<Keep<T>>,
    ) -> PyResult<T> {
        let mut watcher = Watcher::new(py, self.progress)?;
        let mut worker = Worker::start(self.options, job)?;
        let outcome = loop {
            if let Some(result) = worker.wait(py, TICK) {
                break Ok(result);
            }
            if let Err(raised) = py.check_signals().and_then(|()| watcher.show(worker.progress())) {
                break Err(raised);
            }
        };
        let closed = watcher.close(outcome.is_ok().then(|| worker.progress()));
        let raised = match outcome {
            Ok(result) => return closed.and(result.or_raise()),
            Err(raised) => raised,
        };
        let keep = keep.filter(|_| raised.is_instance_of::<PyKeyboardInterrupt>(py));
        let may_finish = keep.is_some() && worker.progress().has_iterated;
        worker.order(if may_finish { Flow::Finish } else { Flow::Cancel });
        let best = worker.wait(py, GRACE).and_then(Result::ok);
        keep.map_or(Ok(()), |keep| keep(raised.value(py), best))?;
        Err(raised)
    }
}

/// Given a `KeyboardInterrupt`, and the job's result if it had one to give in time.
pub type Keep<T> = fn(&Bound<'_, PyAny>, Option<T>) -> PyResult<()>;

/// What a job and its caller tell each other.
struct Exchange {
    progress: Progress,
    order: Flow,
}

/// A running job. Dropping it cancels the job, which ends by itself at its next report.
struct Worker<T> {
    exchange: Arc<Mutex<Exchange>>,
    result: Receiver<tenfold::Result<T>>,
    thread: Option<JoinHandle<()>>,
}

impl<T: Send + 'static> Worker<T> {
    fn start(
        mut options: Options,
        job: impl FnOnce(&Options) -> tenfold::Result<T> + Send + 'static,
    ) -> PyResult<Self> {
        let exchange = Exchange { progress: Progress::default(), order: Flow::Continue };
        let exchange = Arc::new(Mutex::new(exchange));
        let shared = exchange.clone();
        options.progress = Some(Arc::new(move |progress| {
            let mut exchange = lock(&shared);
            exchange.progress.clone_from(progress);
            exchange.order
        }));
        let (sender, result) = mpsc::sync_channel(1);
        let builder = thread::Builder::new().stack_size(STACK_BYTES);
        let thread = builder.spawn(move || drop(sender.send(job(&options))))?;
        Ok(Self { exchange, result, thread: Some(thread) })
    }

    fn wait(&mut self, py: Python<'_>, most: Duration) -> Option<tenfold::Result<T>> {
        let result = &mut self.result;
        match py.detach(move || result.recv_timeout(most)) {
            Ok(result) => Some(result),
            Err(RecvTimeoutError::Timeout) => None,
            Err(RecvTimeoutError::Disconnected) => {
                std::panic::resume_unwind(self.thread.take()?.join().err()?)
            }
        }
    }
}

impl<T> Worker<T> {
    fn progress(&self) -> Progress {
        lock(&self.exchange).progress.clone()
    }

    fn order(&self, order: Flow) {
        lock(&self.exchange).order = order;
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.order(Flow::Cancel);
    }
}

fn lock(exchange: &Mutex<Exchange>) -> MutexGuard<'_, Exchange> {
    exchange.lock().unwrap_or_else(PoisonError::into_inner)
}

/// A `tenfold._progress.Watcher`. Where the user has asked for nothing, a quick job makes none.
struct Watcher<'py> {
    py: Python<'py>,
    object: Option<Bound<'py, PyAny>>,
}

impl<'py> Watcher<'py> {
    fn new(py: Python<'py>, choice: Option<Py<PyAny>>) -> PyResult<Self> {
        let object = choice.map(|choice| Self::make(py, Some(choice))).transpose()?;
        Ok(Self { py, object })
    }

    fn make(py: Python<'py>, choice: Option<Py<PyAny>>) -> PyResult<Bound<'py, PyAny>> {
        py.import("tenfold._progress")?.call_method1("Watcher", (choice,))
    }

    fn show(&mut self, at: Progress) -> PyResult<()> {
        let object = match &mut self.object {
            Some(object) => object,
            absent => absent.insert(Self::make(self.py, None)?),
        };
        let fields =
            (at.phase, at.iteration, at.max_iter, at.relative_error, at.fraction(), at.to_string());
        object.call_method1("show", fields).map(drop)
    }

    /// Clears up, after showing where the job ended, if it did.
    fn close(mut self, end: Option<Progress>) -> PyResult<()> {
        let Some(object) = self.object.clone() else { return Ok(()) };
        let shown = end.map_or(Ok(()), |end| self.show(end));
        object.call_method0("close").and(shown)
    }
}

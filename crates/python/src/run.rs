//! Runs a job free of the GIL, while the caller's thread watches for Ctrl-C and shows progress.

use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use pyo3::exceptions::PyKeyboardInterrupt;
use pyo3::prelude::*;
use pyo3::types::PyDict;
use tenfold::{Access, Error, Flow, Options, Progress, Result, Tensor};

use crate::convert::OrRaise;
use crate::options::preparation;

/// How often signals are handled and progress is shown.
const TICK: Duration = Duration::from_millis(50);

/// How long an interrupted job may take to hand over its best result so far.
const GRACE: Duration = Duration::from_millis(700);

/// Over so few values, no step of a job is long enough to keep Ctrl-C waiting.
const FEW_VALUES: usize = 1 << 20;

/// What a main thread has on Linux.
const STACK_BYTES: usize = 8 << 20;

/// How to run a job. As an argument, it takes the dict of a Python function's `**options`.
#[derive(Default)]
pub struct Run {
    pub options: Options,
    /// The `progress` keyword.
    pub progress: Option<Py<PyAny>>,
    /// The keywords that prepare the input, which can be read only once that is known.
    pub preparing: Option<Py<PyDict>>,
    ndim: usize,
    small: bool,
}

/// Given a `KeyboardInterrupt`, and the job's result if it had one to give in time.
pub type Keep<T> = fn(&Bound<'_, PyAny>, Option<T>) -> PyResult<()>;

impl Run {
    /// Says what the job reads. A small job stays on the caller's thread, since on a busy machine
    /// the wait for another one can be longer than the job.
    pub fn over(self, x: &Tensor<'_>) -> Self {
        let small = x.len() <= FEW_VALUES && x.source().access() == Access::Random;
        Self { small, ndim: x.ndim(), ..self }
    }

    /// The result of `job`, which must pass on the options that it is given.
    pub fn call<T: Send + 'static>(
        self,
        py: Python<'_>,
        job: impl FnOnce(&Options) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.call_keeping(py, job, None)
    }

    /// As [`Run::call`]. On Ctrl-C, `keep` puts the best result so far on the exception.
    pub fn call_keeping<T: Send + 'static>(
        self,
        py: Python<'_>,
        job: impl FnOnce(&Options) -> Result<T> + Send + 'static,
        keep: Option<Keep<T>>,
    ) -> PyResult<T> {
        let watch = Arc::new(Mutex::new(Watch::new(py, self.progress, keep.is_some())?));
        let (shared, caller) = (watch.clone(), thread::current().id());
        let observer = move |progress: &Progress| {
            let mut watch = lock(&shared);
            watch.progress.clone_from(progress);
            if watch.ticked.elapsed() >= TICK && thread::current().id() == caller {
                Python::attach(|py| watch.tick(py));
            }
            watch.order
        };
        let mut options = Options { progress: Some(Arc::new(observer)), ..self.options };
        if let Some(keywords) = self.preparing {
            options.prepare = preparation(keywords.bind(py), self.ndim)?;
        }
        let job = move || job(&options);
        let result = if self.small { py.detach(job) } else { on_thread(py, job, &watch)? };

        let Some(raised) = lock(&watch).end(py) else { return result.or_raise() };
        if let Some(keep) = keep.filter(|_| raised.is_instance_of::<PyKeyboardInterrupt>(py)) {
            keep(raised.value(py), result.ok())?;
        }
        Err(raised)
    }
}

/// Runs `job` on a thread of its own. One that is slow to stop is left to end by itself.
fn on_thread<T: Send + 'static>(
    py: Python<'_>,
    job: impl FnOnce() -> Result<T> + Send + 'static,
    watch: &Mutex<Watch>,
) -> PyResult<Result<T>> {
    let (sender, mut receiver) = mpsc::sync_channel(1);
    let builder = thread::Builder::new().stack_size(STACK_BYTES);
    let worker = builder.spawn(move || drop(sender.send(job())))?;
    let mut patience = TICK;
    loop {
        let receiver = &mut receiver;
        match py.detach(move || receiver.recv_timeout(patience)) {
            Ok(result) => return Ok(result),
            Err(RecvTimeoutError::Timeout) if patience == GRACE => {
                return Ok(Err(Error::Cancelled));
            }
            Err(RecvTimeoutError::Timeout) => {}
            Err(RecvTimeoutError::Disconnected) => {
                std::panic::resume_unwind(worker.join().expect_err("it sent no result"))
            }
        }
        if lock(watch).tick(py) != Flow::Continue {
            patience = GRACE;
        }
    }
}

/// What a job and its caller tell each other.
struct Watch {
    progress: Progress,
    order: Flow,
    /// Whether the caller has a use for the best result so far.
    keeps: bool,
    ticked: Instant,
    /// What a signal handler or the user's progress function raised.
    raised: Option<PyErr>,
    /// A `tenfold._progress.Watcher`. Where the user asked for nothing, a quick job makes none.
    watcher: Option<Py<PyAny>>,
}

impl Watch {
    fn new(py: Python<'_>, choice: Option<Py<PyAny>>, keeps: bool) -> PyResult<Self> {
        Ok(Self {
            progress: Progress::default(),
            order: Flow::Continue,
            keeps,
            ticked: Instant::now(),
            raised: None,
            watcher: choice.map(|choice| watcher(py, Some(choice))).transpose()?,
        })
    }

    /// Handles signals and shows progress, then says how the job is to go on.
    fn tick(&mut self, py: Python<'_>) -> Flow {
        if let Err(raised) = py.check_signals().and_then(|()| self.show(py)) {
            let interrupted = raised.is_instance_of::<PyKeyboardInterrupt>(py);
            let may_finish = self.keeps && self.progress.has_iterated && self.raised.is_none();
            self.order = if interrupted && may_finish { Flow::Finish } else { Flow::Cancel };
            self.raised = Some(raised);
        }
        self.ticked = Instant::now();
        self.order
    }

    fn show(&mut self, py: Python<'_>) -> PyResult<()> {
        let watcher = match &mut self.watcher {
            _ if self.raised.is_some() => return Ok(()),
            Some(watcher) => watcher,
            absent => absent.insert(watcher(py, None)?),
        };
        let at = &self.progress;
        let fields =
            (at.phase, at.iteration, at.max_iter, at.relative_error, at.fraction(), at.to_string());
        watcher.call_method1(py, "show", fields).map(drop)
    }

    /// Shows where the job ended, clears up, and gives back anything that was raised.
    fn end(&mut self, py: Python<'_>) -> Option<PyErr> {
        self.order = Flow::Cancel;
        let shown = if self.watcher.is_some() { self.show(py).err() } else { None };
        let closed = self.watcher.take().and_then(|it| it.call_method0(py, "close").err());
        self.raised.take().or(shown).or(closed)
    }
}

fn watcher(py: Python<'_>, choice: Option<Py<PyAny>>) -> PyResult<Py<PyAny>> {
    Ok(py.import("tenfold._progress")?.call_method1("Watcher", (choice,))?.unbind())
}

fn lock(watch: &Mutex<Watch>) -> MutexGuard<'_, Watch> {
    watch.lock().unwrap_or_else(PoisonError::into_inner)
}

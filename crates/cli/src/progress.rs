//! The progress bar, and what Ctrl-C does.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tenfold::{Flow, Observer, Progress};

/// A job that ends sooner than this shows no bar.
const QUIET_FOR: Duration = Duration::from_millis(200);

const STEPS: f64 = 1000.0;

static INTERRUPTED: AtomicBool = AtomicBool::new(false);

/// From now on, the first Ctrl-C ends the job with its best model so far, and the second at once.
pub fn finish_on_interrupt() {
    // Without the handler Ctrl-C still stops the program, which is safe at any moment.
    let _ = ctrlc::set_handler(|| {
        if INTERRUPTED.swap(true, Ordering::Relaxed) {
            std::process::exit(1);
        }
    });
}

pub fn was_interrupted() -> bool {
    INTERRUPTED.load(Ordering::Relaxed)
}

/// Draws on standard error, if that is a terminal, and clears up when it is dropped.
pub fn bar() -> Observer {
    let style =
        ProgressStyle::with_template("{elapsed:>4} {bar:24} {wide_msg}").expect("a fixed template");
    let bar =
        ProgressBar::new(STEPS as u64).with_style(style).with_finish(ProgressFinish::AndClear);
    Arc::new(move |progress: &Progress| {
        let interrupted = was_interrupted();
        if bar.elapsed() > QUIET_FOR {
            let hint = if interrupted { " (finishing up; Ctrl-C again to quit)" } else { "" };
            bar.set_position((progress.fraction() * STEPS) as u64);
            bar.set_message(format!("{progress}{hint}"));
        }
        match (interrupted, progress.has_iterated) {
            (false, _) => Flow::Continue,
            (true, true) => Flow::Finish,
            (true, false) => Flow::Cancel,
        }
    })
}

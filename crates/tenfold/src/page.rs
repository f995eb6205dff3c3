//! A model as a page to look at.

use std::io::Write;
use std::path::Path;

use tenfold_core::Result;
use tenfold_decompose::Model;
use tenfold_io::Output;
use tenfold_report::Subject;

use crate::Fitted;

impl<M: Model + ?Sized> Fitted<M> {
    /// One self-contained HTML page that draws the fit and every component.
    ///
    /// ```
    /// use tenfold::ndarray::Array2;
    /// use tenfold::{Options, SvdSettings};
    ///
    /// let x = Array2::from_shape_fn((30, 40), |(i, j)| (0.1 * (i * j) as f64).sin());
    /// let page = tenfold::svd(&x, &SvdSettings::new(3), &Options::default())?.html()?;
    /// assert!(page.starts_with("<!doctype html>") && page.contains("Component 2"));
    /// # Ok::<(), tenfold::Error>(())
    /// ```
    pub fn html(&self) -> Result<String> {
        self.subject()?.page()
    }

    /// As [`Fitted::html`], as one element whose styles leave the page around it alone.
    pub fn html_fragment(&self) -> Result<String> {
        self.subject()?.fragment()
    }

    /// Writes [`Fitted::html`] to a file, and returns it. An earlier file stays until this one is
    /// whole.
    pub fn save_html(&self, path: impl AsRef<Path>) -> Result<String> {
        let (output, page) = (Output::create(path, &[] as &[&Path])?, self.html()?);
        output.write_with(|out| out.write_all(page.as_bytes()))?;
        Ok(page)
    }

    fn subject(&self) -> Result<Subject<'_>> {
        Ok(Subject {
            method: &self.method,
            shape: &self.input.shape,
            prepared: self.steps.shape_after(&self.input.shape)?,
            metadata: self.input.metadata.as_deref(),
            factors: self.components()?,
            record: self.to_record(),
            history: &self.report.fit.history,
            highlights: self.all_highlights(),
        })
    }
}

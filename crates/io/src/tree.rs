//! Files of named arrays, seen alike: .npz, MATLAB, HDF5, Zarr, and TIFFs of several series.

use std::sync::Arc;

use tenfold_core::{Result, Tensor, ensure, invalid, shape_text};

/// How deep, and through how many entries, a file is searched for its arrays.
const DEEPEST: usize = 8;
const MOST_VISITS: usize = 2000;

/// The most arrays that a message lists.
const MOST_LISTED: usize = 30;

/// An entry of a file, which is read when it is wanted.
#[derive(Clone)]
pub(crate) struct Node(Arc<dyn Fn() -> Result<Content> + Send + Sync>);

#[derive(Clone)]
pub(crate) enum Content {
    Array(Tensor<'static>),
    /// An array that cannot be read, and why.
    Refused(String),
    Text(String),
    Group(Vec<(String, Node)>),
    /// MATLAB's cells, or the elements of a struct array. They are named by number, from 1.
    List(Vec<Node>),
    /// Anything else, such as a function.
    Other,
}

impl Node {
    pub(crate) fn new(read: impl Fn() -> Result<Content> + Send + Sync + 'static) -> Self {
        Self(Arc::new(read))
    }

    pub(crate) fn read(&self) -> Result<Content> {
        self.0()
    }
}

impl From<Content> for Node {
    fn from(content: Content) -> Self {
        Self::new(move || Ok(content.clone()))
    }
}

impl Content {
    /// The member called `name`, or [`Content::Other`].
    pub(crate) fn member(&self, name: &str) -> Result<Content> {
        let Self::Group(members) = self else { return Ok(Self::Other) };
        members
            .iter()
            .find(|(found, _)| found == name)
            .map_or(Ok(Self::Other), |(_, node)| node.read())
    }

    fn members(self) -> Vec<(String, Node)> {
        match self {
            Self::Group(members) => members,
            Self::List(items) => (1..).map(|number: usize| number.to_string()).zip(items).collect(),
            _ => Vec::new(),
        }
    }

    /// The array called `variable`, or else the only one. Names nest with `separator`.
    pub(crate) fn choose(self, variable: Option<&str>, separator: char) -> Result<Tensor<'static>> {
        let (name, chosen) = match variable {
            None => ("", self),
            Some(name) => match self.clone().find(name.trim_start_matches('/'))? {
                Some(found) => (name, found),
                None => {
                    let arrays = Search::of(self, "", separator)?.listed();
                    return Err(invalid!(
                        "there is no variable `{name}`; the arrays are: {arrays}"
                    ));
                }
            },
        };
        let mut search = Search::of(chosen, name, separator)?;
        let within = variable.map_or("the file".into(), |name| format!("`{name}`"));
        ensure!(!search.arrays.is_empty(), "{within} holds no array of numbers");
        ensure!(
            search.arrays.len() == 1 && !search.gave_up,
            "{within} holds several arrays, so choose one with --variable: {}",
            search.listed()
        );
        match search.arrays.remove(0) {
            (_, Ok(tensor)) => Ok(tensor),
            (name, Err(why)) if name.is_empty() => Err(invalid!("{why}")),
            (name, Err(why)) => Err(invalid!("cannot read `{name}`: {why}")),
        }
    }

    fn find(self, path: &str) -> Result<Option<Content>> {
        // A name may have dots of its own, so the longest that fits wins.
        let rest_after = |name: &str| match path.strip_prefix(name)? {
            "" => Some(""),
            rest => rest.strip_prefix(['.', '/']),
        };
        let fitting =
            self.members().into_iter().filter_map(|(name, node)| Some((rest_after(&name)?, node)));
        match fitting.min_by_key(|(rest, _)| rest.len()) {
            Some(("", node)) => node.read().map(Some),
            Some((rest, node)) => node.read()?.find(rest),
            None => Ok(None),
        }
    }
}

/// The arrays under an entry, by their full names.
struct Search {
    arrays: Vec<(String, Result<Tensor<'static>, String>)>,
    separator: char,
    visits: usize,
    gave_up: bool,
}

impl Search {
    fn of(root: Content, name: &str, separator: char) -> Result<Self> {
        let mut search = Self { arrays: Vec::new(), separator, visits: 0, gave_up: false };
        search.visit(root, name.into(), 0)?;
        // Single numbers, such as a sampling rate, are not what anybody means to decompose.
        let is_tensor =
            |(_, array): &(_, Result<Tensor<'_>, _>)| !array.as_ref().is_ok_and(|x| x.len() < 2);
        if search.arrays.iter().any(is_tensor) {
            search.arrays.retain(is_tensor);
        }
        Ok(search)
    }

    fn visit(&mut self, content: Content, name: String, depth: usize) -> Result<()> {
        match content {
            Content::Array(tensor) => self.arrays.push((name, Ok(tensor))),
            Content::Refused(why) => self.arrays.push((name, Err(why))),
            // Names, of which there may be more than a search goes through.
            Content::List(items)
                if matches!(items.first().map(Node::read), Some(Ok(Content::Text(_))))
                    && items.len() > MOST_LISTED => {}
            _ => {
                for (member, node) in content.members() {
                    self.visits += 1;
                    if depth == DEEPEST || self.visits > MOST_VISITS {
                        self.gave_up = true;
                        break;
                    }
                    let path = match name.is_empty() {
                        true => member,
                        false => format!("{name}{}{member}", self.separator),
                    };
                    self.visit(node.read()?, path, depth + 1)?;
                }
            }
        }
        Ok(())
    }

    /// The names and shapes, largest first.
    fn listed(mut self) -> String {
        self.arrays
            .sort_by_key(|(_, array)| std::cmp::Reverse(array.as_ref().map_or(0, Tensor::len)));
        let mut names =
            Vec::from_iter(self.arrays.iter().take(MOST_LISTED).map(|(name, array)| {
                let shape = array.as_ref().map_or("not readable".into(), |x| shape_text(x.shape()));
                format!("{} ({shape})", if name.is_empty() { "one with no name" } else { name })
            }));
        if self.gave_up || self.arrays.len() > MOST_LISTED {
            names.push("and more".into());
        }
        if names.is_empty() { "none".into() } else { names.join(", ") }
    }
}

//! The names and types of a table's columns.

use super::{Element, ElementType};

/// The name and type of one column.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Column {
    /// What files and messages call it.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// Whether an input may lack it.
    pub optional: bool,
    /// Words that a text file may use for the values 0, 1, 2 and so on.
    pub labels: &'static [&'static str],
}

impl Column {
    /// A required column of `T`.
    pub fn new<T: Element>(name: &str) -> Self {
        Self { name: name.to_owned(), element: T::TYPE, optional: false, labels: &[] }
    }

    /// Lets an input lack this column.
    pub fn optional(mut self) -> Self {
        self.optional = true;
        self
    }

    /// Names the values 0, 1, 2 and so on.
    pub fn with_labels(mut self, labels: &'static [&'static str]) -> Self {
        self.labels = labels;
        self
    }
}

/// The name and columns of a table.
#[derive(Debug, Clone, PartialEq, Eq)]
#[non_exhaustive]
pub struct Schema {
    /// The table's name, unique in its chain.
    pub name: String,
    /// What one row is, such as `track`. Tables of a chain that use the input's word have the
    /// input's rows.
    pub row: String,
    /// The columns, in order.
    pub columns: Vec<Column>,
    /// Whether a text file that holds a single event may omit the column `event` and the header.
    pub may_be_bare: bool,
    /// Further tables of the same events, where an input has several.
    pub related: Vec<Schema>,
}

impl Schema {
    /// A table called `name`, with one row for each `row`.
    pub fn new(name: &str, row: &str, columns: impl IntoIterator<Item = Column>) -> Self {
        let columns = columns.into_iter().collect();
        Self {
            name: name.to_owned(),
            row: row.to_owned(),
            columns,
            may_be_bare: false,
            related: Vec::new(),
        }
    }

    /// Lets a text file hold just the required columns, in order, as one event.
    pub fn or_bare(mut self) -> Self {
        self.may_be_bare = true;
        self
    }

    /// Adds further tables of the same events.
    pub fn with_related(mut self, tables: impl IntoIterator<Item = Self>) -> Self {
        self.related.extend(tables);
        self
    }

    /// This schema, followed by those of its related tables.
    pub fn all(&self) -> impl Iterator<Item = &Self> {
        [self].into_iter().chain(&self.related)
    }

    /// The position of the column `name`.
    pub fn position(&self, name: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.name == name)
    }
}

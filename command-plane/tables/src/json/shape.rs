//! What the values of a JSON field have been so far.

use indexmap::IndexMap;

use super::{
    Layout, Members,
    objects::{items, members, text},
};
use crate::{
    Options,
    typing::{Conventions, Evidence, Mark, Type, Typing},
};

/// What is nested deeper, or has more names, is kept as JSON text.
const MAX_DEPTH: usize = 32;
const MAX_MEMBERS: usize = 1000;

/// What becomes of strings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Spelling {
    /// They stay as they are.
    Kept,
    /// Those that are all dates become dates.
    Read,
}

#[derive(Default)]
enum Shape {
    #[default]
    Unknown,
    Scalar {
        evidence: Box<Evidence>,
        has_strings: bool,
        has_others: bool,
    },
    List(Box<Shape>),
    Object(Shapes),
    Mixed,
}

/// The shapes of an object's members, in the order in which they first came.
#[derive(Default)]
pub(crate) struct Shapes(IndexMap<String, Shape>);

/// Where a value is, and what the user has said.
#[derive(Clone, Copy)]
struct Context<'a> {
    depth: usize,
    place: &'a dyn Fn() -> String,
    options: &'a Options,
}

impl Shape {
    fn add(&mut self, value: &str, context: Context<'_>) {
        if value == "null" {
            return;
        }
        let first = value.as_bytes().first();
        if matches!(self, Self::Unknown) {
            *self = match first {
                Some(b'[' | b'{') if context.depth >= MAX_DEPTH => Self::Mixed,
                Some(b'[') => Self::List(Box::default()),
                Some(b'{') => Self::Object(Shapes::default()),
                _ => Self::Scalar {
                    evidence: Box::new(Evidence::new(context.options)),
                    has_strings: false,
                    has_others: false,
                },
            };
        }
        let inner = Context { depth: context.depth + 1, ..context };
        match (&mut *self, first) {
            (Self::List(item), Some(b'[')) => {
                items(value).into_iter().flatten().for_each(|value| item.add(value, inner));
            }
            (Self::Object(shapes), Some(b'{')) if shapes.len() <= MAX_MEMBERS => {
                shapes.add_members(&members(value).unwrap_or_default(), inner);
            }
            (_, Some(b'[' | b'{')) => *self = Self::Mixed,
            (Self::Scalar { evidence, has_strings, has_others }, _) => {
                *if first == Some(&b'"') { has_strings } else { has_others } = true;
                if !evidence.is_settled() {
                    evidence.add(&text(value), context.place);
                }
            }
            _ => *self = Self::Mixed,
        }
    }

    fn layout(&self, name: &str, spelling: Spelling, options: &Options) -> Layout {
        match self {
            Self::Unknown => Layout::Scalar(Typing::of(Type::Empty)),
            Self::List(item) => Layout::List(Box::new(item.layout(name, spelling, options))),
            Self::Object(shapes) if shapes.len() > 0 => {
                Layout::Object(shapes.layouts(spelling, options))
            }
            Self::Object(_) | Self::Mixed => Layout::Json,
            Self::Scalar { has_strings: true, .. } if spelling == Spelling::Kept => {
                Layout::Scalar(Typing::of(Type::Text))
            }
            Self::Scalar { evidence, has_others, .. } => {
                let conventions = Conventions {
                    mark: Some(Mark::Point),
                    order: None,
                    has_semicolons: false,
                    prefers_floats: true,
                };
                let typing = evidence.verdict(name, conventions, options);
                let stays_text = matches!(typing.kind, Type::Text | Type::Empty);
                if *has_others
                    || stays_text
                    || matches!(typing.kind, Type::Date | Type::Timestamp { .. })
                {
                    return Layout::Scalar(typing);
                }
                let mut as_written = Typing::of(Type::Text);
                as_written.remark = (typing.kind != Type::Boolean)
                    .then(|| format!("column '{name}' is text, since its numbers are in quotes"));
                Layout::Scalar(as_written)
            }
        }
    }
}

impl Shapes {
    pub(crate) fn len(&self) -> usize {
        self.0.len()
    }

    /// Adds a name that may have no value.
    pub(crate) fn declare(&mut self, name: &str) {
        self.0.entry(name.to_owned()).or_default();
    }

    /// Takes a row. `place` says where it is, as "line 7".
    pub(crate) fn add_row(
        &mut self,
        row: &Members<'_>,
        place: &dyn Fn() -> String,
        options: &Options,
    ) {
        self.add_members(row, Context { depth: 0, place, options });
    }

    fn add_members(&mut self, members: &Members<'_>, context: Context<'_>) {
        for (name, value) in &members.0 {
            match self.0.get_mut(&**name) {
                Some(shape) => shape.add(value, context),
                None => self.0.entry(name.to_string()).or_default().add(value, context),
            }
        }
    }

    pub(crate) fn layouts(
        &self,
        spelling: Spelling,
        options: &Options,
    ) -> IndexMap<String, Layout> {
        let layout = |(name, shape): (&String, &Shape)| {
            (name.clone(), shape.layout(name, spelling, options))
        };
        self.0.iter().map(layout).collect()
    }
}

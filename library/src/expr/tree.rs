//! An expression, with its names resolved and ready to evaluate.

use super::{cel_stdlib::Call, functions::Function, operators::Operator, val::Val};

pub(super) enum Node {
    Constant(Val),
    /// A variable of the scope.
    Variable(String),
    /// A variable of a loop or a binding, by its place on the stack of those.
    Local(usize, String),
    Access {
        of: Box<Node>,
        key: Box<Node>,
        mode: Access,
    },
    List(Vec<(Node, Presence)>),
    Map(Vec<(Node, Node, Presence)>),
    Conditional(Box<[Node; 3]>),
    /// `||` is settled by a true operand, and `&&` by a false one.
    Logic {
        settled_by: bool,
        operands: Vec<Node>,
    },
    Operator(Operator, Box<[Node; 2]>),
    Function(&'static Function, Vec<Node>),
    Standard(Box<Call>, Vec<Node>),
    Loop(Box<Loop>),
    /// `cel.bind`: a value, and the body that sees it.
    Bind(Box<[Node; 2]>),
    /// `orValue` and `or`: an optional, and what stands in for none.
    Fallback(Box<[Node; 2]>),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Access {
    Required,
    Optional,
    /// `has(a.b)`.
    Test,
}

/// Whether an item of a literal is left out when it is none, as in `[?a.?b]`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Presence {
    Always,
    IfSome,
}

pub(super) struct Loop {
    pub(super) fold: Fold,
    pub(super) range: Node,
    /// One is the item or the key. Two are the index or the key, and the value.
    pub(super) variables: usize,
    pub(super) filter: Option<Node>,
    pub(super) body: Node,
}

/// What a loop makes of its body's results.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Fold {
    All,
    Exists,
    ExistsOne,
    List,
    Map,
    Entries,
    SortBy,
}

impl Node {
    /// How a variable or a constant path into one is written, for a message.
    pub(super) fn spelling(&self) -> Option<String> {
        match self {
            Node::Variable(name) | Node::Local(_, name) => Some(name.clone()),
            Node::Access { of, key, .. } => match key.constant()? {
                crate::Value::String(field) => Some(format!("{}.{field}", of.spelling()?)),
                index => Some(format!("{}[{index}]", of.spelling()?)),
            },
            _ => None,
        }
    }

    pub(super) fn constant(&self) -> Option<&crate::Value> {
        if let Node::Constant(constant) = self { constant.data() } else { None }
    }
}

//! Matching a pattern with groups, by following every path through it at once.
//!
//! `!(…)` is the unusual part: a thread inside it carries the whole state of the inner pattern, and
//! may leave whenever that state does not accept. Equal threads merge, which keeps the state small.

use super::Length;
use super::parse::{Atom, GroupKind, Token};
use crate::unit::Unit;

/// Which end of the text the automaton starts from.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Direction {
    Forward,
    Backward,
}

#[derive(Clone, Debug)]
pub(super) struct Automaton {
    nodes: Vec<Node>,
    start: usize,
    direction: Direction,
}

#[derive(Clone, Debug)]
enum Node {
    Accept,
    Test { atom: Atom, next: usize },
    Fork(Vec<usize>),
    Star { next: usize },
    Not { inner: usize, next: usize },
}

const ACCEPT: usize = 0;

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Thread {
    node: usize,
    /// The state of the negated pattern, for a thread at [`Node::Not`].
    inner: Vec<Thread>,
}

/// A state is sorted, so a thread at [`ACCEPT`] comes first.
fn accepts(state: &[Thread]) -> bool {
    state.first().is_some_and(|thread| thread.node == ACCEPT)
}

impl Automaton {
    pub(super) fn new(tokens: &[Token], direction: Direction) -> Self {
        let mut automaton = Self { nodes: vec![Node::Accept], start: ACCEPT, direction };
        automaton.start = automaton.add_sequence(tokens, ACCEPT);
        automaton
    }

    fn add(&mut self, node: Node) -> usize {
        self.nodes.push(node);
        self.nodes.len() - 1
    }

    /// Adds nodes for `tokens` that lead to `next`, and returns the first.
    fn add_sequence(&mut self, tokens: &[Token], next: usize) -> usize {
        match self.direction {
            Direction::Forward => {
                tokens.iter().rfold(next, |next, token| self.add_token(token, next))
            }
            Direction::Backward => {
                tokens.iter().fold(next, |next, token| self.add_token(token, next))
            }
        }
    }

    fn add_choice(&mut self, alternatives: &[Vec<Token>], next: usize) -> usize {
        let starts = alternatives.iter().map(|tokens| self.add_sequence(tokens, next)).collect();
        self.add(Node::Fork(starts))
    }

    fn add_token(&mut self, token: &Token, next: usize) -> usize {
        match token {
            Token::One(atom) => self.add(Node::Test { atom: atom.clone(), next }),
            Token::Star => self.add(Node::Star { next }),
            Token::Group(GroupKind::Once, alternatives) => self.add_choice(alternatives, next),
            Token::Group(GroupKind::Optional, alternatives) => {
                let choice = self.add_choice(alternatives, next);
                self.add(Node::Fork(vec![choice, next]))
            }
            Token::Group(GroupKind::Not, alternatives) => {
                let inner = self.add_choice(alternatives, ACCEPT);
                self.add(Node::Not { inner, next })
            }
            Token::Group(kind, alternatives) => {
                // The loop's fork needs a number before its targets exist, so it is filled in last.
                let again = self.add(Node::Accept);
                let choice = self.add_choice(alternatives, again);
                self.nodes[again] = Node::Fork(vec![choice, next]);
                if *kind == GroupKind::AnyNumber { again } else { choice }
            }
        }
    }

    /// How many bytes at the automaton's end of `text` match. With `hidden`, the first character
    /// has to be spelled out in the pattern.
    pub(super) fn run(&self, text: &[u8], length: Length, hidden: bool) -> Option<usize> {
        let mut state = self.settle(Vec::new(), vec![self.start], hidden);
        let mut used = 0;
        let mut best = None;
        while !state.is_empty() {
            if accepts(&state) {
                best = Some(used);
                if length == Length::Shortest {
                    break;
                }
            }
            let unit = match self.direction {
                Direction::Forward => Unit::first(&text[used..]),
                Direction::Backward => Unit::last(&text[..text.len() - used]),
            };
            let Some(unit) = unit else { break };
            used += unit.len();
            state = self.step(&state, unit);
        }
        best
    }

    fn step(&self, state: &[Thread], unit: Unit) -> Vec<Thread> {
        let mut threads = Vec::new();
        let mut entered = Vec::new();
        for thread in state {
            match &self.nodes[thread.node] {
                Node::Test { atom, next } if atom.accepts(unit) => entered.push(*next),
                Node::Star { .. } => entered.push(thread.node),
                Node::Not { next, .. } => {
                    let inner = self.step(&thread.inner, unit);
                    if !accepts(&inner) {
                        entered.push(*next);
                    }
                    threads.push(Thread { node: thread.node, inner });
                }
                _ => {}
            }
        }
        self.settle(threads, entered, false)
    }

    /// Adds a thread for each node that can be reached from `entered` without reading.
    fn settle(
        &self,
        mut threads: Vec<Thread>,
        mut entered: Vec<usize>,
        hidden: bool,
    ) -> Vec<Thread> {
        let mut seen = vec![false; self.nodes.len()];
        while let Some(node) = entered.pop() {
            if seen[node] {
                continue;
            }
            seen[node] = true;
            let mut thread = Thread { node, inner: Vec::new() };
            match &self.nodes[node] {
                Node::Fork(targets) => {
                    entered.extend(targets);
                    continue;
                }
                Node::Accept | Node::Test { atom: Atom::Exact(_), .. } => {}
                _ if hidden => continue,
                Node::Test { .. } => {}
                Node::Star { next } => entered.push(*next),
                Node::Not { inner, next } => {
                    thread.inner = self.settle(Vec::new(), vec![*inner], false);
                    if !accepts(&thread.inner) {
                        entered.push(*next);
                    }
                }
            }
            threads.push(thread);
        }
        threads.sort_unstable();
        threads.dedup();
        threads
    }
}

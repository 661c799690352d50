//! Topological order of units.

use std::collections::{HashMap, VecDeque};

use wirebay_library::Key;

#[derive(Clone, Debug, Default)]
pub(crate) struct Order {
    pub keys: Vec<Key>,
    /// For each key, the positions of the later ones that wait for it.
    pub followers: Vec<Vec<usize>>,
}

impl Order {
    /// Each edge is `(first, then)`; one with an end outside `keys` does not count.
    ///
    /// Recorded wirings from different times can form a cycle. It is cut, since something has to go first.
    pub(crate) fn new<'a>(keys: &[Key], edges: impl IntoIterator<Item = (&'a Key, &'a Key)>) -> Order {
        let index: HashMap<_, _> = keys.iter().zip(0..).collect();
        let (mut followers, mut leaders) = (vec![Vec::new(); keys.len()], vec![Vec::new(); keys.len()]);
        for (first, then) in edges {
            if let (Some(&first), Some(&then)) = (index.get(first), index.get(then))
                && first != then
            {
                followers[first].push(then);
                leaders[then].push(first);
            }
        }
        let mut waits: Vec<_> = leaders.iter().map(Vec::len).collect();
        let mut ready: VecDeque<_> = (0..keys.len()).filter(|at| waits[*at] == 0).collect();
        let mut position: Vec<Option<usize>> = vec![None; keys.len()];
        let mut sorted = Vec::with_capacity(keys.len());
        while let Some(at) = ready.pop_front().or_else(|| in_a_cycle(&leaders, &position)) {
            position[at] = Some(sorted.len());
            sorted.push(at);
            for &follower in &followers[at] {
                waits[follower] -= 1;
                if waits[follower] == 0 && position[follower].is_none() {
                    ready.push_back(follower);
                }
            }
        }
        let later = |at: usize| {
            followers[at].iter().map(|follower| position[*follower]).filter(|it| *it > position[at]).flatten().collect()
        };
        Order {
            keys: sorted.iter().map(|at| keys[*at].clone()).collect(),
            followers: sorted.into_iter().map(later).collect(),
        }
    }
}

/// Finds a key on a cycle. Each unsorted key has an unsorted predecessor, so following predecessors must enter one.
fn in_a_cycle(leaders: &[Vec<usize>], position: &[Option<usize>]) -> Option<usize> {
    let start = position.iter().position(Option::is_none)?;
    let back = |at: &usize| leaders[*at].iter().copied().find(|leader| position[*leader].is_none());
    std::iter::successors(Some(start), back).take(leaders.len() + 1).last()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cycle_is_cut_inside_itself_and_what_follows_it_still_waits() {
        let [after, a, b] = ["after", "a", "b"].map(Key::from);
        let order =
            Order::new(&[after.clone(), a.clone(), b.clone()], [(&a, &b), (&b, &a), (&a, &after), (&b, &after)]);
        assert_eq!(order.keys.last(), Some(&after));
        assert_eq!(order.followers.iter().map(Vec::len).collect::<Vec<_>>(), [2, 1, 0]);
    }
}

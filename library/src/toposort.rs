//! Topological sorting and cycle detection, in linear time and without recursion.

use std::collections::{HashMap, HashSet, VecDeque};

/// A strongly connected component: nodes that all depend on one another, or a single node.
pub(crate) struct Group {
    pub(crate) members: Vec<usize>,
    pub(crate) is_cycle: bool,
}

/// Each group comes after those that it needs, and otherwise in the order of `roots`. This is Tarjan's algorithm.
pub(crate) fn sorted_groups(needs: &[Vec<usize>], roots: impl IntoIterator<Item = usize>) -> Vec<Group> {
    const DONE: usize = usize::MAX;
    // For each visited node, the lowest position on `open` that it is known to reach.
    let mut reach: Vec<Option<usize>> = vec![None; needs.len()];
    let (mut groups, mut open, mut trail) = (Vec::new(), Vec::new(), Vec::new());
    for root in roots {
        let mut entering = Some(root).filter(|root| reach[*root].is_none());
        loop {
            if let Some(node) = entering.take() {
                reach[node] = Some(open.len());
                trail.push((node, open.len(), needs[node].iter().peekable()));
                open.push(node);
            }
            let Some((node, position, pending)) = trail.last_mut() else { break };
            match pending.peek() {
                Some(&&need) if reach[need].is_none() => entering = Some(need),
                Some(&&need) => {
                    reach[*node] = reach[*node].min(reach[need]);
                    pending.next();
                }
                None => {
                    if reach[*node] == Some(*position) {
                        let members = open.split_off(*position);
                        members.iter().for_each(|member| reach[*member] = Some(DONE));
                        groups.push(Group { is_cycle: members.len() > 1 || needs[*node].contains(node), members });
                    }
                    trail.pop();
                }
            }
        }
    }
    groups
}

impl Group {
    /// A shortest cycle through `start`, beginning with it. Each node in it depends on the next.
    pub(crate) fn cycle(&self, needs: &[Vec<usize>], start: usize) -> Vec<usize> {
        let members: HashSet<_> = self.members.iter().collect();
        let (mut came_from, mut queue) = (HashMap::new(), VecDeque::from([start]));
        while let Some(node) = queue.pop_front().filter(|_| !came_from.contains_key(&start)) {
            for need in needs[node].iter().filter(|need| members.contains(need)) {
                came_from.entry(*need).or_insert_with(|| {
                    queue.push_back(*need);
                    node
                });
            }
        }
        let back = |node: &usize| came_from.get(node).copied().filter(|before| *before != start);
        let mut cycle: Vec<_> = std::iter::successors(back(&start), back).chain([start]).collect();
        cycle.reverse();
        cycle
    }
}

/// `a → b → a`, with the middle of a long cycle left out.
pub(crate) fn format_cycle<'a>(cycle: &[usize], name: impl Fn(usize) -> &'a str) -> String {
    const MOST: usize = 16;
    let mut names: Vec<_> = cycle.iter().take(MOST).map(|node| name(*node).to_owned()).collect();
    names.extend((cycle.len() > MOST).then(|| format!("({} more)", cycle.len() - MOST)));
    names.extend(names.first().cloned());
    names.join(" → ")
}

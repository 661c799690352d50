//! Orders things by what they need, and finds their cycles, in linear time and without recursion.

use std::collections::{HashMap, HashSet, VecDeque};

/// Things that all need one another, or one thing alone.
pub(crate) struct Group {
    pub(crate) members: Vec<usize>,
    pub(crate) is_cycle: bool,
}

/// Each group comes after those that it needs, and otherwise in the order of `roots`. This is Tarjan's algorithm.
pub(crate) fn groups(needs: &[Vec<usize>], roots: impl IntoIterator<Item = usize>) -> Vec<Group> {
    const DONE: usize = usize::MAX;
    // For each thing that has been seen, the lowest position on `open` that it is known to reach.
    let mut reach: Vec<Option<usize>> = vec![None; needs.len()];
    let (mut groups, mut open, mut trail) = (Vec::new(), Vec::new(), Vec::new());
    for root in roots {
        let mut entering = Some(root).filter(|root| reach[*root].is_none());
        loop {
            if let Some(thing) = entering.take() {
                reach[thing] = Some(open.len());
                trail.push((thing, open.len(), needs[thing].iter().peekable()));
                open.push(thing);
            }
            let Some((thing, position, pending)) = trail.last_mut() else { break };
            match pending.peek() {
                Some(&&need) if reach[need].is_none() => entering = Some(need),
                Some(&&need) => {
                    reach[*thing] = reach[*thing].min(reach[need]);
                    pending.next();
                }
                None => {
                    if reach[*thing] == Some(*position) {
                        let members = open.split_off(*position);
                        members.iter().for_each(|member| reach[*member] = Some(DONE));
                        groups.push(Group { is_cycle: members.len() > 1 || needs[*thing].contains(thing), members });
                    }
                    trail.pop();
                }
            }
        }
    }
    groups
}

impl Group {
    /// A shortest cycle through `start`, beginning with it. Each thing in it needs the next.
    pub(crate) fn cycle(&self, needs: &[Vec<usize>], start: usize) -> Vec<usize> {
        let members: HashSet<_> = self.members.iter().collect();
        let (mut came_from, mut queue) = (HashMap::new(), VecDeque::from([start]));
        while let Some(thing) = queue.pop_front().filter(|_| !came_from.contains_key(&start)) {
            for need in needs[thing].iter().filter(|need| members.contains(need)) {
                came_from.entry(*need).or_insert_with(|| {
                    queue.push_back(*need);
                    thing
                });
            }
        }
        let back = |thing: &usize| came_from.get(thing).copied().filter(|before| *before != start);
        let mut cycle: Vec<_> = std::iter::successors(back(&start), back).chain([start]).collect();
        cycle.reverse();
        cycle
    }
}

/// `a → b → a`, with the middle of a long cycle left out.
pub(crate) fn spell<'a>(cycle: &[usize], name: impl Fn(usize) -> &'a str) -> String {
    const MOST: usize = 16;
    let mut names: Vec<_> = cycle.iter().take(MOST).map(|thing| name(*thing).to_owned()).collect();
    names.extend((cycle.len() > MOST).then(|| format!("({} more)", cycle.len() - MOST)));
    names.extend(names.first().cloned());
    names.join(" → ")
}

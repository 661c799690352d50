//! Each unit starts the moment that those it waits for are done.

use tokio::task::JoinSet;
use wirebay_library::Key;

use crate::planner::Order;

/// How a unit's turn ended, for those that wait for it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Turn {
    Done,
    /// This unit is at the root of it: the one whose turn it was, or one that it waited for.
    Stopped(Key),
}

/// Gives every key a turn, and tells it whether all that it waited for got done.
pub(super) async fn walk<F>(order: &Order, turn: impl Fn(Key, Turn) -> F)
where
    F: Future<Output = Turn> + Send + 'static,
{
    let mut waits = vec![0_usize; order.keys.len()];
    order.followers.iter().flatten().for_each(|follower| waits[*follower] += 1);
    let mut before = vec![Turn::Done; order.keys.len()];
    let mut running = JoinSet::new();
    let start = |running: &mut JoinSet<_>, at: usize, before: Turn| {
        let turn = turn(order.keys[at].clone(), before);
        running.spawn(async move { (at, turn.await) });
    };
    (0..waits.len()).filter(|at| waits[*at] == 0).for_each(|at| start(&mut running, at, Turn::Done));
    while let Some(ended) = running.join_next().await {
        // A turn that panicked has no outcome, and nor do those behind it. That fails the operation at its end.
        let Ok((at, ended)) = ended else { continue };
        for &follower in &order.followers[at] {
            if before[follower] == Turn::Done {
                before[follower] = ended.clone();
            }
            waits[follower] -= 1;
            if waits[follower] == 0 {
                start(&mut running, follower, before[follower].clone());
            }
        }
    }
}

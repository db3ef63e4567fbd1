//! Counts the routes of two legs between all pairs of towns.

#[inline(never)]
pub fn two_legs(n: usize, roads: &[f64], routes: &mut [f64]) {
    for from in 0..n {
        for to in 0..n {
            for via in 0..n {
                routes[from * n + to] += roads[from * n + via] * roads[via * n + to];
            }
        }
    }
}

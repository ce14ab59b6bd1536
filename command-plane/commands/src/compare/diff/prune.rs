//! Dropping lines before the search, which makes it faster and its result easier to read.
//!
//! A line that the other file lacks is certainly changed. A line that it has many times over, such
//! as a blank or a lone brace, is taken as changed too if it lies well inside a run of such lines:
//! matching it would only split one change in two.

#[derive(Clone, Copy, PartialEq, Eq)]
enum Verdict {
    Keep,
    Unmatched,
    Frequent,
}

/// About the square root of `n`, as a power of two.
fn rough_root(n: usize) -> usize {
    1 << (n.max(1).ilog2() / 2)
}

/// The places of the items of `ours` that the search should see.
pub(super) fn keepers(ours: &[u32], theirs: &[u32], classes: usize) -> Vec<usize> {
    let mut counts = vec![0; classes];
    for &class in theirs {
        counts[class as usize] += 1;
    }
    // The thresholds here and below are those that give GNU's results.
    let many = 5 * rough_root(ours.len() / 64);
    let judge = |&class: &u32| match counts[class as usize] {
        0 => Verdict::Unmatched,
        count if count > many => Verdict::Frequent,
        _ => Verdict::Keep,
    };
    let mut verdicts: Vec<_> = ours.iter().map(judge).collect();
    for run in verdicts.split_mut(|&verdict| verdict == Verdict::Keep) {
        let unmatched = |&verdict: &Verdict| verdict == Verdict::Unmatched;
        let start = run.iter().position(unmatched).unwrap_or(run.len());
        let end = run.iter().rposition(unmatched).map_or(start, |last| last + 1);
        run[..start].fill(Verdict::Keep);
        run[end..].fill(Verdict::Keep);
        keep_frequent(&mut run[start..end]);
    }
    (0..ours.len()).filter(|&at| verdicts[at] == Verdict::Keep).collect()
}

/// Keeps the frequent lines of a run where they are dense, side by side, or near its ends.
fn keep_frequent(run: &mut [Verdict]) {
    let frequent = run.iter().filter(|&&verdict| verdict == Verdict::Frequent).count();
    let longest = if frequent * 4 > run.len() { 0 } else { rough_root(run.len() / 4) };
    for stretch in run.split_mut(|&verdict| verdict == Verdict::Unmatched) {
        if stretch.len() > longest {
            stretch.fill(Verdict::Keep);
        }
    }
    keep_edge(run.iter_mut());
    keep_edge(run.iter_mut().rev());
}

/// Keeps the frequent lines at one edge of a run. The edge ends at three unmatched lines in a row,
/// or at the first one past eight lines.
fn keep_edge<'a>(verdicts: impl Iterator<Item = &'a mut Verdict>) {
    let mut in_a_row = 0;
    for (depth, verdict) in verdicts.enumerate() {
        if *verdict != Verdict::Unmatched {
            *verdict = Verdict::Keep;
            in_a_row = 0;
        } else if depth >= 8 || in_a_row == 2 {
            return;
        } else {
            in_a_row += 1;
        }
    }
}

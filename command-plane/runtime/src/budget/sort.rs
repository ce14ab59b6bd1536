//! A sort for orders that a script defines.

use super::{Budget, Stop};

/// The numbers below `count` in ascending order, equal ones as they stand. `in_order` says whether
/// its first argument may come before its second.
///
/// The standard sorts cannot be stopped, and may panic on an order that is not total.
pub fn try_sort<E: From<Stop>>(
    count: usize,
    mut in_order: impl FnMut(usize, usize) -> Result<bool, E>,
) -> Result<Vec<usize>, E> {
    let mut places: Vec<usize> = (0..count).collect();
    let mut merged = Vec::with_capacity(count);
    let mut width = 1;
    while width < count {
        for run in places.chunks(2 * width) {
            Budget::check_current()?;
            let (mut left, mut right) = run.split_at(width.min(run.len()));
            while let ([a, after_a @ ..], [b, after_b @ ..]) = (left, right) {
                if in_order(*a, *b)? {
                    merged.push(*a);
                    left = after_a;
                } else {
                    merged.push(*b);
                    right = after_b;
                }
            }
            merged.extend(left.iter().chain(right));
        }
        std::mem::swap(&mut places, &mut merged);
        merged.clear();
        width *= 2;
    }
    Ok(places)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_items_keep_their_order() {
        let keys = [3, 1, 3, 0, 1];
        assert_eq!(try_sort::<Stop>(5, |a, b| Ok(keys[a] <= keys[b])), Ok(vec![3, 1, 4, 0, 2]));
    }
}

//! What the columns are called.

use std::collections::{HashMap, HashSet};

/// A name for each column: a blank one becomes `column_N`, and a repeat gets `_2`, `_3` and so on.
pub fn unique_names<'a>(given: impl Iterator<Item = &'a str>) -> Vec<String> {
    let given: Vec<_> = given.map(str::trim).collect();
    let reserved: HashSet<_> = given.iter().copied().collect();
    let mut taken = HashSet::new();
    let mut repeats = HashMap::new();
    let unique = |(index, &own): (usize, &&str)| {
        let base = if own.is_empty() { format!("column_{}", index + 1) } else { own.to_owned() };
        let mut name = base.clone();
        while name != own && reserved.contains(name.as_str()) || !taken.insert(name.clone()) {
            let count: &mut u64 = repeats.entry(base.clone()).or_insert(1);
            *count += 1;
            name = format!("{base}_{count}");
        }
        name
    };
    given.iter().enumerate().map(unique).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_made_up_name_never_takes_a_given_one() {
        let given = ["a", " a ", "", "a_2", "column_3"];
        assert_eq!(unique_names(given.into_iter()), ["a", "a_3", "column_3_2", "a_2", "column_3"]);
    }
}

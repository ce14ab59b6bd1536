//! Finds the arguments that may be in an old syntax, such as the `+1 -2` of `sort`.
//!
//! Such arguments are rewritten as modern flags before the others are parsed, which must leave
//! alone the value of a flag and whatever follows `--`.

use mirage_runtime::Flag;

/// Whether the flag called `name`, or a long one that it abbreviates, must have a value.
fn needs_value(name: &[u8], flags: &[Flag]) -> bool {
    let is_long = name.starts_with(b"--");
    let is_named =
        |known: &str| known.as_bytes() == name || (is_long && known.as_bytes().starts_with(name));
    let Some(flag) = flags.iter().find(|flag| flag.names().any(is_named)) else { return false };
    let last_form =
        flag.spelling.rsplit([',', ';']).find(|form| form.trim_start().starts_with('-'));
    let before_optional = last_form.unwrap_or_default().trim_start().split('[').next();
    before_optional.unwrap_or_default().contains(['=', ' '])
}

/// Whether the argument after `word` is the value of its last flag.
fn takes_next(word: &[u8], flags: &[Flag]) -> bool {
    match word {
        [b'-', b'-', ..] => !word.contains(&b'=') && needs_value(word, flags),
        [b'-', letters @ ..] => {
            let first = letters.iter().position(|&letter| needs_value(&[b'-', letter], flags));
            first.is_some_and(|index| index + 1 == letters.len())
        }
        _ => false,
    }
}

/// The indexes of the arguments before `--` that are not the value of one of `flags`.
pub(super) fn free_arguments(args: &[Vec<u8>], flags: &[Flag]) -> Vec<usize> {
    let mut indexes = Vec::new();
    let mut index = 0;
    while index < args.len() && args[index] != b"--" {
        indexes.push(index);
        index += if takes_next(&args[index], flags) { 2 } else { 1 };
    }
    indexes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_and_what_follows_two_dashes_are_not_free() {
        let spellings = ["-r, --reverse", "-k, --key=F[,F]", "-c; --check[=HOW]", "-a FILENUM"];
        let flags = spellings.map(|spelling| Flag { spelling, help: "" });
        let line = "-rk +1 --ke +2 -k1 +3 --check +4 -a +5 -- +6";
        let args: Vec<Vec<u8>> = line.split(' ').map(Vec::from).collect();
        assert_eq!(free_arguments(&args, &flags), [0, 2, 4, 5, 6, 7, 8]);
    }
}

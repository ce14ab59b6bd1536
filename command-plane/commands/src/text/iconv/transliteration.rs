//! The nearest ASCII to a character, for `//TRANSLIT`.

/// One letter for each character from U+00A0 to U+017F.
const LATIN: &str = " !c???|???a?!-????23'u?.,1o?????AAAAAA?CEEEEIIIIDNOOOOOxOUUUUY??\
    aaaaaa?ceeeeiiiidnooooo/ouuuuy?yAaAaAaCcCcCcCcDdDdEeEeEeEeEeGgGgGgGgHhHhIiIiIiIiIi??JjKkq\
    LlLlLlLlLlNnNnNn?NnOoOoOo??RrRrRrSsSsSsSsTtTtTtUuUuUuUuUuUuWwYyYZzZzZzs";

/// The others: each word is a character and what stands for it.
const WORDS: &str = "£GBP ¥JPY €EUR ©(C) ®(R) ™(TM) «<< »>> ‹< ›> ±+- ÆAE æae ÞTH þth ßss ĲIJ ĳij ŉ'n \
    ŒOE œoe ȘS șs ȚT țt ﬀff ﬁfi ﬂfl ‐- ‑- ‒- –- —-- ―- −- ‘' ’' ‚, ‛' “\" ”\" „,, ‟\" †+ •o ․. ‥.. …... \
    ←<- →-> ↔<-> ⇒=> ≤<= ≥>= ≠!= μu";

/// `?` if nothing is near.
pub(super) fn transliterate(character: char) -> &'static str {
    match character {
        '¼' => " 1/4 ",
        '½' => " 1/2 ",
        '¾' => " 3/4 ",
        '\u{300}'..='\u{36f}' | '\u{200b}' | '\u{feff}' => "",
        '\u{2002}'..='\u{200a}' | '\u{202f}' | '\u{3000}' => " ",
        _ => look_up(character).unwrap_or("?"),
    }
}

fn look_up(character: char) -> Option<&'static str> {
    for word in WORDS.split(' ') {
        if let Some(replacement) = word.strip_prefix(character) {
            return Some(replacement);
        }
    }
    let index = (character as usize).checked_sub(0xa0)?;
    LATIN.get(index..=index)
}

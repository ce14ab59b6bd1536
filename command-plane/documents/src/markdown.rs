//! Writing Markdown, a block at a time.

/// A document so far.
#[derive(Default)]
pub(crate) struct Markdown {
    text: String,
    is_in_list: bool,
}

/// The text on one line, with single spaces.
pub(crate) fn one_line(text: &str) -> String {
    text.split_ascii_whitespace().collect::<Vec<_>>().join(" ")
}

/// A superscript. A number gets a `^`, or a million would read as 106.
pub(crate) fn raised(text: &str) -> String {
    let is_number = text.starts_with(|it: char| it.is_ascii_digit() || "+-−".contains(it));
    format!("{}{text}", if is_number { "^" } else { "" })
}

pub(crate) fn struck(text: &str) -> String {
    if text.trim().is_empty() { text.to_owned() } else { format!("~~{text}~~") }
}

fn cell(text: &str) -> String {
    let lines: Vec<_> = text.lines().map(one_line).filter(|line| !line.is_empty()).collect();
    lines.join("<br>").replace('|', "\\|")
}

impl Markdown {
    /// Adds text that is Markdown already, or plain. An empty one adds nothing.
    pub(crate) fn block(&mut self, text: &str) {
        let text = text.trim_end().trim_start_matches(['\n', '\r']);
        if text.is_empty() {
            return;
        }
        if !self.text.is_empty() {
            self.text.push('\n');
        }
        self.text.push_str(text);
        self.text.push('\n');
        self.is_in_list = false;
    }

    /// `level` counts from 1.
    pub(crate) fn heading(&mut self, level: usize, text: &str) {
        if !text.trim().is_empty() {
            self.block(&format!("{} {}", "#".repeat(level.clamp(1, 6)), one_line(text)));
        }
    }

    /// An item of a list. `depth` counts from 0, and `marker` is such as `-` or `2.`.
    pub(crate) fn item(&mut self, depth: usize, marker: &str, text: &str) {
        if text.trim().is_empty() {
            return;
        }
        let line = format!("{}{marker} {}", "    ".repeat(depth.min(9)), one_line(text));
        if self.is_in_list {
            self.text.push_str(&line);
            self.text.push('\n');
        } else {
            self.block(&line);
        }
        self.is_in_list = true;
    }

    /// A remark about the document, such as where a page starts.
    pub(crate) fn mark(&mut self, text: &str) {
        self.block(&format!("<!-- {text} -->"));
    }

    pub(crate) fn code(&mut self, language: &str, text: &str) {
        let longest = text.split(|it| it != '`').map(str::len).max().unwrap_or(0);
        let fence = "`".repeat(longest.max(2) + 1);
        if !text.trim().is_empty() {
            self.block(&format!("{fence}{language}\n{}\n{fence}", text.trim_end()));
        }
    }

    /// A table whose first row is its header. Short rows are filled up.
    pub(crate) fn table<T: AsRef<str>>(&mut self, rows: &[Vec<T>]) {
        let width = rows.iter().map(Vec::len).max().unwrap_or(0);
        let mut text = String::new();
        for (index, row) in rows.iter().enumerate().filter(|_| width > 0) {
            for column in 0..width {
                text += "| ";
                text += &row.get(column).map(|it| cell(it.as_ref())).unwrap_or_default();
                text += " ";
            }
            text += "|\n";
            if index == 0 {
                text += &format!("{}|\n", "| --- ".repeat(width));
            }
        }
        self.block(&text);
    }

    pub(crate) fn finish(self) -> String {
        self.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cell_cannot_break_its_table_nor_code_its_fence() {
        let mut markdown = Markdown::default();
        markdown.table(&[vec!["a|b", "c\nd"], vec!["e"]]);
        markdown.code("sh", "```");
        let expected = "| a\\|b | c<br>d |\n| --- | --- |\n| e |  |\n\n````sh\n```\n````\n";
        assert_eq!(markdown.finish(), expected);
    }
}

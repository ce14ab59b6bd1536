//! Prints a tree in the layout of `declare -f`. What it prints parses back to the same tree.

use std::sync::Arc;

use super::redirect::OPENINGS;
use super::*;

/// Indentation stops growing here, so that the text stays in proportion to the tree.
const MAX_INDENT: usize = 64;

#[derive(Default)]
pub(crate) struct Printer {
    text: Vec<u8>,
    indent: usize,
    /// Inside a function, each command has a line.
    in_function: bool,
    /// Here-documents whose bodies go after this line.
    pending: Vec<Arc<HereDocument>>,
}

impl Printer {
    /// The text that `print` produces.
    pub fn render(print: impl FnOnce(&mut Self)) -> Vec<u8> {
        let mut printer = Self::default();
        print(&mut printer);
        printer.here_documents();
        printer.text
    }

    fn put(&mut self, text: impl AsRef<[u8]>) -> &mut Self {
        self.text.extend_from_slice(text.as_ref());
        self
    }

    /// Prints the bodies that are due, and says whether there were any.
    fn here_documents(&mut self) -> bool {
        let pending = std::mem::take(&mut self.pending);
        for here in &pending {
            self.put("\n").put(here.body.get().map_or(&[][..], |body| body)).put(&here.delimiter);
        }
        if !pending.is_empty() {
            self.put("\n");
        }
        !pending.is_empty()
    }

    fn new_line(&mut self) -> &mut Self {
        self.here_documents();
        let indent = "    ".repeat(self.indent.min(MAX_INDENT));
        self.put("\n").put(indent)
    }

    fn semicolon(&mut self, list: &List) -> &mut Self {
        if !self.here_documents() && !list.last().is_some_and(|item| item.background) {
            self.put(";");
        }
        self
    }

    fn indented(&mut self, list: &List) -> &mut Self {
        self.indent += 1;
        self.new_line().list(list);
        self.indent -= 1;
        self
    }

    fn block(&mut self, list: &List) -> &mut Self {
        self.indented(list).semicolon(list).new_line()
    }

    fn separated<T>(&mut self, items: &[T], between: &str, print: impl Fn(&mut Self, &T)) {
        for (index, item) in items.iter().enumerate() {
            self.put(if index == 0 { "" } else { between });
            print(self, item);
        }
    }

    fn words(&mut self, words: &[Word], between: &str) -> &mut Self {
        self.separated(words, between, |printer, word| _ = printer.put(&word.raw));
        self
    }

    fn list(&mut self, list: &List) -> &mut Self {
        for (index, item) in list.iter().enumerate() {
            self.and_or(item);
            self.put(if item.background { " &" } else { "" });
            if index + 1 == list.len() {
                break;
            }
            if self.here_documents() {
                self.new_line();
            } else if item.background {
                self.put(" ");
            } else if self.in_function {
                self.put(";").new_line();
            } else {
                self.put("; ");
            }
        }
        self
    }

    pub fn and_or(&mut self, item: &AndOr) {
        self.pipeline(&item.first);
        for (on_success, pipeline) in &item.rest {
            self.operator(if *on_success { " &&" } else { " ||" }).pipeline(pipeline);
        }
    }

    fn operator(&mut self, operator: &str) -> &mut Self {
        self.put(operator).here_documents();
        self.put(" ")
    }

    fn pipeline(&mut self, pipeline: &Pipeline) {
        self.put(match pipeline.timing {
            Some(Timing::Formatted) => "time ",
            Some(Timing::Posix) => "time -p ",
            None => "",
        });
        self.put(if pipeline.negated { "! " } else { "" });
        for (index, command) in pipeline.commands.iter().enumerate() {
            if index > 0 {
                self.operator(" |");
            }
            self.command(command);
        }
    }

    pub fn function(&mut self, name: &[u8], body: &Command) {
        let outer = std::mem::replace(&mut self.in_function, true);
        self.put(name).put(" () ").new_line();
        if matches!(body.form, Form::Group(_)) {
            self.command(body);
        } else {
            self.put("{ ");
            self.indent += 1;
            self.new_line().command(body);
            self.indent -= 1;
            self.new_line().put("}");
        }
        self.in_function = outer;
    }

    pub fn command(&mut self, command: &Command) {
        let start = self.text.len();
        with_stack(|| _ = self.form(&command.form));
        for redirect in &command.redirects {
            self.put(if self.text.len() > start { " " } else { "" }).redirect(redirect);
        }
    }

    /// What `$BASH_COMMAND` shows: of a loop or a `case`, only its head.
    pub fn head(&mut self, command: &Command) -> &mut Self {
        match &command.form {
            Form::For { name, words: Some(words), .. } => {
                self.put("for ").put(name).put(" in ").words(words, " ")
            }
            Form::For { name, .. } => self.put("for ").put(name).put(" in \"$@\""),
            Form::Case { subject, .. } => self.put("case ").put(&subject.raw).put(" in "),
            _ => {
                self.command(command);
                self
            }
        }
    }

    fn form(&mut self, form: &Form) -> &mut Self {
        match form {
            Form::Simple(Simple { assignments, words }) => {
                self.separated(assignments, " ", |printer, each| _ = printer.put(&each.raw));
                self.put(if assignments.is_empty() || words.is_empty() { "" } else { " " });
                self.words(words, " ")
            }
            Form::Group(list) if self.in_function => {
                self.put("{ ").indented(list).new_line().put("}")
            }
            Form::Group(list) => self.put("{ ").list(list).semicolon(list).put(" }"),
            Form::Subshell(list) => {
                self.put("( ").list(list).here_documents();
                self.put(" )")
            }
            Form::If { branches, otherwise } => self.if_command(branches, otherwise.as_ref()),
            Form::While { until, condition, body } => {
                self.put(if *until { "until " } else { "while " }).list(condition);
                self.semicolon(condition).put(" do").block(body).put("done")
            }
            Form::For { name, words, body } => {
                self.put("for ").put(name).put(" in ");
                match words {
                    Some(words) => self.words(words, " "),
                    None => self.put("\"$@\""),
                };
                self.put(";").new_line().put("do").block(body).put("done")
            }
            Form::ArithmeticFor { clauses, body } => {
                self.put("for ((").separated(&clauses[..], "; ", |printer, clause| {
                    if let Form::Arithmetic(expression) = &clause.form {
                        printer.put(&expression.word.raw);
                    }
                });
                self.put("))").new_line().put("do").block(body).put("done")
            }
            Form::Case { subject, arms } => {
                self.put("case ").put(&subject.raw).put(" in ");
                self.indent += 1;
                for arm in arms {
                    self.arm(arm);
                }
                self.indent -= 1;
                self.new_line().put("esac")
            }
            Form::Arithmetic(expression) => self.put("((").put(&expression.word.raw).put("))"),
            Form::Condition(condition) => {
                self.put("[[ ").condition(condition);
                self.put(" ]]")
            }
            Form::Function { name, body } => {
                body.iter().for_each(|body| self.put("function ").function(&name.raw, body));
                self
            }
        }
    }

    /// Bash shows each `elif` as an `if` inside an `else`.
    fn if_command(&mut self, branches: &[(List, List)], otherwise: Option<&List>) -> &mut Self {
        for (index, (condition, body)) in branches.iter().enumerate() {
            if index > 0 {
                self.put("else");
                self.indent += 1;
                self.new_line();
            }
            self.put("if ").list(condition).semicolon(condition).put(" then").block(body);
        }
        if let Some(list) = otherwise {
            self.put("else").block(list);
        }
        for _ in 1..branches.len() {
            self.put("fi;");
            self.indent -= 1;
            self.new_line();
        }
        self.put("fi")
    }

    fn arm(&mut self, arm: &Arm) {
        let needs_opener = arm.patterns.first().is_some_and(|first| first.raw == "esac");
        self.new_line()
            .put(if needs_opener { "(" } else { "" })
            .words(&arm.patterns, " | ")
            .put(")");
        if arm.body.is_empty() {
            self.put("\n")
        } else {
            self.indented(&arm.body)
        };
        self.new_line().put(match arm.end {
            ArmEnd::Stop => ";;",
            ArmEnd::FallThrough => ";&",
            ArmEnd::KeepTesting => ";;&",
        });
    }

    fn condition(&mut self, condition: &Condition) {
        let (before, children, between, after) = match condition {
            Condition::Any(children) => ("", children, " || ", ""),
            Condition::All(children) => ("", children, " && ", ""),
            Condition::Not(child) => ("! ", child, "", ""),
            Condition::Group(child) => ("( ", child, "", " )"),
            Condition::Unary(letter, word) => {
                self.put([b'-', *letter, b' ']).put(&word.raw);
                return;
            }
            Condition::Binary(words, operator) => {
                self.put(&words[0].raw).put(" ").put(operator).put(" ").put(&words[1].raw);
                return;
            }
        };
        with_stack(|| self.put(before).separated(children, between, Self::condition));
        self.put(after);
    }

    fn redirect(&mut self, redirect: &Redirect) {
        let usual = u32::from(redirect.action.is_output());
        match (&redirect.subject, &redirect.action) {
            (Subject::Variable(name), _) => self.put("{").put(name).put("}"),
            (Subject::Number(number), Action::Duplicate { .. }) => self.put(number.to_string()),
            (Subject::Number(number), _) if *number != usual => self.put(number.to_string()),
            (Subject::Default, Action::Duplicate { source, .. })
                if source.raw.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-') =>
            {
                self.put(usual.to_string())
            }
            _ => self,
        };
        match &redirect.action {
            Action::Open(opening, word) => {
                let token = OPENINGS.iter().find(|(_, each)| each == opening);
                self.put(token.map_or("", |(token, _)| token)).put(" ").put(&word.raw)
            }
            Action::Duplicate { output, source } => {
                self.put(if *output { ">&" } else { "<&" }).put(&source.raw)
            }
            Action::HereString(word) => self.put("<<< ").put(&word.raw),
            Action::HereDocument(here) => {
                self.pending.push(Arc::clone(here));
                self.put(if here.strip_tabs { "<<-" } else { "<<" });
                if here.quoted {
                    self.put(mirage_format::single_quote(&here.delimiter))
                } else {
                    self.put(&here.delimiter)
                }
            }
        };
    }
}

#[cfg(test)]
mod tests {
    use bstr::ByteSlice;

    use super::*;

    fn printed(definition: &[u8]) -> Vec<u8> {
        let body = Parser::new(definition.to_vec().into(), 100).whole_function();
        let body = body.unwrap_or_else(|| panic!("cannot parse {}", definition.as_bstr()));
        Printer::render(|printer| printer.function(b"", &body))
    }

    /// A session keeps functions as text.
    #[test]
    fn a_printed_function_parses_back_to_itself() {
        for body in [
            "{ cat <<A | tr a b && cat <<-'B' >x\n$a\nA\n\t$b\nB\n}",
            "{ if cat <<E; then a & else ( cat <<F ); fi\n1\nE\n2\nF\n}",
            "{ x=$(cat <<E\n)\nE\n); while read l; do :; done <<E\nl\nE\n}",
            "{ case $1 in (esac|a) cat <<E;; b) ;& esac\nx\nE\n}",
            "( ! time -p a |& b; [[ ! ( a =~ (b|c) ) && d == @(e) ]]; g() ((1)) ) 2>&1 {x}<&-",
            "for ((;;)) { for i; do a=(1 # c\n2); done & }",
            "{ { cat <<E\nx\nE\n} | ( (a) ); cat <<E &\ny\nE\n}",
        ] {
            let once = printed(format!("() {body}").as_bytes());
            assert_eq!(printed(&once).as_bstr(), once.as_bstr());
        }
    }
}
